"""Conda packages: what a file asks for, what the channels have, and the prefix that holds them."""
