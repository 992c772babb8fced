"""The classifiers: their batch engines, final fits and stored forms."""
