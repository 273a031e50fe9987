"""Searches the history between two ends, one line of commits at a time: across a branch point, then into merges."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat

from repro.axes.commits import CommitAxis, Point, Released, label_of, name_of
from repro.axes.history import ranges
from repro.axes.history.layout import Layouts, Scope
from repro.axes.history.log import Commit, commit_at, commits, is_ancestor
from repro.axes.history.mirror import Mirror
from repro.axes.history.releases import Match
from repro.engine.context import Context
from repro.engine.findings import Boundary, Ends, OnAxis, Reason, Topic
from repro.engine.search import search, verdict_at
from repro.envs.anchor import Anchor

_STEPS_BACK = (8, 32, 128, 512, 2048)
Lead = Callable[[Mirror, Sequence[Point]], int | None]
"""The position at which other evidence puts the change."""


@dataclass(frozen=True)
class End:
    match: Match
    release: Released | None = None
    """If there is one, it is what runs, and the commit only says where in the history it stands."""

    @property
    def is_exact(self) -> bool:
        return not self.match.differing


@dataclass(frozen=True)
class Searched:
    finding: OnAxis
    points: Sequence[Point]
    merges: tuple[Commit, ...] = ()
    """Those that the search went into, outermost first."""

    def flips_at(self, position: int) -> bool:
        """Whether the verdict changes between this position and the next."""
        found = self.finding
        return isinstance(found, Boundary) and found.flip.is_exact and found.flip.before == position % len(self.points)

    @property
    def pair(self) -> tuple[Commit, Commit] | None:
        """The culprit's parent on the line, and the culprit."""
        if not isinstance(self.finding, Boundary) or not (flip := self.finding.flip).is_exact:
            return None
        before, after = self.points[flip.before], self.points[flip.after]
        return None if isinstance(before, Released) or isinstance(after, Released) else (before[-1], after[0])

    def remarking(self, topic: Topic, **facts: object) -> "Searched":
        return replace(self, finding=self.finding.remarking(topic, **facts))


