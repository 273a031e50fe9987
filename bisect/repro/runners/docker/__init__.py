"""Runs trials in containers, and makes the images under them. The SDK is imported only once a daemon is needed."""
