"""Renders a result as an HTML report, figures and CSV tables."""
