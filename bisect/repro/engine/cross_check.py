"""Cross-checks a boundary whose two locks differ in more than the subject."""

from collections.abc import Callable

from repro.axes.axis import Setup
from repro.engine.findings import Boundary, LocksDiffer
from repro.engine.methods.method import Method
from repro.engine.points import Points
from repro.engine.stage import Series
from repro.envs.lock import Lock
from repro.errors import Untestable
from repro.search.positions import Verdict


def cross_check(points: Points, method: Method, found: Boundary) -> Boundary | LocksDiffer:
    """The boundary if the subject is the cause, and otherwise two locks of one point that differ in the cause."""
    axis, (passing, failing) = points.axis, points.ends.sides(found.flip)
    old, new = found.good.setup.lock, found.bad.setup.lock
    if not (moved := axis.companions(old, new)):
        return found

    def tried(position: int, label: str, make: Callable[[], Setup | None]) -> tuple[Series, Lock, Verdict]:
        """A skip where that lock cannot be made, or is the point's own."""
        own, lock = points.seen[position], old if position == passing else new
        try:
            setup = make()
        except Untestable:
            setup = None
        if setup is None or setup.lock.key == lock.key:
            return own, lock, "skip"
        series = points.open(Series(own.spot._replace(point=f"{own.spot.point} {label}"), setup))
        return series, setup.lock, method.decide(points, series)

    series, lock, verdict = tried(
        passing, f"with the companions of {axis.shown(failing)}", lambda: axis.swapped(passing, new)
    )
    if verdict == "bad":
        return points.locks_differ(passing, points.seen[passing], series)
    if moved := axis.companions(lock, new) if verdict == "good" else moved:
        series, lock, verdict = tried(
            failing, f"with the companions of {axis.shown(passing)}", lambda: axis.swapped(failing, old)
        )
        if verdict == "good" and moved & axis.companions(lock, new):
            return points.locks_differ(failing, series, points.seen[failing])
        moved &= axis.companions(old, lock) if verdict == "bad" else moved
    if not moved:
        return found.remarking("swapped")
    # What the subject forces to move went to its newest version, which may be younger than the subject itself.
    series, _, verdict = tried(failing, "as of its own date", lambda: axis.setup(failing, "own date"))
    if verdict == "good":
        return points.locks_differ(failing, series, points.seen[failing])
    return found.remarking("not swapped", moved=", ".join(sorted(moved)))
