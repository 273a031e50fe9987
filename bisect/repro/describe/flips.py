"""The words for a flip between two points."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from repro.axes.axis import Axis
from repro.describe.trial import diagnosed
from repro.engine.findings import Boundary, Narrowed, Numbers
from repro.explain.environment import NOT_THE_LIBRARY
from repro.journal.result import Evidence, StageSummary
from repro.search.positions import flips

_MOST_LISTED = 12


def headline(found: Narrowed) -> str:
    axis, count = found.axis, len(found.flip.candidates)
    old, new = ("fails", "passes") if found.ends.is_fix else ("passes", "fails")
    before, after = axis.shown(found.flip.before), axis.shown(found.flip.after)
    diagnosis = diagnosed(found.bad) if found.bad and axis.name == "setting" else None
    told = f"{axis.subject} {after} is the first {axis.noun} that {new} ({before} {old})"
    if axis.name == "date":
        told = f"it {old} {before} and {new} {after}"
    elif diagnosis and diagnosis.setting == axis.subject and found.ends.is_fix:
        told = f"{axis.subject} {after} is enough, and {before} is not"
    elif (other := _fails_otherwise(found)) and abs(other[0] - found.ends.sides(found.flip)[0]) == 1:
        passing, failing = map(axis.shown, found.ends.sides(found.flip))
        told = f"{axis.subject} {passing} passes and {axis.shown(other[0])} fails in another way"
        told += f"; the failure of the bad end is first seen at {failing}"
    elif found.status != "found":
        which = f"one of {count} {axis.nouns}" if count > 1 else f"probably that {axis.noun}"
        told = f"{axis.subject} {before} {old} and {after} {new}: the change is in {which}"
    elif found.remark("downgrade"):
        told = f"{axis.subject} {before} is the newest {axis.noun} that fails ({after} passes)"
    return f"{told}. {NOT_THE_LIBRARY}" if diagnosis else told


def stage(found: Narrowed, plain: StageSummary) -> StageSummary:
    axis, flip = found.axis, found.flip
    candidates = tuple(axis.labels[position] for position in flip.candidates if axis.size(position))
    told = replace(plain, before=axis.labels[flip.before], after=axis.labels[flip.after], candidates=candidates)
    if other := _fails_otherwise(found):
        first, hunted = axis.labels[other[0]], axis.labels[found.ends.sides(flip)[1]]
        told = replace(told, details={**told.details, "first_to_fail_otherwise": first, "first_hunted": hunted})
    return replace(told, confidence=found.confidence)


def rows(found: Narrowed, told: StageSummary) -> Iterator[Evidence]:
    axis, (passing, failing) = found.axis, found.ends.sides(found.flip)
    if not isinstance(found.spread, Numbers):
        passes = f"{axis.shown(passing)} passed {found.passing['good']} of {found.passing.total()} runs"
        failures = f"{axis.shown(failing)} failed {found.failing['bad']} of {found.failing.total()}"
        yield Evidence("checked", f"{_tried(found)}; {passes}, {failures}")
    if other := _fails_otherwise(found):
        ends = f"passing ends at {axis.shown(passing)}: {axis.shown(other[0])} fails in another way"
        yield Evidence("boundaries", f"{ends}\nthe hunted failure is first seen at {axis.shown(failing)}")
    if (isinstance(found, Boundary) or not found.spread) and (skips := list(_skips(found))):
        yield Evidence("skipped", _listed(skips))
    hunted = {failure.test for failure in found.context.oracle.failures if failure.test}
    if found.bad and (others := sorted(filter(found.bad.reading.passed, hunted))):
        lead = f"These pass at {axis.shown(failing)} and fail at the bad end. Run only them to find why:"
        yield Evidence("also", _listed([lead, *others]))
    if len(told.flips) > 1:
        turns = {"bad": "starts to fail", "good": "passes again"}
        seen = flips(verdicts := found.verdicts, *found.ends.span)
        yield Evidence(
            "flips", _listed([f"{_span(axis, f.before, f.after, '->')}: {turns[verdicts[f.after]]}" for f in seen])
        )


def _tried(found: Narrowed) -> str:
    sizes = {position: size for position in found.ends.way if (size := found.axis.size(position))}
    total, alike = sum(sizes.values()), sum(sizes.values()) - len(sizes)
    told = f"{len(sizes.keys() & found.judgements.keys())} of {total} {found.axis.nouns}"
    return told + f" ({alike} leave the package unchanged)" * bool(alike)


def _fails_otherwise(found: Narrowed) -> list[int]:
    """The points inside the flip that ran and failed, nearest to the passing side first."""
    inside = found.flip.candidates[:-1][:: -1 if found.ends.is_fix else 1]
    return [
        at for at in inside if isinstance(found, Boundary) and at in found.judgements and found.judgements[at].failure
    ]


def _skips(found: Narrowed) -> Iterator[str]:
    """Neighbours that skip for one reason share a line."""
    axis, judgements = found.axis, found.judgements
    reasons = {
        at: judgements[at].reason if at in judgements else axis.obstacle(at) for at in found.flip.candidates[:-1]
    }
    for reason, run in groupby(filter(reasons.get, reasons), reasons.get):
        positions = list(run)
        yield f"{_span(axis, positions[0], positions[-1], 'to')}: {reason}"


def _span(axis: Axis, first: int, last: int, joiner: str) -> str:
    return axis.shown(first) if first == last else f"{axis.shown(first)} {joiner} {axis.shown(last)}"


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED} more; --json has them all"] if len(lines) > _MOST_LISTED else []
    return "\n".join(lines[:_MOST_LISTED] + more)
