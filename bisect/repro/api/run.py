"""`repro.run`."""

from typing import Unpack

from repro.api.options import InProject, PathLike, Source, Texts, check_names, command_line, texts, version
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.api.scenarios import request_from, scenario_from
from repro.chains import run as chain
from repro.describe.commands import CommandLine
from repro.describe.run import result_of
from repro.engine.request import Request


def run(
    scenario: Source | None = None,
    *,
    package: str | None = None,
    at: str | None = None,
    repo: PathLike | None = None,
    hold: Texts | None = None,
    **options: Unpack[InProject],
) -> Result:
    """Runs a scenario, a script or a command once. The status is `passed`, `failed` or `skipped`."""
    check_names(options, InProject)
    words = command_line("run", [scenario], {"package": package, "at": at, "repo": repo, "hold": hold}, options)
    with one_call(options):
        ready, point = scenario_from(scenario, options), version(at, "--at")
        typed = Request(ready, package, bad=point, repo=str(repo or ""), held_tests=tuple(texts(hold)))
        request, line = request_from(scenario, typed, is_search=False), CommandLine(words)
        opened = Run("run", words, [ready], options)
        return Result(opened.do(lambda trials: trials.finish(result_of(*chain.run(request, trials), request, line))))
