# In a clone: micromamba create -f environment.yml (or conda env create -f environment.yml)
name: gpusel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - charset-normalizer>=3.4
  - jinja2>=3.1
  - joblib>=1.4
  - matplotlib-base>=3.9
  - numba>=0.62
  - numpy>=2.0
  - pandas>=2.2
  - psutil>=5.9.4
  - pyarrow>=17
  - pydantic>=2.9
  - rich>=13.8
  - scikit-learn>=1.6
  - scipy>=1.13
  - threadpoolctl>=3.5
  - typer>=0.19
  - pip
  - pip:
      # No build this new was found on conda-forge.
      - python-calamine>=0.12
      - .
