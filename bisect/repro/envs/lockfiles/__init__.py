"""Reads a project's dependency files, on disk or at a git commit, into the packages that they ask for."""
