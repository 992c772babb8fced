"""Measurements of accuracy, calibration and agreement with other implementations."""
