"""The sentences of a bump's answer."""
