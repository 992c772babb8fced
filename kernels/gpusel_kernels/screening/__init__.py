"""Ranking of columns before a search."""
