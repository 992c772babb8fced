"""The steps of `benchmarks/gpu_check.py`. Each prints rows of JSON."""
