"""A trial's own world, and what it was seen to read there. These run on the host."""
