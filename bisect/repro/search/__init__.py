"""Searches with no I/O: observations in, the next step or the answer out."""
