"""A bug report's text into a scenario."""
