"""The versions of the software that a result depends on."""

import platform
from importlib import import_module, metadata

from gpusel.version import __version__


def get_versions(*, cuda: bool) -> dict[str, str]:
    packages = {"numpy": "numpy", "numba": "numba", "sklearn": "scikit-learn"}
    versions = {name: metadata.version(package) for name, package in packages.items()}
    if cuda:  # CuPy's package name varies with the CUDA version, and it is loaded already
        versions["cupy"] = str(import_module("cupy").__version__)
    return {"gpusel": __version__, "python": platform.python_version(), **versions}
