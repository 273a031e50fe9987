"""The search over a package's commits."""
