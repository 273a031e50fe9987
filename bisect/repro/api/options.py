"""The options that the functions share, and how their values may be spelt."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

from repro.errors import BadInput, nearest_choice
from repro.progress import Progress
from repro.scenario.model import Scenario
from repro.scenario.values import parse_seconds

PathLike = str | os.PathLike[str]
Source = Scenario | PathLike
"""A scenario, its file, or the name of a shipped one."""
Texts = str | Sequence[str]
Pairs = Mapping[str, object] | Sequence[str]
"""A mapping, or texts such as `KEY=VALUE`."""
Duration = float | str
"""Seconds, or a text such as `10m`."""


class Running(TypedDict, total=False):
    runner: str
    scheduler: str | None
    jobs: int | None
    fresh: bool
    no_shortcuts: bool
    on_progress: Callable[[str], object] | Progress | None
    command_line: Sequence[str]
    """The words after `repro` that the journal and the next steps show. By default they follow from the call."""


class Shared(Running, total=False):
    script: PathLike | None
    command: Texts | None
    python: str | None
    packages: Texts | None
    set: Pairs | None
    env: Pairs | None
    image: Texts | None
    network: bool
    tiny: bool
    compare: bool
    gpus: int | str | None
    timeout: Duration | None


class InProject(Shared, total=False):
    project: bool


_FLAGS = {"packages": "--with"}
_NOT_FLAGS = ("command", "command_line", "on_progress")


def check_names(options: Mapping[str, object], known: type) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"{name!r} is not an option. {nearest_choice(name, known.__annotations__)}")


def listed(given: Any) -> list[Any]:
    """One value or several."""
    return list(given) if isinstance(given, Sequence) and not isinstance(given, str) else [given] * (given is not None)


def sources(given: Sequence[Source | Sequence[Source]]) -> list[Source | None]:
    """With no scenario, the script or the command is one."""
    return [source for each in given for source in listed(each)] or [None]


def texts(given: Any) -> list[str]:
    """Each as it would be typed."""
    if isinstance(given, Mapping):
        return [key if value is None else f"{key}={','.join(texts(value))}" for key, value in given.items()]
    return [str(each).lower() if isinstance(each, bool) else str(each) for each in listed(given)]


def version(given: object, flag: str) -> str | None:
    """A number cannot be read as it was typed."""
    if isinstance(given, float):
        raise BadInput(f"{flag} is the number {given}, in which 3.10 and 3.1 are the same.", "Give it as a string.")
    return None if given is None else str(given)


def seconds(given: Duration | None, flag: str) -> float | None:
    try:
        return None if given in (None, "") else parse_seconds(str(given))
    except ValueError as error:
        raise BadInput(f"{flag}: {error}.") from None


def at_least(least: int, given: int | None, flag: str) -> int | None:
    if given is not None and not (isinstance(given, int) and given >= least):
        raise BadInput(f"{flag} cannot be {given!r}.", f"Give a whole number from {least} up.")
    return given


def as_flags(options: Mapping[str, object]) -> list[str]:
    """As they would be typed, without the command."""
    words = []
    for name, value in options.items():
        flag = _FLAGS.get(name) or f"--{name.replace('_', '-')}"
        if name not in _NOT_FLAGS and value is not False and (name, value) != ("runner", "auto"):
            words += [flag] if value is True else [word for text in texts(value) for word in (flag, text)]
    return words


def command_words(options: Mapping[str, object]) -> list[str]:
    return ["--", *words] if (words := texts(options.get("command"))) else []


def spelt(source: Source) -> str:
    if isinstance(source, Scenario):
        return os.path.relpath(source.folder / f"{source.name}.yaml")
    return str(source)


def command_line(verb: str, sources: Sequence[Source | None], own: Mapping[str, object], shared: Running) -> list[str]:
    named = [spelt(source) for source in sources if source]
    return list(shared.get("command_line") or [verb, *named, *as_flags({**own, **shared}), *command_words(shared)])
