"""A trial's own world, from inside: the overlay or the copies, and the watch on what the trial reads and writes."""
