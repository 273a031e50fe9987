"""A run's result as terminal text, Markdown, HTML, JSON, JUnit or an export."""
