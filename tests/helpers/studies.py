"""Options that make a study fast."""

SHORT_SEARCH = {
    "particles": 6,
    "generations": 3,
    "resamples": 10,
    "subsets": 20,
    "outer_repeats": 1,
}
TOP_THREE_GENES = {"method": "exhaustive", "pool": 3, "n_genes": 3, "folds": 2}
"""The panel is the F-test's best three genes, so scikit-learn can reproduce it."""
