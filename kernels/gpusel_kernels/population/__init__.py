"""Operators on populations of bit-packed masks."""
