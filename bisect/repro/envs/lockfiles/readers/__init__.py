"""A reader for each kind of dependency file."""
