"""The options that the commands which run trials share."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Command = Callable[..., None]
ScenarioFile = Annotated[
    Path | None,
    Argument(metavar="[SCENARIO]", help="A scenario file, or the name of a shipped one.", show_default=False),
]
Script = Annotated[
    Path | None, Option("--script", metavar="FILE", help="A Python file to run. Or end with -- COMMAND.")
]
Package = Annotated[
    str | None, Option("--package", metavar="NAME", help="The package whose version varies, or python.")
]
Repo = Annotated[
    str | None,
    Option("--repo", metavar="URL_OR_PATH", help="The package's git repository. By default, from its metadata."),
]
HeldTests = Annotated[
    list[str] | None,
    Option("--hold", metavar="PATH[@REF]", help="Give trials this path of the repository at one revision. Repeatable."),
]
Python = Annotated[str | None, Option("--python", metavar="X.Y", help="The Python version.")]
With = Annotated[
    list[str] | None,
    Option("--with", metavar="REQUIREMENT", help="Add or replace a requirement. Also ., -e . and -r FILE. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a setting of the scenario, such as world_size=4. Repeatable."),
]
Env = Annotated[
    list[str] | None,
    Option("--env", metavar="NAME[=VALUE]", help="Set a variable in trials, or pass the host's on. Repeatable."),
]
Image = Annotated[
    list[str] | None,
    Option("--image", metavar="IMAGE", help="Run on this Docker image. Several, oldest first, are bisected."),
]
Project = Annotated[bool, Option("--project", help="Install the project around this folder, and its dependencies.")]
Network = Annotated[bool, Option("--network", help="Let a container use the network.")]
Tiny = Annotated[
    bool, Option("--tiny", help="Load tiny stand-ins for the hub's models, and emulate CUDA if there is no GPU.")
]
Compare = Annotated[bool, Option("--compare", help="Output that differs from the good end's is a failure.")]
RunnerChoice = Annotated[
    str, Option("--runner", metavar="auto|local|docker", envvar="REPRO_RUNNER", help="Where trials run.")
]
Timeout = Annotated[str | None, Option("--timeout", metavar="SECONDS", help="After this long a trial counts as hung.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", min=1, max=1024, help="Run this many trials at once.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Send trials to this Dask scheduler.")]
Fresh = Annotated[bool, Option("--fresh", help="Reuse no verdict of an earlier run.")]
NoShortcuts = Annotated[bool, Option("--no-shortcuts", help="Start every rank of every trial in a new interpreter.")]
Json = Annotated[bool, Option("--json", help="Print the answer as one JSON object.")]
Gpus = Annotated[str | None, Option("--gpus", metavar="all|none|N", help="The GPUs that a trial gets.")]
At = Annotated[
    str | None, Option(metavar="POINT", help="A version, latest, a date, a git ref, a PR or a working folder.")
]
Confirm = Annotated[
    int | None, Option(metavar="N", min=0, max=10_000, help="How often the good side must pass. By default 5.")
]
ScenarioFiles = Annotated[
    list[Path] | None, Argument(metavar="[SCENARIO]...", help="Scenario files to run.", show_default=False)
]

_SHARED: dict[str, tuple[object, object]] = {
    "script": (Script, None),
    "python": (Python, None),
    "packages": (With, None),
    "set": (Settings, None),
    "env": (Env, None),
    "compare": (Compare, False),
    "image": (Image, None),
    "network": (Network, False),
    "tiny": (Tiny, False),
    "gpus": (Gpus, None),
    "runner": (RunnerChoice, "auto"),
    "timeout": (Timeout, None),
    "jobs": (Jobs, None),
    "scheduler": (Scheduler, None),
    "fresh": (Fresh, False),
    "no_shortcuts": (NoShortcuts, False),
    "as_json": (Json, False),
}


def with_shared(*names: str) -> Callable[[Command], Command]:
    """Adds these shared options, by default all, to a command that takes them as `**shared`."""

    def added(command: Command) -> Command:
        own = [each for each in signature(command).parameters.values() if each.kind != Parameter.VAR_KEYWORD]
        more = {name: _SHARED[name] for name in names or _SHARED}
        own += [
            Parameter(name, Parameter.KEYWORD_ONLY, default=usual, annotation=kind)
            for name, (kind, usual) in more.items()
        ]
        command.__dict__["__signature__"] = Signature(own)
        return command

    return added
