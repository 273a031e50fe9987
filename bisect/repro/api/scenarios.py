"""Makes the scenario and the request that a call describes. Options override the file."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from repro.api.options import PathLike, Shared, Source, texts, version
from repro.axes.points import parse_date
from repro.engine.request import Request
from repro.errors import BadInput, nearest_choice
from repro.scenario.model import Scenario
from repro.scenario.overrides import is_setting, setting_names, with_requirements, with_settings
from repro.scenario.reader import load_scenario, locate, validate
from repro.scenario.scripts.reading import with_its_requirements
from repro.scenario.workload import Workload


def scenario_from(source: Source | None, options: Shared, here: Path = Path()) -> Scenario:
    """`here` is where relative paths start."""
    program, command = _program(options, here), texts(options.get("command"))
    if source:
        scenario = _loaded(source if isinstance(source, Scenario) else here / source, program, here)
    elif program:
        name = Path(options.get("script") or (command[0].split() or ["command"])[0]).name
        scenario = validate({**program, "name": name, "folder": here.absolute()}, lambda _: "the command line")
    else:
        raise BadInput("There is nothing to run.", "Give a scenario file, --script FILE, or -- COMMAND.")
    if options.get("compare") and not scenario.compare:
        scenario = with_settings(scenario, {"compare": "true"})
    if settings := _settings(options):
        scenario = with_settings(scenario, settings)
    if passed := tuple(name for name in texts(options.get("env")) if "=" not in name):
        scenario = scenario.model_copy(update={"pass_env": (*scenario.pass_env, *passed)})
    scenario = with_requirements(scenario, packages, here) if (packages := texts(options.get("packages"))) else scenario
    return with_its_requirements(scenario)


def _program(options: Shared, here: Path) -> dict[str, Any]:
    script, words = options.get("script"), texts(options.get("command"))
    if script and words:
        raise BadInput("Both --script and a command after -- were given.", "Keep one of them.")
    if script and not (here / script).is_file():
        raise BadInput(f"There is no script {script}.", "Check the path.")
    others: dict[str, Any] = dict.fromkeys(("model", "checks", "args", "script", "command"))
    if script:
        return others | {"script": str((here / script).absolute())}
    # A whole command in one pair of quotes is split, as in a scenario.
    is_whole = len(words) == 1 and " " in words[0].strip() and not os.path.exists(here / words[0])
    return others | {"command": words[0] if is_whole else words} if words else {}


def _loaded(source: Scenario | Path, program: Mapping[str, Any], here: Path) -> Scenario:
    """A script in place of the built-in workload starts its own ranks, and runs from the current folder."""

    def load(changes: Mapping[str, Any]) -> Scenario:
        if isinstance(source, Path):
            return load_scenario(source, changes)
        return (
            validate({**source.model_dump(exclude_unset=True), **changes}, lambda _: source.name) if changes else source
        )

    if not program:
        return load({})
    try:
        dropped = dict.fromkeys(Workload.model_fields) if load({}).model else {}
    except BadInput:
        dropped = {}
    return load({**program, **dropped}).model_copy(update={"folder": here.absolute()})


def _settings(options: Shared) -> dict[str, str]:
    single = {"python": version(options.get("python"), "--python"), "network": options.get("network") or None}
    single["tiny"] = options.get("tiny") or None
    single |= {
        "with_project": bool(options.get("project")) or None,
        "image": ",".join(texts(options.get("image"))) or None,
    }
    settings = {key: text for key, value in single.items() for text in texts(value)}
    settings |= {key: text for key in ("timeout", "gpus") for text in texts(options.get(key))}
    variables = (text.partition("=") for text in texts(options.get("env")))
    settings |= {f"env.{name}": value for name, equals, value in variables if equals}
    for key, equals, value in (text.partition("=") for text in texts(options.get("set"))):
        if not equals or not is_setting(key.strip()):
            advice = nearest_choice(key, setting_names())
            raise BadInput(f"--set {key}{equals}{value} is not a setting with a value.", advice)
        settings[key.strip()] = value.strip()
    return settings


def request_from(source: Source | None, typed: Request, is_search: bool) -> Request:
    """What was typed, completed by the scenario. Its own ends count only on its own axis, and only in a search."""
    own, setting = typed.scenario.bisect, typed.setting
    if typed.package and setting:
        raise BadInput("--package and --setting name two different axes.", "Keep one of them.")
    package, own_package = (name and _package(name) for name in (typed.package, own.package))
    is_own_package = package in (None, own_package)
    repo = repository(typed.repo, Path.cwd()) or repository(own.repo if is_own_package else None, typed.scenario.folder)
    places = _places(source, typed, "--bad" if is_search else "--at")
    request = replace(
        typed, package=package or own_package or None, package_flag=bool(package), repo=repo, places=places
    )
    if not is_search or not (setting == own.setting if setting else is_own_package and not (package and own.setting)):
        return request
    is_dated = typed.good and own.bad and not own.setting and not package and parse_date(typed.good)
    bad = typed.bad or ("today" if is_dated else own.bad)
    return replace(request, setting=setting or own.setting, good=typed.good or own.good, bad=bad)


def _package(typed: str) -> str:
    name = canonicalize_name(typed.strip())
    return "python" if name in ("cpython", "python3") else name


def _places(source: Source | None, typed: Request, bad_flag: str) -> dict[str, str]:
    flags = {"package": typed.package and "--package", "good": typed.good and "--good", "bad": typed.bad and bad_flag}
    places = {key: flag for key, flag in flags.items() if flag} | dict.fromkeys(typed.scenario.packages, "--with")
    if source is None or isinstance(source, Scenario):
        return places
    path = Path(source)
    try:
        written = load_scenario(path).packages
    except BadInput:  # It is whole only with the options.
        written = ()
    places |= {text: locate(path, "packages", position) for position, text in enumerate(written)}
    return {key: locate(path, "bisect", key) for key in flags} | places


def repository(given: PathLike | None, folder: Path) -> str | None:
    """A URL as it is, and a path made absolute."""
    text = str(given or "")
    if not text or "://" in text or ("@" in text and ":" in text) or text.startswith(("github.com/", "gitlab.com/")):
        return text or None
    return os.path.abspath(folder / Path(text).expanduser())
