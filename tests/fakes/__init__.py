"""A fake GPU, so that the CUDA path runs without one.

`arrays` fakes CuPy's arrays, strictly. `emulator` runs the CUDA C++ that CuPy generates from the
kernels, on the host. `cuml_svm` fakes cuML. None measures speed, or replaces a run on
hardware.
"""
