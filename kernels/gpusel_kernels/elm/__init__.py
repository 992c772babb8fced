"""Cross-validation of extreme learning machines."""
