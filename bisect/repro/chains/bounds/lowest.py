"""Finds the lowest release of one dependency with which the tests pass."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from repro.axes.axis import Axis, Setup
from repro.chains.bounds.bench import Bench, Company
from repro.chains.bounds.floors import Floor
from repro.chains.releases import release_of
from repro.describe.findings import described
from repro.engine.findings import Boundary, Ends, LocksDiffer, Narrowed
from repro.engine.search import search
from repro.engine.single import Tried
from repro.engine.stage import Disagrees
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.envs.anchor import Attempt
from repro.envs.lock import Lock
from repro.envs.releases import Release

_MOST_SEARCHES = 4


@dataclass
class Checked:
    """It is filled as the search goes, so that it holds what is known when time runs out."""

    floor: Floor
    python: str = ""
    lowest: Release | None = None
    """The lowest that was seen to pass."""
    good: Trial | None = None
    bad: Trial | None = None
    """Of the highest release that fails, once the project is known to pass on that Python."""
    found: Boundary | None = None
    notes: dict[str, dict[str, object]] = field(default_factory=dict)


@dataclass
class Downward(Axis):
    """A dependency's releases, each in the given company."""

    bench: Bench
    subject: str
    releases: Sequence[Release]
    company: Company = Company()  # noqa: RUF009
    known: dict[int, Setup] = field(default_factory=dict)
    name: str = "release"

    def __post_init__(self) -> None:
        self.labels = [str(release.version) for release in self.releases]

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        if attempt != "kept":
            return self.beside(position, Company(has_old_tools=True, with_setuptools=attempt == "with setuptools"))
        if position not in self.known:
            self.known[position] = self.beside(position, self.company)
        return self.known[position]

    def beside(self, position: int, company: Company) -> Setup:
        lock = self.bench.lock({self.subject: self.releases[position]}, company)
        return Setup(self.bench.scenario, lock, self.subject)

    def companions(self, one: Lock, other: Lock) -> set[str]:
        """Where the company is kept, only those differ that the releases themselves force to."""
        moved = {move.name for move in one.moves_to(other) if move.name != self.subject and move.after}
        return set() if self.company.like else moved

    def swapped(self, position: int, other: Lock) -> Setup:
        return self.beside(position, Company(other))

    def once(self, position: int, company: Company | None = None) -> Tried:
        spot = Spot(self.name, self.subject, self.labels[position] + (f" {company.label}" if company else ""))
        make = partial(self.beside, position, company) if company else partial(self.setup, position)
        return self.bench.tried(spot, make)


def check(checked: Checked, bench: Bench) -> bool:
    """False if this Python cannot tell, since the project fails there whatever the release."""
    name = checked.floor.name
    top, releases = release_of(bench.control, name), checked.floor.installable(bench.target)
    if top is None:
        return False
    axis = Downward(bench, name, [*(each for each in releases if each.version < top.version), top])
    low, first = _lowest_testable(axis)
    if first.judgement.verdict != "good" and bench.tried_control().judgement.verdict != "good":
        return False
    checked.python = bench.target.minor
    if low:
        checked.notes["untestable"] = {"version": axis.labels[0], "why": axis.once(0).judgement.reason}
    if first.judgement.verdict == "good":
        checked.lowest, checked.good = axis.releases[low], first.trial
    else:
        try:
            _descend(checked, axis, low)
        except Disagrees as disagreement:
            checked.notes["unsteady"] = {"spot": disagreement.series.spot}
    return True


def _lowest_testable(axis: Downward) -> tuple[int, Tried]:
    """A release that cannot be installed is no verdict on the floor, and such releases are the oldest."""

    def is_testable(position: int) -> bool:
        return axis.once(position).judgement.verdict != "skip"

    last = len(axis.labels) - 1
    skipped, low = -1, 0
    while low < last and not is_testable(low):
        skipped, low = low, min(2 * low + 1, last)
    low = bisect_left(range(last), True, skipped + 1, low, key=is_testable)
    return low, axis.once(low)


def _descend(checked: Checked, axis: Downward, low: int) -> None:
    """A release is false only if it fails in every company: what stood beside it may be the one to blame."""
    bench, high = axis.bench, len(axis.labels) - 1
    passing = bench.tried_control().trial
    for _ in range(_MOST_SEARCHES):
        other = _passes_beside(axis, low, [axis.company, Company(bench.control)]) if high > low else None
        if other or high == low:
            checked.lowest, checked.good = axis.releases[low], other[1] if other else passing
            checked.notes["other packages"] = {}
            return
        axis.known[high] = passing.setup
        tried = frozenset(Spot(each.axis, each.subject, each.point) for each in bench.suite.trials.summaries())
        found = search(axis, Ends(high, low), replace(bench.context, tried=tried))
        if isinstance(found, LocksDiffer):
            high, passing, company = found.position, found.good, Company(found.good.setup.lock)
        elif isinstance(found, Boundary):
            companies = [Company(), Company(has_old_tools=True), Company(bench.control)]
            if not (other := _passes_beside(axis, found.flip.before, companies)):
                checked.lowest, checked.found = axis.releases[found.flip.after], found
                checked.good, checked.bad = found.good, found.bad
                checked.notes |= {} if found.flip.is_exact else {"between": {}}
                return
            high, (company, passing) = found.flip.before, other
        elif isinstance(found, Narrowed) or getattr(found, "reason", None) == "out of time":
            raise OutOfTime
        else:
            checked.notes["unsettled"] = {"why": described(found).headline}
            return
        axis = Downward(bench, axis.subject, axis.releases, company)
    checked.notes["unsettled"] = {"why": "whether a release passes depends on the packages beside it"}


def _passes_beside(axis: Downward, position: int, companies: Sequence[Company]) -> tuple[Company, Trial] | None:
    """The first company in which the release passes."""
    for company in companies:
        tried = axis.once(position, None if company == axis.company else company)
        # Every environment once had setuptools, so old releases import it without requiring it.
        if "pkg_resources" in tried.judgement.reason and not company.like and not company.with_setuptools:
            company = replace(company, with_setuptools=True)
            tried = axis.once(position, company)
        if tried.judgement.verdict == "good":
            return company, tried.trial
    return None
