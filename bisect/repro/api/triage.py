"""`repro.triage`."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Unpack, cast

from packaging.utils import canonicalize_name

from repro import progress
from repro.api.options import Duration, Pairs, PathLike, Running, Shared, Texts, check_names, command_line
from repro.api.result import Result
from repro.api.running import Run, one_call, runner_name
from repro.api.scenarios import scenario_from
from repro.axes.points import parse_date
from repro.chains.triage import chain
from repro.chains.triage.drafts import NAME, Draft
from repro.chains.triage.extras import Allowance, dispensable
from repro.chains.triage.rehearsal import Rehearsal
from repro.describe import triage as describe
from repro.describe.bisect import result_of
from repro.describe.commands import CommandLine
from repro.describe.findings import described
from repro.describe.trial import output_of
from repro.engine.trials import Trials
from repro.envs import cache, index
from repro.errors import BadInput, MachineTrouble
from repro.intake.files import write_files
from repro.intake.pastes.paste import read_paste
from repro.intake.pastes.program import SCRIPT, Program
from repro.intake.repository import package_of
from repro.intake.source import dated_report
from repro.journal import result as record
from repro.journal.reading import StoredJournal
from repro.reports import reply
from repro.reports.stored import StoredRun, scenario_yaml
from repro.scenario.model import Scenario
from repro.scenario.private import stored_form

SCENARIO, REPLY, SHRUNK = "scenario.yaml", "reply.md", "shrunk.py"
_SECONDS_A_TRIAL = 180


class TriageOptions(Running, total=False):
    python: str | None
    packages: Texts | None
    set: Pairs | None
    env: Pairs | None
    network: bool
    gpus: int | str | None
    timeout: Duration | None


def triage(
    report: PathLike,
    *,
    output: PathLike | None = None,
    package: str | None = None,
    date: str | None = None,
    commits: bool = False,
    thorough: bool = False,
    **options: Unpack[TriageOptions],
) -> Result:
    """Runs a bug report's code and finds the release that broke it. `report` is a file, `-` or an issue's URL.

    The result prints as the reply in Markdown. The code runs in a container, unless `runner="local"`.
    """
    check_names(options, TriageOptions)
    own = {"output": output, "package": package, "date": date, "commits": commits, "thorough": thorough}
    words, source = command_line("triage", [report], own, options), str(report)
    with one_call(options):
        folder, allowance = _new_folder(output, source), Allowance(thorough)
        if date and not parse_date(str(date)):
            raise BadInput(f"--date {date} is not a date.", "Write it as YYYY-MM-DD.")
        text, filed = dated_report(source)
        subject = package and canonicalize_name(package.strip())
        if subject:
            index.known_releases(subject, "--package")
        paste = read_paste(text, index.releases, package_of(source, Path()), parse_date(str(date)) if date else filed)
        is_local = runner_name(options.get("runner") or "docker") == "local"

        def with_options(scenario: Scenario) -> Scenario:
            sandbox: dict[str, Any] = {"timeout": _SECONDS_A_TRIAL} | ({} if is_local else {"network": False})
            return scenario_from(scenario.model_copy(update=sandbox), cast(Shared, options))

        # The report's own text names the run, so that the same report resumes.
        whole = Draft(Program({SCRIPT: "", "report": cache.digest(text)}, SCRIPT))
        opening = with_options(Scenario.model_validate(whole.as_keys() | {"folder": whole.folder()}))
        if not is_local and not options.get("scheduler"):
            _require_docker(opening)
        running = cast(Running, {**options, "runner": "local" if is_local else "docker"})

        def work(trials: Trials) -> tuple[record.Result, dict[str, str], Path]:
            rehearsal = Rehearsal(paste, trials, with_options)
            result, files = _answer(chain.triage(rehearsal, subject, commits, allowance), rehearsal, folder)
            return trials.finish(result), files, trials.journal.path

        result, files, journal = Run("bisect", words, [opening], running).do(work)
        told = reply.render(StoredRun(StoredJournal(journal)))
        _write(folder, files | {REPLY: told})
        if result.culprit and (seconds := allowance.to_shrink(files)):
            with dispensable("Shrinking"):
                result, told = _shrunk(result, told, folder, seconds, running)
        return Result(result, lambda _: told.rstrip())


def _shrunk(
    result: record.Result, told: str, folder: Path, seconds: float, running: Running
) -> tuple[record.Result, str]:
    """The answer and the reply with the smallest code that still fails."""
    from repro.api.shrink import shrunk

    small = shrunk(result.run, folder / SHRUNK, seconds, running)
    if small.status != "shrunk":
        return result, told
    told = reply.with_shrunk(told, small.details["source"])
    cache.write_whole(folder / REPLY, told)
    return replace(result, details=result.details | {"shrunk": small.details["written"]}), told


def _answer(
    found: chain.Searched | chain.Unreproduced, rehearsal: Rehearsal, folder: Path
) -> tuple[record.Result, dict[str, str]]:
    line = CommandLine(["bisect", str(folder / SCENARIO)])
    if isinstance(found, chain.Searched):
        draft = found.draft
        scenario, others = found.request.scenario, [described(each.main).headline for each in found.others]
        result = describe.triaged(result_of(found.chain, found.request, line), draft.repairs, found.newest, others)
        again = record.NextStep("Search again", line.changed())
    else:
        shown = output_of(found.trial) if found.trial and found.trial.reading.failures else ""
        result = describe.unreproduced(NAME, found.lacks, found.draft.repairs if found.draft else (), shown)
        if found.draft is None or found.trial is None:
            return replace(result, details=result.details | {"folder": str(folder)}), {}
        draft = found.draft
        scenario = rehearsal.scenario(draft, bisect={"package": found.subject, "bad": found.trial.spot.point})
        again = record.NextStep("Once the folder has what is missing", line.changed())
    rehearsal.trials.journal.restate(scenario)
    files = {SCENARIO: scenario_yaml(stored_form(scenario)), **draft.program.files}
    beside = {name: text for name, text in draft.program.files.items() if name != draft.program.script}
    details = result.details | {"folder": str(folder), "other_files": beside}
    return replace(result, next_steps=(again, *result.next_steps), details=details), files


def _require_docker(scenario: Scenario) -> None:
    from repro.runners.docker.choosing.readiness import obstacle

    if found := obstacle([scenario]):
        raise MachineTrouble(
            f"A report is a stranger's code, so it runs only in a container, and {found.reason}.",
            f"{found.remedy} If you have read the code and trust it, add --runner local.",
        )


def _new_folder(output: PathLike | None, source: str) -> Path:
    """It is made only at the end, so that an interrupted run resumes."""
    if output is None:
        stem = re.sub(r"[^\w-]+", "-", Path(source).stem).strip("-")[:60] or "report"
        names = (Path(f"triage-{stem}" + f"-{nth}" * (nth > 1)) for nth in count(1))
        output = next(name for name in names if not os.path.lexists(name))
    folder = Path(output)
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} exists.", "Give -o a new or an empty folder.")
    nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BadInput(f"{folder} cannot be written.", "Give -o another folder.")
    return folder


def _write(folder: Path, files: Mapping[str, str]) -> None:
    if taken := next((name for name in files if os.path.lexists(folder / name)), None):
        raise BadInput(f"{folder / taken} appeared during the run.", "Give -o another folder. The trials are kept.")
    write_files({folder / name: text for name, text in files.items()})
    progress.note(f"Wrote {', '.join(files)} in {folder}.")
