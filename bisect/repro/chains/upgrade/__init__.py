"""`repro upgrade`: every break between a project's present state and the newest releases."""
