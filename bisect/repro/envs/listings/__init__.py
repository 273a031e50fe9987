"""Environments that exist or existed, read from their folders or from what a tool printed of them."""
