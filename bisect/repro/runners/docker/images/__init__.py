"""Names, finds, pulls and makes images."""
