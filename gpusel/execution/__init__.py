"""Runs tasks in batches on threads or Dask workers, and checkpoints their results."""
