"""Splits text into cells, and parses the cells into a `Table`."""
