"""The selection pipeline: a data set in, a panel for each run out."""
