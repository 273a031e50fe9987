"""The main loop, and the chains built on it."""
