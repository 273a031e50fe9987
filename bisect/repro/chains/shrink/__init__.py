"""`repro shrink`: the smallest script, settings and packages with which both sides of a run stay true."""
