"""Names the release and the commit that broke an ML job, and what changed.

    scenario + axis -> search picks a point -> lock -> runner -> trial -> verdict -> journal -> ... -> report

A *scenario* says what to run. An *axis* is an ordered list of *points*: releases, commits, dates or the values of a
setting. Each point has a *lock*, its exact environment, which a *runner* runs as a *trial*. A trial's failure has a
*fingerprint*, and its *verdict* is good, bad (the failure that is hunted) or skip (anything else). A *stage* is one
search on one axis, and the *journal* is the only state of a run.
"""

__version__ = "0.1.0"

# Importing `typing` would slow `repro --help` down, and a type checker knows this name.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from repro.api.bisect import bisect
    from repro.api.bounds import bounds
    from repro.api.bump import bump
    from repro.api.diff import diff
    from repro.api.matrix import matrix
    from repro.api.replay import replay
    from repro.api.result import Result
    from repro.api.run import run
    from repro.api.shrink import shrink
    from repro.api.triage import triage
    from repro.api.upgrade import upgrade
    from repro.errors import BadInput, MachineTrouble
    from repro.scenario.model import Scenario

__all__ = [
    "BadInput",
    "MachineTrouble",
    "Result",
    "Scenario",
    "bisect",
    "bounds",
    "bump",
    "diff",
    "matrix",
    "replay",
    "run",
    "shrink",
    "triage",
    "upgrade",
]
_HOMES = {"BadInput": "errors", "MachineTrouble": "errors", "Scenario": "scenario.model"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Each public name is imported when it is first used."""
        if name not in __all__:
            raise AttributeError(f"module 'repro' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"repro.{_HOMES.get(name) or 'api.' + name.lower()}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
