"""Cross-validation of C-SVC, in the primal and in the dual."""
