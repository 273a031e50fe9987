"""Makes the scenario and the request that a command line describes. Flags override the file."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from repro.cli.dispatch import Invocation
from repro.errors import BadInput, nearest_choice
from repro.scenario.model import Scenario
from repro.scenario.overrides import is_setting, setting_names, with_requirements, with_settings
from repro.scenario.reader import load_scenario, locate, validate
from repro.scenario.workload import Workload
from repro.secrets import redact
from repro.stages.request import Request

_FLAGS_WITH_VALUES = ("--at", "--good", "--bad", "--package", "--setting", "--vary", "--junit", "--script", "--repo")


@dataclass(frozen=True)
class ScenarioFlags:
    script: Path | None = None
    command: Sequence[str] = ()
    python: str | None = None
    requirements: Sequence[str] | None = None
    timeout: str | None = None
    env: Sequence[str] | None = None
    network: bool = False
    settings: Sequence[str] | None = None

    def as_arguments(self) -> list[str]:
        """As they would be typed, without the command."""
        single = {"--script": self.script, "--python": self.python, "--timeout": self.timeout}
        repeated = {"--with": self.requirements, "--set": self.settings, "--env": self.env}
        pairs = [(flag, str(value)) for flag, value in single.items() if value]
        pairs += [(flag, redact(value)) for flag, values in repeated.items() for value in values or ()]
        return [word for pair in pairs for word in pair] + ["--network"] * self.network


def scenario_from(path: Path | None, flags: ScenarioFlags) -> Scenario:
    if flags.script and flags.command:
        raise BadInput("Both --script and a command after -- were given.", "Keep one of them.")
    if flags.script and not flags.script.is_file():
        raise BadInput(f"There is no script {flags.script}.", "Check the path.")
    program: dict[str, Any] = {}
    if flags.script or flags.command:
        program = dict.fromkeys(("model", "checks", "args", "script", "command"))
        program |= {"script": str(flags.script.absolute())} if flags.script else {"command": _command(flags.command)}
    if path:
        scenario = _replacing_program(path, program) if program else load_scenario(path)
    elif program:
        name = flags.script.name if flags.script else Path((flags.command[0].split() or ["command"])[0]).name
        scenario = validate({**program, "name": name, "folder": Path.cwd()}, lambda _: "the command line")
    else:
        raise BadInput("There is nothing to run.", "Give a scenario file, --script FILE, or -- COMMAND.")
    settings = {"python": flags.python, "timeout": flags.timeout, "network": "true" if flags.network else None}
    pairs = [text.partition("=") for text in flags.env or ()]
    settings |= {f"env.{name}": value for name, equals, value in pairs if equals}
    for key, equals, value in (text.partition("=") for text in flags.settings or ()):
        if not equals or not is_setting(key.strip()):
            raise BadInput(
                f"--set {key}{equals}{value} is not a setting with a value.", nearest_choice(key, setting_names())
            )
        settings[key.strip()] = value.strip()
    if given := {key: value for key, value in settings.items() if value is not None}:
        scenario = with_settings(scenario, given)
    if passed := tuple(name for name, equals, _ in pairs if not equals):
        scenario = scenario.model_copy(update={"pass_env": (*scenario.pass_env, *passed)})
    return with_requirements(scenario, flags.requirements) if flags.requirements else scenario


def _command(words: Sequence[str]) -> list[str] | str:
    """A whole command in one pair of quotes is split, as in a scenario."""
    return words[0] if len(words) == 1 and " " in words[0].strip() and not os.path.exists(words[0]) else list(words)


def _replacing_program(path: Path, program: dict[str, Any]) -> Scenario:
    """A script in place of the built-in workload starts its own ranks, and runs from the current folder."""
    try:
        was_workload = load_scenario(path).model is not None
    except BadInput:
        was_workload = False
    dropped = dict.fromkeys(Workload.model_fields) if was_workload else {}
    return load_scenario(path, program | dropped).model_copy(update={"folder": Path.cwd()})


def request_from(
    invocation: Invocation,
    path: Path | None,
    scenario: Scenario,
    package: str | None,
    setting: str | None = None,
    good: str | None = None,
    bad: str | None = None,
    repo: str | None = None,
    **rest: Any,
) -> Request:
    """The scenario's own ends count only on its own axis, and only for `bisect`."""
    own = scenario.bisect
    if package and setting:
        raise BadInput("--package and --setting name two different axes.", "Keep one of them.")
    package, own_package = (name and canonicalize_name(name.strip()) for name in (package, own.package))
    is_own = setting == own.setting if setting else package in (None, own_package) and not (package and own.setting)
    inherits = is_own and invocation.arguments[0] == "bisect"
    if inherits and good and not bad and own.bad and not own.setting and _is_date(good) and not package:
        bad = "today"
    flags = {"package": package and "--package", "setting": setting and "--setting", "good": good and "--good"}
    flags["bad"] = bad and ("--bad" if invocation.arguments[0] == "bisect" else "--at")

    def where(key: str) -> str:
        if key in flags:
            return flags[key] or (locate(path, "bisect", key) if path else "")
        written = load_scenario(path).packages if path and not invocation.command else ()
        return locate(path, "packages", written.index(key)) if path and key in written else "--with"

    chosen_repo = _repository(repo, Path.cwd()) or (
        _repository(own.repo, scenario.folder) if package in (None, own_package) else None
    )
    return Request(
        scenario,
        package or own_package or None,
        bool(package),
        setting or (own.setting if inherits else None),
        good or (own.good if inherits else None),
        bad or (own.bad if inherits else None),
        repo=chosen_repo,
        where=where,
        command=lambda *added, **changes: command_line(invocation, *added, **changes),
        **rest,
    )


def command_line(invocation: Invocation, *added: str, verb: str | None = None, drop: Sequence[str] = ()) -> str:
    """The command as typed, with more arguments and without the flags in `drop`."""
    words = list(invocation.arguments[: len(invocation.arguments) - len(invocation.command)])
    words = words[:-1] if words[-1] == "--" else words
    dropped = {*drop, "--json", "--fresh", *(word for word in added if word in _FLAGS_WITH_VALUES)}
    kept, skips_value = [verb or words[0]], False
    for word in words[1:]:
        is_dropped = word.partition("=")[0] in dropped
        kept += [] if is_dropped or skips_value else [word]
        skips_value = is_dropped and word in _FLAGS_WITH_VALUES
    return redact(shlex.join(["repro", *kept, *added, *(["--", *invocation.command] if invocation.command else [])]))


def _is_date(typed: str) -> bool:
    from repro.axes.points import parse_date

    return parse_date(typed) is not None


def _repository(given: str | None, folder: Path) -> str | None:
    if (
        not given
        or "://" in given
        or ("@" in given and ":" in given)
        or given.startswith(("github.com/", "gitlab.com/"))
    ):
        return given
    return os.path.abspath(folder / Path(given).expanduser())
