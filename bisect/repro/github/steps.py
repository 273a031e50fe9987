"""The Action's steps. `prepare` and `comment` have the token and run nothing of the project; `run` is the reverse."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from repro.envs import cache
from repro.envs.lockfiles.base import Checkout
from repro.errors import BadInput, MachineTrouble, ReproError
from repro.github import inputs, token, workflow
from repro.github.comment import COMMENT_LIMIT, Thread
from repro.github.event import read_event
from repro.github_api import Api, Refused
from repro.journal.bump import Break, Bump
from repro.journal.ranges import KINDS, Bounds, answer_in
from repro.reports.bump import markdown
from repro.scenario.text import read_text
from repro.scenario.values import parse_size

_COMMENT_CHOICES = ("true", "false", "on-failure")
_HARMLESS = ("passed", "preexisting")
_COMMENT_AGAIN = "The job summary has the report. Run the job again for the comment."
_CONCLUSIONS = {
    "bump": ("The bump breaks the project", "The bump could not be cleared"),
    "upgrade": ("Newer releases break the project", "The upgrade could not be cleared"),
    "bounds": ("The project allows releases that fail its tests", "The floors could not be verified"),
}
_MOST_ERROR_LINES = 12


def prepare() -> None:
    """Checks the inputs, fetches the base, and takes the token off the disk."""
    secret = inputs.given("token")
    call = inputs.Call.from_inputs()
    inputs.chosen("comment", *_COMMENT_CHOICES)
    inputs.chosen("fail", "true", "false")
    _cache_size()
    if token.holds(repr(call), secret):
        raise BadInput("An input other than `token` holds the token.", "Remove it: code under test must not see it.")
    if os.environ.get("GITHUB_EVENT_NAME") in ("pull_request_target", "workflow_run"):
        raise BadInput(
            "This event would run a pull request's dependencies with the repository's secrets and cache.",
            "Run on `pull_request`, and comment from a second workflow with the input `result`.",
        )
    checkout = Checkout.of_job(inputs.directory(), token.for_git(workflow.variable("GITHUB_SERVER_URL"), secret))
    base = _fetched_base(checkout) if call.mode == "bump" else ""
    if token.forget_git_credentials(checkout, Path(workflow.variable("RUNNER_TEMP"))):
        workflow.say(
            "notice",
            "The checkout's git credentials were removed, so that code under test cannot read them. "
            "Set `persist-credentials: false` on actions/checkout.",
        )
    carriers = [name for name, value in os.environ.items() if token.holds(value, secret)]
    job = cache.digest(_job_name(call.mode), inputs.given("python"))
    cache_key = f"repro-{sys.platform}-{platform.machine()}-{job}"
    workflow.set_outputs(base=base, carriers=json.dumps(carriers), **{"cache-key": cache_key})


def _fetched_base(checkout: Checkout) -> str:
    base = checkout.base(inputs.given("base") or read_event().base_in(checkout))
    if checkout.answer("config", "remote.origin.promisor") == "true":
        # A partial clone fetches a file when it is first read, and later steps have no token for that.
        checkout.answer("diff-tree", "-r", "--shortstat", base.hash, "HEAD", "--")
    return base.hash


def _job_name(mode: str) -> str:
    """Each mode keeps a comment and a cache of its own."""
    return inputs.name() if mode == "bump" else f"{mode} {inputs.name()}"


def run() -> None:
    clean = token.without_tokens(os.environ, json.loads(os.environ.get("REPRO_CARRIERS") or "[]"))
    if len(clean) < len(os.environ):
        # A process's first variables stay readable in /proc until it becomes another program.
        os.execve(sys.executable, sys.orig_argv, clean)
    call = inputs.Call.from_inputs()
    base = {"base": workflow.variable("REPRO_BASE")} if call.mode == "bump" else {}
    arguments = json.dumps([call.mode, call.arguments, {**call.options, **base}])
    variables = {name: value for name, value in token.without_runner_files(clean).items() if not _is_ours(name)}
    with workflow.commands_stopped(), tempfile.TemporaryFile("w+", errors="replace") as answer:
        with token.nothing_left_running():
            progress = _search(arguments, variables, answer.fileno())
        answer.seek(0)
        text = answer.read()
        trim = [str(Path(sys.executable).with_name("repro")), "cache", "prune", f"--max-size={_cache_size()}"]
        subprocess.run(trim, env=variables, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT)
    try:
        bump = KINDS[call.mode].model_validate_json(text)
    except ValidationError:
        bump = KINDS[call.mode](status="inconclusive", reason="\n".join(["repro stopped early:", *progress]))
        text = bump.model_dump_json()
    publish(bump, text)
    layers = sorted(path.name for path in cache.area("layers").iterdir())
    workflow.set_outputs(layers=cache.digest(layers) if layers else "")


def publish(bump: Bump, result: str) -> None:
    """The summary, the files and the outputs."""
    folder = Path(tempfile.mkdtemp(prefix="repro-report-", dir=workflow.variable("RUNNER_TEMP")))
    (folder / "result.json").write_text(result, encoding="utf-8")
    (folder / "report.md").write_text(markdown(bump), encoding="utf-8")
    if bump.patch:
        (folder / "safe.patch").write_bytes(bump.patch.encode(errors="replace"))
    workflow.write_summary(markdown(bump, workflow.SUMMARY_LIMIT))
    workflow.set_outputs(
        status=bump.status,
        culprits=json.dumps([culprit.model_dump() for culprit in bump.culprits]),
        breaks=json.dumps([found.model_dump(include=set(Break.model_fields)) for found in bump.breaks]),
        bounds=json.dumps([each.model_dump() for each in bump.bounds] if isinstance(bump, Bounds) else []),
        report=str(folder / "report.md"),
        result=str(folder / "result.json"),
        patch=str(folder / "safe.patch") if bump.patch else "",
    )


def comment() -> None:
    """A comment that cannot be posted is a warning: the summary has the report, and the verdict stands."""
    when = inputs.chosen("comment", *_COMMENT_CHOICES)
    path = Path(workflow.variable("GITHUB_WORKSPACE"), inputs.given("result"))
    try:
        bump = answer_in(json.loads(read_text(path, 64)))
    except (ValueError, RecursionError):
        raise BadInput(f"{path} is not a result of `repro bump`.", "Name the result.json of the first run.") from None
    if when == "false":
        return
    api = Api(workflow.variable("GITHUB_API_URL"), inputs.given("token"), advice=_COMMENT_AGAIN)
    try:
        thread = Thread.of(read_event(), api, workflow.variable("GITHUB_REPOSITORY"))
        if thread is None:
            print("No open pull request has this commit as its head, so there is no comment.")
            return
        create = when == "true" or bump.status not in _HARMLESS
        outcome = thread.keep(_job_name(getattr(bump, "mode", "bump")), markdown(bump, COMMENT_LIMIT), create)
        print(f"Comment on pull request {thread.number}: {outcome}.")
    except Refused as refusal:
        workflow.say(
            "warning",
            f"No comment was posted; the job summary has the report. {refusal.cause}\nGive the job "
            "`pull-requests: write`. A fork's token is always read-only: comment from a second workflow.",
        )
    except MachineTrouble as trouble:
        workflow.say("warning", f"No comment was posted. {trouble}")


def conclude() -> None:
    status = workflow.variable("REPRO_STATUS")
    if inputs.chosen("fail", "true", "false") == "true" and status not in _HARMLESS:
        raise ReproError(f"{_CONCLUSIONS[inputs.mode()][status != 'found']}.", "The job summary has the report.")


def _is_ours(variable: str) -> bool:
    return variable.startswith("INPUT_") or variable in ("REPRO_BASE", "REPRO_CARRIERS", "REPRO_PYTHON")


def _cache_size() -> int:
    """What is kept for the next run. Saving it needs as much room again."""
    try:
        wanted = parse_size(inputs.given("cache-size") or "4g")
    except ValueError as error:
        raise BadInput(f"The input `cache-size`: {error}.") from None
    return min(wanted, max(1, shutil.disk_usage(workflow.variable("RUNNER_TEMP")).free))


def _search(arguments: str, variables: dict[str, str], answer: int) -> list[str]:
    """Runs the search, passes its progress on to the log, and returns the end of that."""
    last: list[str] = []
    with subprocess.Popen(
        [sys.executable, "-I", "-m", "repro.github.search"],
        cwd=inputs.directory(),
        env=variables,
        stdin=subprocess.PIPE,
        stdout=answer,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
    ) as process:
        assert process.stdin and process.stderr
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(arguments)
        for line in process.stderr:
            print(line, end="", flush=True)
            last = [*last[1 - _MOST_ERROR_LINES :], line.rstrip()]
    return last
