"""Judges a trial by what it shows, with the good end as the reference."""
