"""Failures, their fingerprints, and the verdict on a trial."""
