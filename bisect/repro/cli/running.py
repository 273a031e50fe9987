"""Opens what a run needs, closes it whatever happens, and prints the answer."""

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn, get_args

import typer

from repro import progress
from repro.cli.dispatch import Invocation
from repro.cli.progress import shown_progress
from repro.engine.trials import Options, Trials
from repro.errors import BadInput, nearest_choice
from repro.journal.result import Command, Result
from repro.journal.writing import Journal
from repro.reports import json, terminal
from repro.runners.choice import RunnerName, open_runner
from repro.runners.upkeep import upkeep
from repro.scenario.model import Scenario


@contextmanager
def open_trials(
    command: Command,
    invocation: Invocation,
    scenarios: Sequence[Scenario],
    runner: str,
    scheduler: str | None,
    fresh: bool,
    options: Options,
    variants: Sequence[Scenario] = (),
    setting: str | None = None,
) -> Iterator[Trials]:
    """`variants` of the scenarios, and the `setting` that is searched, may call for a container too."""
    searched = [setting] if setting else []
    with shown_progress() as shown, upkeep():
        progress.show_with(shown)
        chosen = open_runner(
            runner_name(runner), [*scenarios, *variants], scheduler, options.jobs, needs_container=searched
        )
        try:
            trials = Trials(chosen, Journal(command, invocation.arguments, scenarios, chosen.name, fresh), options)
        except BaseException:
            chosen.close()
            raise
        try:
            yield trials
        finally:
            # A second Ctrl-C would cut the clearing up short.
            handlers = {number: signal.signal(number, signal.SIG_IGN) for number in (signal.SIGINT, signal.SIGTERM)}
            trials.close()
            for number, handler in handlers.items():
                signal.signal(number, handler)


def runner_name(typed: str) -> RunnerName:
    names: tuple[RunnerName, ...] = get_args(RunnerName)
    for name in names:
        if name == typed.strip().lower():
            return name
    raise BadInput(f"{typed!r} is not a runner.", nearest_choice(typed, names))


def answer(result: Result, as_json: bool, render: Callable[[Result], str] = terminal.render) -> NoReturn:
    print(json.render(result) if as_json else render(result))
    raise typer.Exit(result.exit_status)
