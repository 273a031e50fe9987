"""One self-contained page for a run. It has no script and loads nothing."""
