"""Tells whether something in the cache is still what was stored."""
