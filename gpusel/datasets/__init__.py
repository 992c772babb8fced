"""Data sets, outcomes, splits and batches of training sets."""
