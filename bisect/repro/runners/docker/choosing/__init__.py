"""Decides whether Docker can serve a run, and on which platform."""
