"""Reduces the genes that a search considers: univariate filters and forward selection."""
