"""Batched numerical kernels, each written once in Python for NumPy, Numba and CuPy.

`intrinsics` defines the primitives that the kernels are written in, and `backends` compiles them.
"""
