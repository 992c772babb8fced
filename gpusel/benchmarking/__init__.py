"""Times gpusel against other libraries."""
