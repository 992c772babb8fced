"""Held-out estimates: nested cross-validation, baselines, permutations and external cohorts."""
