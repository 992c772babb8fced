"""Transforms, imputation and scaling, fitted on training rows."""
