"""A run's good and bad side as a small folder that reproduces without `repro`."""
