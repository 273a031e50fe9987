"""From requirements to a ready environment: index, resolver, locks, layers and interpreters."""
