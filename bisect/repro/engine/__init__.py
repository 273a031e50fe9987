"""The rules of a search, each once, for any axis."""
