"""Observes from inside a trial how its processes and its tests fail, and on which lines."""
