"""Puts the part of a bump that was seen to pass into the project's own files."""
