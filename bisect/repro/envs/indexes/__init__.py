"""Talks to package indexes as pip and uv do: logins, retries, extra indexes and upload times."""