@dataclass
class History:
    context: Context
    anchor: Anchor
    layouts: Layouts
    scope: Scope = Scope()  # noqa: RUF009
    lead: Lead | None = None

    def search(self, older: End, newer: End, is_fix: bool) -> Searched:
        """`is_fix` means that the older end fails and the newer one passes."""
        mirror = self.layouts.mirror
        found = ranges.between(mirror, older.match.commit, newer.match.commit)
        first: Point | None = older.release or ((found.branch[-1],) if found.branch else None)
        searched = self._line(first, found.line, newer.release, is_fix)
        tip = found.line[-1]
        for later in newer.match.later if newer.release else ():
            if searched.flips_at(-2) and is_ancestor(mirror, tip.hash, later):
                line = ranges.line_to(mirror, tip.hash, later)
                searched, tip = self._line(None, line, newer.release, is_fix), line[-1]
                first = None
        if newer.release and searched.flips_at(-2):
            return self._beyond_commits(searched, newer, tip, is_fix)
        if first is not None and searched.flips_at(0):
            return self._behind_older_end(searched, older, newer, found, is_fix)
        return self._into_merges(searched, is_fix)

    def walk_back(self, bad: End) -> Searched:
        """With no good end: along first parents, as far as it takes."""
        line = commits(self.layouts.mirror, "--first-parent", "--reverse", bad.match.commit)
        points = self._points(None, line, bad.release)
        searched = self._verified(points, None)
        if bad.release and searched.flips_at(-2):
            return self._beyond_commits(searched, bad, line[-1], False)
        return self._into_merges(searched, False)

    def _behind_older_end(
        self, searched: Searched, older: End, newer: End, found: ranges.Range, is_fix: bool
    ) -> Searched:
        """The commit at which the ends part behaves as the newer end does, so the change is on the older one's side."""
        base = found.line[0]
        if found.branch and older.is_exact:
            branch = self._line(None, found.branch, older.release, not is_fix)
            if older.release and branch.flips_at(-2):
                return self._beyond_commits(branch, older, found.branch[-1], not is_fix)
            names = {"older": name_of(searched.points[0]), "newer": name_of(newer.release or (found.line[-1],))}
            topic: Topic = "only on branch" if is_fix else "branch fails too"
            return self._into_merges(branch, not is_fix).remarking(topic, base=base.short, **names)
        if not older.is_exact and (other := self._from_another_start(older, newer, found.line, is_fix)):
            return self._into_merges(other, is_fix)
        return self._beyond_commits(searched, older, base, not is_fix)

    def _from_another_start(self, older: End, newer: End, line: Sequence[Commit], is_fix: bool) -> Searched | None:
        """A release whose own commit is unknown may hold later changes, or lack earlier ones."""
        mirror, wanted = self.layouts.mirror, "bad" if is_fix else "good"
        tip = newer.match.later[-1] if newer.match.later else line[-1].hash
        earlier = commits(mirror, "--first-parent", f"--max-count={_STEPS_BACK[-1] + 1}", line[0].hash)
        steps = sorted({min(step, len(earlier) - 1) for step in _STEPS_BACK} - {0})
        starts = [(commit_at(mirror, later), tip, newer.release) for later in older.match.later]
        starts += [(earlier[step], line[0].hash, None) for step in steps]
        for start, stop, last in starts:
            if is_ancestor(mirror, start.hash, stop) and verdict_at(self._axis([(start,)]), 0, self.context) == wanted:
                searched = self._line(None, ranges.line_to(mirror, start.hash, stop), last, is_fix)
                if not (last and searched.flips_at(-2)):
                    return searched
        return None

    def _beyond_commits(self, searched: Searched, end: End, commit: Commit, passes: bool) -> Searched:
        """A release and the commit next to it disagree, so no commit can be named. `passes` is said of the release."""
        found = searched.finding
        assert end.release is not None
        facts = {"release": label_of(end.release), "commit": commit.short, "passes": passes}
        reason: Reason = "packaging differs" if end.is_exact else "history lacks it"
        return Searched(found.withdrawn(reason, **facts), searched.points)

    def _into_merges(self, searched: Searched, is_fix: bool) -> Searched:
        if searched.pair is None or len(searched.pair[1].parents) < 2 or not isinstance(searched.finding, Boundary):
            return searched
        mirror, (parent, merge) = self.layouts.mirror, searched.pair
        before, unexplained = searched.points[searched.finding.flip.before], searched.remarking("merging")
        for other in (each for each in merge.parents if each != parent.hash):
            if mirror.git.answer("merge-base", parent.hash, other) is None:
                unexplained = searched.remarking("unrelated", commit=other[:10])
                continue
            side = ranges.between(mirror, parent.hash, other)
            # The parent has its verdict from the first commit of its run, which holds the same package.
            runs = self._points(None, side.line, None)
            points = [before, *runs, (merge,)] if side.branch else [_joined(before, runs[0]), *runs[1:], (merge,)]
            if (inside := self._verified(points, is_fix)).flips_at(-2):
                continue
            if side.branch and inside.flips_at(0):
                return searched.remarking("branch point", commit=side.line[0].short)
            if inside.pair:
                return self._into_merges(replace(inside, merges=(*searched.merges, merge)), is_fix)
            return searched.remarking("inside merge", inside=inside.finding)
        return unexplained

    def _line(self, first: Point | None, line: Sequence[Commit], last: Point | None, is_fix: bool) -> Searched:
        return self._verified(self._points(first, line, last), is_fix)

    def _points(self, first: Point | None, line: Sequence[Commit], last: Point | None) -> list[Point]:
        for scope in self.context.trials.together(
            [lambda: self.layouts.scope(line[0]), lambda: self.layouts.scope(line[-1])]
        ):
            self.scope |= scope
        runs = ranges.collapse(self.layouts.mirror, line, self.scope)
        if last is None and len(runs[-1]) > 1 and not self._is_uniform(runs[-1]):
            runs[-1:] = [runs[-1][:-1], runs[-1][-1:]]
        if last is None and first is None and len(runs) == 1 and len(line) > 1:
            runs = [runs[0][:-1], runs[0][-1:]]
        return [*([first] if first else []), *runs, *([last] if last else [])]

    def _verified(self, points: Sequence[Point], is_fix: bool | None) -> Searched:
        """Searches, then checks that the commits that had no trial really hold the package that had one.

        With `is_fix` None the last point fails, and the search walks back.
        """
        for is_split in chain([False], repeat(True)):
            last = len(points) - 1
            ends = Ends(None, last) if is_fix is None else Ends(last, 0) if is_fix else Ends(0, last)
            found = search(self._axis(points), ends, self.context)
            self.context = found.context if found.context.oracle.failures else self.context
            if not isinstance(found, Boundary) or not isinstance(found.axis, CommitAxis):
                break
            self.anchor, low, high = found.axis.anchor, found.flip.before, found.flip.after
            finer = [part for point in points[low:high] for part in self._parts(point, is_split)]
            if len(finer) == high - low:
                break
            points = [*points[:low], *finer, *points[high:]]
        return Searched(found, points)

    def _parts(self, point: Point, is_split: bool) -> list[Point]:
        if isinstance(point, Released) or self._is_uniform(point):
            return [point]
        # Two builds of the same files can differ, and then trying the last commit settles it.
        return [(commit,) for commit in point] if is_split else [point[:-1], point[-1:]]

    def _is_uniform(self, run: ranges.Run) -> bool:
        return len(run) == 1 or self.layouts.are_alike(run[0], run[-1])

    def _axis(self, points: Sequence[Point]) -> CommitAxis:
        axis = CommitAxis(self.context.scenario, self.anchor, self.layouts, self.scope, points)
        axis.suspect = self.lead(self.layouts.mirror, points) if self.lead else None
        return axis


def _joined(before: Point, run: Point) -> Point:
    assert not isinstance(before, Released) and not isinstance(run, Released)
    return (*before, *run[1:])
