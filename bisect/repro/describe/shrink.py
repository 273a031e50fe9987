"""The answer of `repro shrink`."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from repro.describe.trial import output_of
from repro.engine.single import Tried
from repro.engine.trials import Spot
from repro.journal.result import Evidence, NextStep, Result
from repro.journal.shrunk import Needed, Summary
from repro.verdict.failure import Failure
from repro.verdict.tracebacks import Frame

_MOST_NAMED = 8


def result_of(shrunk: Summary, name: str, spots: tuple[Spot, Spot], run: str) -> Result:
    (before, after), (good, bad), needed = shrunk.lines, spots, shrunk.needed
    main = next(iter(shrunk.files))
    where = f": {main}" + f" and {len(shrunk.files) - 1} more" * (len(shrunk.files) > 1) if shrunk.is_written else ""
    size = f"{_count(before, 'line')} to {after}" if shrunk.is_code else "the scenario"
    is_smaller = after < before or needed.changed or needed.dropped
    no_smaller = "Shrinking found no shorter form" if shrunk.is_code else "Shrinking found no setting to lower"
    checked = f"{good} passed {shrunk.passed} times and {bad} failed {shrunk.failed} times"
    rows = [
        ("needs", "\n".join(filter(None, [", ".join(_packages(needed)), ", ".join(_settings(needed))]))),
        (
            "lowered",
            ", ".join(f"{key} {old} -> {new}" for key, (old, new) in needed.changed.items() if None not in (old, new)),
        ),
        ("dropped", _some([*(key for key, (_, new) in needed.changed.items() if new is None), *needed.dropped])),
        ("reads", _some(shrunk.reads)),
        ("runs as", f"cd {shlex.quote(shrunk.folder or '')} && " * bool(shrunk.folder) + shlex.join(shrunk.command)),
        ("checked", f"{checked}, at least once each in a new process"),
        *(("note", text) for text in _notes(shrunk)),
    ]
    return Result(
        "shrink",
        "shrunk",
        f"Shrank {size}{where}" if is_smaller else f"{no_smaller}{where}",
        name,
        failure=shrunk.failure and _renamed(shrunk.failure, shrunk.ran_as, main),
        evidence=tuple(Evidence(label, text) for label, text in rows if text),
        next_steps=(NextStep("Write it as a folder to send, with both locks", f"repro export {run}"),),
        good_trial=shrunk.trials[0],
        bad_trial=shrunk.trials[1],
        details=_details(shrunk.lines, [*_settings(needed), *_packages(needed)], shrunk.files, shrunk.is_written)
        | {"finished": shrunk.is_finished},
    )


def obstacle_of(tried: Tried | None, failure: Failure, name: str, lines: int, again: str) -> Result:
    """`tried` is the trial in which the run itself did not reproduce."""
    if tried is None:
        told = "its two sides do not do the same in every run"
    else:
        point = str(tried.trial.spot).partition(", case")[0]
        verdict, reason = tried.judgement.verdict, tried.judgement.reason
        told = f"{point} " + {"good": "passes now", "bad": "fails too"}.get(
            verdict, f"does not do as in the run: {reason}"
        )
    hint = "The project may have changed since the run, or may work only in its own folder. Shrinking runs a copy."
    return Result(
        "shrink",
        "inconclusive",
        f"Not shrunk: {told}",
        name,
        evidence=(Evidence("expected", failure.summary), *[Evidence("note", hint)] * (tried is not None)),
        output=output_of(tried.trial) if tried else "",
        next_steps=(NextStep("Repeat the run", again),),
        details=_details((lines, lines), [], {}, False),
    )


def out_of_time(name: str, lines: int, run: str) -> Result:
    steps = (NextStep("Give it longer", f"repro shrink {run}"),)
    headline = "Not shrunk: time ran out before anything could be dropped"
    return Result(
        "shrink", "inconclusive", headline, name, next_steps=steps, details=_details((lines, lines), [], {}, False)
    )


def kept_so_far(path: str) -> str:
    return f"The smallest so far is in {path}. It is not confirmed in new processes."


def _renamed(failure: Failure, old: str | None, new: str) -> Failure:
    """Its lines are those of the new file, not of the user's own."""

    def lines(frames: Sequence[Frame]) -> tuple[Frame, ...]:
        return tuple(replace(frame, file=new) if frame.file == old else frame for frame in frames)

    return replace(failure, frames=lines(failure.frames), place=failure.place and lines(failure.place))


def _notes(shrunk: Summary) -> list[str]:
    notes = {
        "time ran out, so it may get smaller and need less. The same command goes on": not shrunk.is_finished,
        "a smaller one held once, but not in every run, so this may need less": shrunk.is_earlier,
        "the script's code is not shrunk, since the Python that runs repro cannot parse it": shrunk.is_unparsed,
    }
    return [text for text, holds in notes.items() if holds]


def _details(lines: tuple[int, int], needed: list[str], files: Mapping[str, str], is_written: bool) -> dict[str, Any]:
    return {
        "lines": dict(zip(("before", "after"), lines, strict=True)),
        "needed": needed,
        "written": list(files) if is_written else [],
        "source": next(iter(files.values()), None),
        "files": [{"path": path, "text": text} for path, text in files.items()],
    }


def _packages(needed: Needed) -> list[str]:
    return [
        (f"{name}=={bad}" if bad else f"no {name}") + (f" (good: {good or 'absent'})" if good != bad else "")
        for name, (good, bad) in needed.packages.items()
    ]


def _settings(needed: Needed) -> list[str]:
    return [
        f"{key}: {_shown(bad)}" + (f" (good: {_shown(good)})" if good != bad else "")
        for key, (good, bad) in needed.settings.items()
    ]


def _shown(value: object) -> str:
    return value if isinstance(value, str) else "unset" if value is None else json.dumps(True if value == {} else value)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
