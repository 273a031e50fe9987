"""The code of the two sides: what differs, what ran, and trees that mix them."""
