"""The options that the commands which run trials share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ScenarioFile = Annotated[
    Path | None,
    Argument(metavar="[SCENARIO]", help="A scenario file, or the name of a shipped one.", show_default=False),
]
Script = Annotated[
    Path | None, Option("--script", metavar="FILE", help="A Python file to run. Or end with -- COMMAND.")
]
Package = Annotated[str | None, Option("--package", metavar="NAME", help="The package whose version varies.")]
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
    Option("--with", metavar="REQUIREMENT", help="Add a requirement, or replace the one of that name. Repeatable."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a setting of the scenario, such as world_size=4. Repeatable."),
]
Env = Annotated[
    list[str] | None,
    Option("--env", metavar="NAME[=VALUE]", help="Set a variable in trials, or pass the host's on. Repeatable."),
]
Network = Annotated[bool, Option("--network", help="Let a container use the network.")]
RunnerChoice = Annotated[
    str, Option("--runner", metavar="auto|local|docker", envvar="REPRO_RUNNER", help="Where trials run.")
]
Timeout = Annotated[str | None, Option("--timeout", metavar="SECONDS", help="After this long a trial counts as hung.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", metavar="N", min=1, max=1024, help="Run this many trials at once.")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Send trials to this Dask scheduler.")]
Fresh = Annotated[bool, Option("--fresh", help="Reuse no verdict of an earlier run.")]
NoShortcuts = Annotated[bool, Option("--no-shortcuts", help="Start every rank of every trial in a new interpreter.")]
Json = Annotated[bool, Option("--json", help="Print the answer as one JSON object.")]
