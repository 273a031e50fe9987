"""Names the release and the commit that broke an ML job, and what changed.

    scenario + axis -> search picks a point -> lock -> runner -> trial -> verdict -> journal -> ... -> report

A *scenario* says what to run. An *axis* is an ordered list of *points*: releases, commits, dates or the values of a
setting. Each point has a *lock*, its exact environment, which a *runner* runs as a *trial*. A trial's failure has a
*fingerprint*, and its *verdict* is good, bad (the failure that is hunted) or skip (anything else). A *stage* is one
search on one axis, and the *journal* is the only state of a run.
"""

__version__ = "0.1.0"
