"""Checks that the run still reproduces, makes it smaller for as long as that holds, and confirms what is left."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from repro.chains.shrink import commands, packages, settings
from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case, Held
from repro.chains.shrink.code.formatting import formatted
from repro.chains.shrink.scripts import Editor
from repro.engine.single import Tried
from repro.engine.trials import OutOfTime
from repro.journal.shrunk import Needed
from repro.verdict.failure import Failure


@dataclass(frozen=True)
class Shrunk:
    held: Held
    unedited: Case
    """As the user wrote it, without the files that had no part in the failure."""
    failure: Failure | None
    passed: int
    failed: int
    needed: Needed
    is_finished: bool
    """False if time ran out."""
    is_earlier: bool
    """Whether a smaller case held once, and then not in new processes."""


def shrink(bench: Bench, seconds: float | None) -> Shrunk | Tried | None:
    """The trial that stands in the way if the run does not reproduce, and None if no case could be confirmed."""
    if not any(bench.attempt(case, "checking both sides") for case in _as_it_ran(bench)):
        return bench.last
    if seconds is not None:
        bench.allow(seconds)
    found: tuple[set[settings.Key], list[str]] | None = None
    with suppress(OutOfTime):
        found = _smaller(bench)
    bench.stop_the_clock()
    if found or bench.history[1:]:
        if not found:
            commands.drop_unread_files(bench)
        commands.drop_folders(bench)
    for nth, case in enumerate(_latest_first(bench)):
        if confirmed := bench.confirmed(replace(case, program=formatted(case.program))):
            held, passed, failed = confirmed
            sizes, names = found if found and not nth else (set(), packages.asked_for(case))
            needed = _needed(bench, case, sizes, names)
            return Shrunk(held, _unedited(bench), bench.failure_in(held), passed, failed, needed, bool(found), nth > 0)
    return None


def _smaller(bench: Bench) -> tuple[set[settings.Key], list[str]]:
    if bench.case.program.sources:
        editor = Editor(bench)
        commands.narrow_to_the_test(bench)
        commands.drop_unread_files(bench)
        commands.turn_into_a_script(bench)
        editor.coarsely()
        commands.turn_into_a_script(bench)  # A fixture that stood in the way may be gone.
        editor.finely()
        if bench.case.scenario.command:
            commands.turn_into_a_script(bench)
            editor.finely()
    commands.drop_files(bench)
    return settings.shrink_settings(bench), packages.drop_packages(bench)


def _as_it_ran(bench: Bench) -> Iterator[Case]:
    """With the files that its trials were seen to read, or else with all. With the hunted test alone, or else not."""
    start, seen = bench.start, bench.start.case
    whole = replace(seen, data=seen.data | start.others, folders=seen.folders | start.other_folders)
    for case in [seen] if whole == seen else [seen, whole]:
        yield case
        yield from [replace(case, is_alone=False)] * bool(case.test)


def _latest_first(bench: Bench) -> Iterator[Case]:
    """A case may have held by chance, as when a seed was dropped. The steps back double."""
    last = len(bench.history) - 1
    steps = dict.fromkeys(max(last + 1 - 2**power, 0) for power in range(last.bit_length() + 1))
    return (bench.history[at].case for at in steps)


def _unedited(bench: Bench) -> Case:
    written = bench.start.case.program.sources.items()
    return next(held.case for held in bench.history[::-1] if held.case.program.sources.items() <= written)


def _needed(bench: Bench, case: Case, sizes: set[settings.Key], names: list[str]) -> Needed:
    def versions(name: str) -> tuple[str | None, str | None]:
        good, bad = (side.lock.get(name) for side in (case.good, case.bad))
        return good.version if good else None, bad.version if bad else None

    before = {pin.name for pin in bench.start.case.bad.lock.pins}
    return Needed(
        settings.needed_settings(case, sizes),
        {name: versions(name) for name in names if any(versions(name))},
        settings.changes_between(bench.start.case, case),
        tuple(sorted(before - {pin.name for pin in case.bad.lock.pins})),
    )
