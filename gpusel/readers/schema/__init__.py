"""Infers the orientation of a `Table`, and the role of each row and column."""
