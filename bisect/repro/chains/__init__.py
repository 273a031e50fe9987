"""A module for each command: which search follows which."""
