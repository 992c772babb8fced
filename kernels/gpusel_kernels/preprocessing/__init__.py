"""Scaling of columns, fitted on training rows."""
