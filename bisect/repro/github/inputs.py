"""The Action's inputs, which reach a step as variables, and the call of the API that they stand for."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from repro.chains.bump.states.testing import evident_command
from repro.errors import BadInput, nearest_choice
from repro.github.workflow import variable

_SINGLE = ("script", "python", "runner", "time-budget", "timeout")
_SWITCHES = ("commits", "why", "shrink", "network", "latest")
_WORDS = {"groups": "group", "extras": "extra"}
_LINES = {"with": "packages", "files": "file", "repositories": "repo"}
_ONLY_IN = {
    **dict.fromkeys(("scenarios", "files", "base", "commits", "why", "shrink", "repositories"), ("bump",)),
    "packages": ("upgrade", "bounds"),
    "latest": ("upgrade",),
}


def given(name: str) -> str:
    return os.environ.get(f"INPUT_{name.upper().replace('-', '_')}", "").strip()


def chosen(name: str, *choices: str) -> str:
    """One of the choices, of which the first is the default."""
    word = given(name).lower() or choices[0]
    word = {"yes": "true", "on": "true", "no": "false", "off": "false"}.get(word, word)
    if word not in choices:
        raise BadInput(f"The input `{name}` cannot be {given(name)!r}.", nearest_choice(word, choices))
    return word


def _lines(name: str) -> list[str]:
    return [line.strip() for line in given(name).splitlines() if line.strip() and not line.lstrip().startswith("#")]


def mode() -> str:
    return chosen("mode", "bump", "upgrade", "bounds")


def name() -> str:
    """What tells this job's comment and cache from those of other jobs."""
    return given("name") or os.path.normpath(given("directory") or ".")


def directory() -> Path:
    path = Path(variable("GITHUB_WORKSPACE"), given("directory"))
    if not path.is_dir():
        raise BadInput(f"The directory {given('directory')} is missing.", "Check the input, and check out first.")
    return path.resolve()


@dataclass(frozen=True)
class Call:
    """A function of `repro` and its arguments, to be called in the directory."""

    mode: str
    arguments: tuple[str, ...]
    """A bump's scenarios, or else the names of packages."""
    options: Mapping[str, str | bool | list[str]]

    @classmethod
    def from_inputs(cls) -> "Call":
        for name, modes in _ONLY_IN.items():
            if mode() not in modes and given(name).lower() not in ("", "false", "no", "off"):
                raise BadInput(
                    f"The input `{name}` means nothing in the mode {mode()}.",
                    f"Remove it, or set `mode` to {' or '.join(modes)}.",
                )
        options: dict[str, str | bool | list[str]] = {name.replace("-", "_"): given(name) for name in _SINGLE}
        options |= {keyword: _names(name) for name, keyword in _WORDS.items()}
        options |= {keyword: _lines(name) for name, keyword in _LINES.items()}
        options |= {name: chosen(name, "false", "true") == "true" for name in _SWITCHES}
        options |= {"env": [*_names("pass-env"), *_lines("env")], "command": _words(given("command")), "patch": True}
        scenarios = tuple(_scenarios())
        if not (scenarios or given("command") or given("script")):
            try:
                evident_command(directory())
            except BadInput as error:
                raise BadInput(error.cause, "Set one of the inputs `command`, `script` and `scenarios`.") from None
        return cls(
            mode(),
            scenarios or tuple(_names("packages")),
            {keyword: value for keyword, value in options.items() if value},
        )


def _names(name: str) -> list[str]:
    return re.findall(r"[^\s,]+", given(name))


def _scenarios() -> list[str]:
    found: list[str] = []
    for line in _lines("scenarios"):
        for pattern in [line] if (directory() / line).exists() else line.replace(",", " ").split():
            matches = [] if os.path.isabs(pattern) else sorted(directory().glob(pattern))
            found += map(str, matches or [directory() / pattern])
    return found


def _words(command: str) -> list[str]:
    """A plain command is run without a shell, which lets repro see that it is pytest."""
    if re.search(r"[|&;<>$`*?~\n]|^\w+=", command):
        return ["bash", "-eo", "pipefail", "-c", command]
    try:
        return shlex.split(command)
    except ValueError as error:
        raise BadInput(f"The input `command` cannot be split into words: {error}.", "Close its quotes.") from None
