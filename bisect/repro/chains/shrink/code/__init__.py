"""Edits of Python code, by its syntax. They only propose: trials decide which are kept."""
