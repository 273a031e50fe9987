"""`repro.shrink`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Unpack

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro import progress
from repro.api.options import Duration, PathLike, Running, Texts, as_flags, check_names, seconds, texts, version
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.chains.shrink import chain
from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case, Start
from repro.chains.shrink.code.formatting import formatted
from repro.chains.shrink.folders import Folders
from repro.describe import shrink as words
from repro.describe.circumstances import qualified
from repro.engine.trials import Trials
from repro.envs import cache
from repro.envs.lock import Lock
from repro.errors import BadInput
from repro.journal import result as record
from repro.journal.reading import StoredJournal
from repro.journal.runs import open_run
from repro.journal.shrunk import Summary
from repro.reports import shrunk as report
from repro.reports.export.shrunk import Output
from repro.reports.export.start import start_of
from repro.reports.stored import StoredRun
from repro.scenario.private import Secrets


def shrink(
    run: Result | PathLike | None = None,
    *,
    output: PathLike | None = None,
    max_time: Duration | None = None,
    python: str | None = None,
    packages: Texts | None = None,
    timeout: Duration | None = None,
    **options: Unpack[Running],
) -> Result:
    """Makes a run's reproducer as small as it can, and writes it to a new file. The status is `shrunk` if it did."""
    check_names(options, Running)
    name = run.run if isinstance(run, Result) else None if run is None else str(run)
    asked = _Asked(version(python, "--python"), tuple(texts(packages)), seconds(timeout, "--timeout"))
    path = None if output is None else Path(output).expanduser()
    return Result(shrunk(name, path, max_time, options, asked=asked), report.terminal)


class _Asked(NamedTuple):
    """The options that other commands choose an environment with. Here the run has chosen it."""

    python: str | None = None
    packages: tuple[str, ...] = ()
    timeout: float | None = None

    def of(self, start: Start, again: str) -> Start:
        lock = start.case.bad.lock
        unmet = [f"--with {text}" for text in self.packages if not _holds(lock, text)]
        if self.python and not f"{lock.target.python}.".startswith(f"{self.python}."):
            unmet.append(f"--python {self.python}")
        if unmet:
            raise BadInput(
                f"Shrinking keeps the Python and the packages of the run, which do not meet {unmet[0]}.",
                f"Repeat the run with that option, and shrink it then:  {again}",
            )
        return replace(start, case=start.case.setting(timeout=self.timeout)) if self.timeout else start


def _holds(lock: Lock, text: str) -> bool:
    with suppress(InvalidRequirement):
        wanted = Requirement(text)
        pin = lock.get(canonicalize_name(wanted.name))
        return pin is not None and wanted.specifier.contains(pin.version, prereleases=True)
    return False


def shrunk(
    name: str | None,
    output: Path | None,
    max_time: Duration | None = None,
    running: Running | None = None,
    writes: bool = True,
    asked: _Asked = _Asked(),  # noqa: B008
) -> record.Result:
    """By default it runs where the run did, so code that was kept in a container stays in one."""
    running = running or {}
    with one_call(running):
        budget, run = seconds(max_time, "--max-time"), StoredRun(_origin(name))
        start = asked.of(start_of(run), run.command)
        shrinking = _Shrinking(run, Output(start, output), budget, writes)
        if writes:
            shrinking.output.check()
        flags = as_flags({"output": output, "max_time": max_time})
        options: Running = {**running, "runner": running.get("runner") or run.journal.start.runner}
        opened = Run(
            "shrink",
            ["shrink", run.journal.name, *flags],
            [start.case.scenario],
            options,
            variants=[start.case.good.scenario],
        )
        with cache.exclusive(start.home), shrinking.keeping_the_best():
            return opened.do(shrinking.do)


def _origin(name: str | None) -> StoredJournal:
    """A shrink stands for the run that it shrank, so that the same command resumes."""
    journal, whose = open_run(name)
    if whose:
        progress.note(whose)
    return open_run(journal.start.arguments[1])[0] if journal.start.command == "shrink" else journal


@dataclass
class _Shrinking:
    run: StoredRun
    output: Output
    seconds: float | None
    writes: bool
    bench: Bench | None = None
    kept: Case | None = None

    def do(self, trials: Trials) -> record.Result:
        start = self.output.start
        # The bench judges each case's files by itself, and those of a case that it turned down spoil nothing.
        trials.qualified = lambda result, known: qualified(result, replace(known, suspicions=()))
        self.bench = Bench(start, trials, Folders(start))
        found, name = chain.shrink(self.bench, self.seconds), start.case.scenario.name
        if not isinstance(found, chain.Shrunk):
            return trials.finish(
                words.obstacle_of(found, start.failure, name, self._lines(start.case), self.run.command)
            )
        if not found.is_finished and len(self.bench.history) == 1:
            return trials.finish(words.out_of_time(name, self._lines(start.case), start.run))
        files = self.output.files(found.held.case)
        result = trials.finish(
            words.result_of(self._summary(found, files), name, start.spots, trials.journal.path.stem)
        )
        self.kept = found.held.case
        if self.writes and result.status == "shrunk":
            self.output.write(found.held.case, files, found.is_finished)
        return result

    @contextmanager
    def keeping_the_best(self) -> Iterator[None]:
        """Whatever stops the run, what it has reached is written."""
        try:
            yield
        except BaseException:
            if self.writes and self.bench and self.bench.history[1:] and not self.kept:
                case = self.bench.case.running(formatted(self.bench.case.program))
                self.output.write(case, files := self.output.files(case), is_final=False)
                progress.note(words.kept_so_far(str(next(iter(files)))))
            raise
        finally:
            if self.bench:
                self.bench.folders.clear(but=self.kept)

    def _summary(self, found: chain.Shrunk, files: dict[Path, str]) -> Summary:
        start, case = self.output.start, found.held.case
        scenario, secrets = case.scenario, Secrets.of(start.case.scenario)
        command = self.output.command(case, files if self.writes else None)
        return Summary(
            {str(path): secrets.text(text) for path, text in files.items()},
            (self._lines(found.unedited), self._lines(case)),
            found.needed,
            found.failure,
            (found.held.good.id, found.held.bad.id),
            found.passed,
            found.failed,
            self.output.reads(case),
            secrets.words(command),
            case.program.main if self.writes else None,
            folder=self.output.place_to_run(case, files) if self.writes else None,
            is_code=bool(case.program.sources),
            is_written=self.writes,
            is_finished=found.is_finished,
            is_earlier=found.is_earlier,
            is_unparsed=bool(scenario.script) and not case.program.main,
        )

    def _lines(self, case: Case) -> int:
        return case.program.lines or len(self.output.scenario_text(case, Path()).splitlines())
