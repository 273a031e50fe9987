"""`repro.bisect`."""

from dataclasses import replace
from typing import Any, Unpack

from repro.api.options import (
    Duration,
    InProject,
    PathLike,
    Source,
    Texts,
    at_least,
    check_names,
    command_line,
    seconds,
    texts,
    version,
)
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.api.scenarios import request_from, scenario_from
from repro.chains import bisect as chain
from repro.describe.bisect import result_of
from repro.describe.commands import CommandLine
from repro.engine.budget import Budget
from repro.engine.request import Request
from repro.engine.trials import Options, Trials
from repro.errors import BadInput
from repro.journal import result as stored


def bisect(
    scenario: Source | None = None,
    *,
    package: str | None = None,
    setting: str | None = None,
    good: str | int | None = None,
    bad: str | int | None = None,
    commits: bool = False,
    repo: PathLike | None = None,
    hold: Texts | None = None,
    find_fix: bool = False,
    both_sides: bool = False,
    why: bool = False,
    all: bool = False,
    confirm: int | None = None,
    flaky: bool = False,
    confidence: float | str | None = None,
    max_trials: int | None = None,
    max_time: Duration | None = None,
    **options: Unpack[InProject],
) -> Result:
    """Finds the first release, commit, date or value of a setting that fails, and what changed."""
    own = {name: value for name, value in locals().items() if name not in ("scenario", "options")}
    check_names(options, InProject)
    words = command_line("bisect", [scenario], own, options)
    with one_call(options):
        ready, ends = scenario_from(scenario, options), (version(good, "--good"), version(bad, "--bad"))
        onwards: dict[str, Any] = {"commits": commits or bool(repo), "find_fix": find_fix, "both_sides": both_sides}
        typed = Request(
            ready, package, False, setting, *ends, repo=str(repo or ""), held_tests=(*texts(hold),), **onwards
        )
        request = request_from(scenario, typed, is_search=True)
        budget = _probability(confidence), at_least(2, max_trials, "--max-trials"), seconds(max_time, "--max-time")
        proof = Budget(budget[1] or Budget.trials, budget[2])
        request = replace(request, why=proof if why else None)
        searching = Options(None, True, at_least(0, confirm, "--confirm"), all, flaky, *budget)
        opened, line = Run("bisect", words, [ready], options, searching, (), texts(request.setting)), CommandLine(words)
        return Result(opened.do(lambda trials: trials.finish(_answer(request, trials, line))))


def _answer(request: Request, trials: Trials, line: CommandLine) -> stored.Result:
    found = chain.bisect(request, trials)
    if request.setting != "image":
        return result_of(found, request, line)
    from repro.chains.images import on_to_diff

    return on_to_diff(found.main, result_of(found, request, line), request)


def _probability(typed: float | str | None) -> float:
    try:
        value = Options.confidence if typed is None else float(str(typed).strip().removesuffix("%"))
    except ValueError:
        value = 0
    value = value / 100 if value > 1 else value
    if not 0.5 <= value < 1:
        raise BadInput(f"--confidence cannot be {typed}.", "Give a probability from 0.5 to below 1, such as 0.95.")
    return value
