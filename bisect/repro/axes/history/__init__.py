"""A package's git history: its mirror, its commits in order, and each commit as a layer. Nothing here runs a trial."""
