"""What runs on a user's own image: the questions about it, and the laying of a lock over its packages."""
