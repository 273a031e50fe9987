"""What a script shows: recording it, and telling whether two runs show the same. A reproducer holds a copy."""
