"""Findings into sentences. No other folder words an answer."""
