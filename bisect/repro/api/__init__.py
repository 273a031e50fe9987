"""The public functions. Each parses its options once, runs its chain, and has the findings put into words."""
