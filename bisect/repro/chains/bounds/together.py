"""Runs all floors at once, and raises those that pass alone but not beside the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro.axes.axis import Setup
from repro.chains.blame import follow_companions, leading, moving, search_between
from repro.chains.bounds.bench import Bench, Company
from repro.chains.bounds.floors import Claims
from repro.chains.bounds.lowest import Checked
from repro.chains.releases import release_of
from repro.chains.upgrade.naming import named_by
from repro.engine.findings import Boundary
from repro.engine.minimise import minimise
from repro.engine.single import Tried
from repro.engine.stage import Disagrees
from repro.engine.trials import Spot, Trial
from repro.envs.agreement import needs_between
from repro.envs.releases import Release
from repro.journal.ranges import Together

_MOST_ROUNDS = 12
_MOST_COMPANIES = 3


def groups_of(checks: Sequence[Checked], claims: Claims, pythons: Sequence[str]) -> Iterator[tuple[str, list[Checked]]]:
    """For each set of requirements that markers make, the oldest Python that can install most of its floors."""
    by_set: dict[tuple[int, ...], list[str]] = {}
    for minor in pythons:
        if any(each.python == minor and each.lowest for each in checks):
            floors = claims.floors(minor)
            applying = tuple(at for at, each in enumerate(checks) if each.lowest and each.floor in floors)
            by_set.setdefault(applying, []).append(minor)
    for applying, minors in by_set.items():
        group = [checks[at] for at in applying]
        counts = {
            minor: sum(each.lowest in each.floor.installable(claims.target(minor)) for each in group)
            for minor in minors
        }
        yield max(minors, key=counts.__getitem__), group


def verify(checks: Sequence[Checked], bench: Bench) -> Together:
    for _ in range(_MOST_ROUNDS):
        pins = _lowest_that_agree(checks, bench)
        tried = _best_of(pins, checks, bench)
        if tried.judgement.verdict != "bad" or not (found := _to_raise(tried.trial, bench)):
            break
        release = release_of(found.good.setup.lock, found.subject)
        assert release is not None
        bench.raised = {**bench.raised, found.subject: str(release.version)}
        for checked in (each for each in checks if each.floor.name == found.subject):
            checked.lowest, checked.good, checked.bad, checked.found = release, found.good, found.bad, found
            checked.python, checked.notes = bench.target.minor, {"together": {}}
    failure = "" if tried.judgement.verdict == "good" else tried.judgement.reason
    texts = tuple(f"{name}=={release.version}" for name, release in pins.items())
    return Together(python=bench.target.minor, pins=texts, failure=failure)


def _lowest_that_agree(checks: Sequence[Checked], bench: Bench) -> dict[str, Release]:
    """One floor may require more than another declares. An installer would then take more, and so does this."""
    options = {
        each.floor.name: [one for one in each.floor.installable(bench.target) if one.version >= each.lowest.version]
        or [each.lowest]
        for each in checks
        if each.lowest
    }

    def agree(pins: dict[str, Release]) -> bool:
        return bench.can_resolve([f"{name}=={release.version}" for name, release in pins.items()])

    if agree(lowest := {name: releases[0] for name, releases in options.items()}):
        return lowest
    pins: dict[str, Release] = {}
    for name, releases in options.items():
        if release := next((each for each in releases if agree({**pins, name: each})), None):
            pins[name] = release
    return pins


def _own_companies(checks: Sequence[Checked], failing: Trial) -> list[Company]:
    """Those in which single floors passed: first of the packages that the failure points to, then of the oldest."""
    named = named_by(failing.reading.failures, [each.floor.name for each in checks])

    def rank(checked: Checked) -> tuple[bool, float]:
        date = checked.lowest.date if checked.lowest else None
        return checked.floor.name not in named, date.timestamp() if date else 0

    return [Company(each.good.setup.lock) for each in sorted(checks, key=rank) if each.good][:_MOST_COMPANIES]


def _best_of(pins: dict[str, Release], checks: Sequence[Checked], bench: Bench) -> Tried:
    """The first company that passes, or else the one of their time."""
    spot, results = Spot("package", "", f"all floors on Python {bench.target.minor}"), list[Tried]()
    subject = next(iter(pins)) if len(pins) == 1 else None

    def beside(company: Company) -> Setup:
        return Setup(bench.scenario, bench.lock(pins, company), subject)

    def companies() -> Iterator[Company]:
        yield Company()
        # The floors differ in age, so the youngest may bring a package that an older one was never meant for.
        yield from _own_companies(checks, results[0].trial)
        yield from (Company(bench.control), Company(has_old_tools=True))

    for company in companies():
        results.append(bench.tried(spot, partial(beside, company)))
        if results[-1].judgement.verdict == "good":
            return results[-1]
    return results[0]


def _to_raise(failing: Trial, bench: Bench) -> Boundary | None:
    """A package that the failure needs at its old release, with the lowest one that cures it."""
    control = bench.tried_control()
    if control.judgement.verdict != "good":
        return None
    new, old = control.trial.setup.lock, replace(failing.setup, subject=None)
    build, changes = partial(moving, new, old), frozenset(move.name for move in new.moves_to(old.lock))
    subset = minimise(changes, build, bench.context, needs_between(new, old.lock))
    for cause in subset.causes:
        for unit in cause.blamed[-1:]:
            passing, held = build(cause.applied - unit)[1].lock, frozenset().union(*cause.blamed) - unit
            name, last = leading(unit, new, old.lock), None
            with suppress(Disagrees):
                found = search_between(name, passing, build(cause.applied)[1], held, bench.context)
                last = follow_companions(found)[-1] if found else None
            return last if isinstance(last, Boundary) and last.ends.is_fix else None
    return None
