"""Where a lock runs."""
