"""What varies, as ordered lists of points."""
