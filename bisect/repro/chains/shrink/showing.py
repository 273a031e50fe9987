"""Follows the statement whose output is hunted through its edits."""

from repro.chains.shrink.case import Held
from repro.chains.shrink.code.program import Program
from repro.payload.showing.items import Item, Shown
from repro.verdict.failure import Failure
from repro.verdict.showing.failures import difference_in, failure_of


def as_written(shown: Shown, failure: Failure, program: Program) -> Shown:
    """With that statement at the line at which the user wrote it, and without the others."""
    hunted, own = difference_in(failure.difference).good, _item_of(shown, failure, program)
    if not hunted.line:
        return shown
    return shown._replace(items={hunted.key: own._replace(line=hunted.line)} if own else {}, script="")


def restated(failure: Failure, held: Held) -> Failure:
    """With the lines and the texts of the shrunk script."""
    difference, program = difference_in(failure.difference), held.case.program
    good, bad = held.good.reading.shown, held.bad.reading.shown
    if not good or not bad:
        return failure
    for side, shown in (("bad", bad), ("good", good)):
        difference = difference.towards(as_written(shown, failure, program), side) or difference
    if own := _item_of(bad, failure, program) or _item_of(good, failure, program):
        old, new = (each._replace(name=own.name, line=own.line, code=own.code) for each in difference[:2])
        difference = difference._replace(good=old, bad=new, script=good.script)
    return failure_of(difference, difference)


def _item_of(shown: Shown, failure: Failure, program: Program) -> Item | None:
    hunted = difference_in(failure.difference).good
    origins = program.sources[program.main].origins if program.main else {}
    alike = (item for item in shown.items.values() if item.key[:3] == hunted.key[:3])
    return next((item for item in alike if (origin := origins.get(item.line)) and origin.line == hunted.line), None)
