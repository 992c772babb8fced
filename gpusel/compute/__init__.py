"""Devices, array types, padding and bit masks."""
