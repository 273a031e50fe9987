"""Runs build code in containers: sdists, commits, folders, and git and URL requirements."""
