"""The release number, in the lowest layer so that any module may import it."""

__version__ = "0.1.0"
