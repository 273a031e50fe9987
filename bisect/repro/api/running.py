"""Opens what a run needs, and closes it whatever happens."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar, get_args

from repro import progress
from repro.api.options import Running, at_least
from repro.describe.circumstances import qualified
from repro.engine.trials import Options, Trials
from repro.envs import scope
from repro.errors import BadInput, as_trouble, nearest_choice
from repro.interrupts import sheltered
from repro.journal.result import Command
from repro.journal.writing import Journal
from repro.runners.choice import RunnerName, open_runner
from repro.runners.upkeep import upkeep
from repro.scenario.model import Scenario

T = TypeVar("T")


@dataclass(frozen=True)
class Run:
    command: Command
    arguments: Sequence[str]
    scenarios: Sequence[Scenario]
    running: Running
    options: Options = Options()  # noqa: RUF009
    variants: Sequence[Scenario] = ()
    """Like the `settings` that are searched, they may call for a container."""
    settings: Sequence[str] = ()

    def do(self, work: Callable[[Trials], T]) -> T:
        return sheltered(self._opened, work)

    @contextmanager
    def _opened(self) -> Iterator[Trials]:
        running = self.running
        jobs, name = at_least(1, running.get("jobs"), "--jobs"), runner_name(running.get("runner"))
        options = replace(self.options, jobs=jobs, shortcuts=not running.get("no_shortcuts"))
        with upkeep(), _using_indexes(self.scenarios):
            scenarios = [*self.scenarios, *self.variants]
            runner = open_runner(name, scenarios, running.get("scheduler"), jobs, needs_container=self.settings)
            try:
                journal = Journal(self.command, self.arguments, self.scenarios, runner.name, bool(running.get("fresh")))
                trials = Trials(runner, journal, options, qualified)
            except BaseException:
                runner.close()
                raise
            try:
                yield trials
            finally:
                trials.close()


def _using_indexes(scenarios: Sequence[Scenario]) -> AbstractContextManager[None]:
    if not (projects := [scenario for scenario in scenarios if scenario.with_project]):
        return nullcontext()
    from repro.chains.project import using_indexes

    return using_indexes(projects)


@contextmanager
def one_call(running: Running) -> Iterator[None]:
    """Gives the call its own progress and its own view of the machine, and the system's errors their kind."""
    shown = running.get("on_progress") or progress.Progress()
    with progress.shown_by(shown if isinstance(shown, progress.Progress) else progress.Lines(shown)), scope.one_run():
        try:
            yield
        except (OSError, MemoryError) as error:
            if os.environ.get("REPRO_DEBUG") or isinstance(error, BrokenPipeError):
                raise
            raise as_trouble(error) from error


def runner_name(typed: str | None) -> RunnerName:
    typed = typed or os.environ.get("REPRO_RUNNER") or "auto"
    names: tuple[RunnerName, ...] = get_args(RunnerName)
    for name in names:
        if name == typed.strip().lower():
            return name
    raise BadInput(f"{typed!r} is not a runner.", nearest_choice(typed, names))
