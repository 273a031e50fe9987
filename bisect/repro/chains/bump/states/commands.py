"""Takes `uv run`, `poetry run` and their like out of a command, and keeps what they ask to have installed."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.selection import EVERY, Selection
from repro.errors import BadInput

_SHELLS = ("sh", "bash", "zsh", "dash")
_CALL = re.compile(
    r"(?:^|(?<=[;&|\n(]))\s*(?:(?:\w+=\S*|env|exec|nice|time|timeout \S+|xvfb-run(?: -a)?)[ \t]+)*"
    r"(?P<call>(?:python[\d.]* -m |[^\s;&|]*/)?(?P<tool>uv|poetry|pdm|pipenv|rye|pixi|conda|(?:micro)?mamba)"
    r"(?:[ \t]+-(?:q+|v+|-quiet))*"
    r"[ \t]+(?P<verb>run|sync|(?<!conda )(?<!mamba )install))(?![^\s;&|)])"
)
_WORD = re.compile(r"""[ \t]+((?:[^\s'";&|<>()]|'[^']*'|"[^"]*")+)""")
_ALIASES = {
    "-E": "--extra",
    "--extras": "--extra",
    "-G": "--group",
    "--without": "--no-group",
    "--only": "--only-group",
    "-w": "--with",
    "-m": "--module",
    "-e": "--group",
    "--environment": "--group",
}
_SELECTING = {
    "--extra": "more_extras",
    "--no-extra": "no_extras",
    "--group": "more_groups",
    "--no-group": "no_groups",
    "--only-group": "groups",
    "--package": "members",
}
_SWITCHES = {
    "--all-extras": ("--extra", EVERY),
    "--all-groups": ("--group", EVERY),
    "--no-dev": ("--no-group", "dev"),
    "--only-dev": ("--only-group", "dev"),
    "--no-default-groups": ("--only-group", "main"),
    "--prod": ("--only-group", "main"),
}
# They would have the tool install something else than the files say.
_REFUSED = {
    *("--directory", "--project", "--with-requirements", "--with-editable", "--resolution", "--upgrade", "-U"),
    *("--upgrade-package", "-P", "--exclude-newer", "--working-dir", "--env-file", "--manifest-path", "--cwd"),
}
_WITH_VALUE = {
    *(*_SELECTING, "--with", "--python", "-p", "--link-mode", "--cache-dir", "--color", "--index", "--default-index"),
    *("-i", "--index-url", "--extra-index-url", "-f", "--find-links", "--index-strategy", "--keyring-provider"),
    *("--prerelease", "-C", "--config-setting", "--config-file", "--allow-insecure-host", "--python-preference"),
    *("-k", "--skip", "--name", "--prefix"),
}
_SCRIPTS = {
    "pipenv": ("Pipfile", "scripts"),
    "pdm": ("pyproject.toml", "tool", "pdm", "scripts"),
    "rye": ("pyproject.toml", "tool", "rye", "scripts"),
}
_DEEPEST_SCRIPT = 8


@dataclass
class Understood:
    """A command that needs none of those tools, since each state is installed before it runs."""

    selection: Selection
    command: tuple[str, ...] = ()
    requirements: list[str] = field(default_factory=list)
    python: str | None = None
    env: dict[str, str] = field(default_factory=dict)


def understood(command: Sequence[str], directory: Path, selection: Selection) -> Understood:
    reader = _Reader(Understood(selection), directory)
    *shell, script = command
    try:
        if len(shell) > 1 and Path(shell[0]).name in _SHELLS and re.fullmatch(r"-\w*c", shell[-1]):
            command = (*shell, reader.plain(script))
        elif _CALL.match(typed := shlex.join(command)):
            plain = reader.plain(typed)
            command = ("sh", "-c", plain) if reader.needs_shell else shlex.split(plain)
    except ValueError as error:
        raise BadInput(f"The command cannot be split into words: {error}.", "Check its quotes.") from None
    return replace(reader.found, command=tuple(command))


def own_environment_of(command: Sequence[str]) -> str | None:
    """The tool in the command that would install an environment of its own, in place of the state under test."""
    text = " ".join(command)
    found = re.search(
        r"(?:^|-\w*c |-m |[;&|\n] *)(?:\S*/)?(tox|nox|hatch(?= (?:run|test))|uvx|pipx(?= run)|pixi)(?!\S)", text
    )
    in_place = re.search(r"--current-env|--no-venv|(?:--force-venv-backend|-fb)[ =]none", text)
    return found[1] if found and not in_place else None


class _Reader:
    def __init__(self, found: Understood, directory: Path) -> None:
        self.found = found
        self.directory = directory
        self.needs_shell = False

    def plain(self, text: str, depth: int = 0) -> str:
        """Shell text without the first call of a tool, nor any after it."""
        call = _CALL.search(text)
        if call is None:
            return text
        head, rest = text[: call.start("call")], text[call.end("call") :]
        words, rest = self._options(call["tool"], rest)
        if call["verb"] != "run":
            return f"{head}true{self.plain(rest, depth)}"
        program = _WORD.match(rest)
        if program is None:
            raise BadInput(f"`{call['tool']} run` has nothing to run.", "Add the test command, such as pytest.")
        if depth < _DEEPEST_SCRIPT and (script := self._script(call["tool"], program[1], depth)):
            return head + script + self.plain(rest[program.end() :], depth)
        python = "python -m " if "--module" in words else "python " if program[1].strip("'\"").endswith(".py") else ""
        return head + python + self.plain(rest.lstrip(), depth)

    def _options(self, tool: str, text: str) -> tuple[list[str], str]:
        """Takes those at the start of the text. Returns their names, and the rest of the text."""
        names: list[str] = []
        while (word := _WORD.match(text)) and word[1].startswith("-") and "--" not in names:
            name, has_value, value = shlex.split(word[1])[0].partition("=")
            name, value = ("-G", name[2:]) if name.startswith("-G") and name[2:] else (name, value)
            name = {"-n": "--name", "-p": "--prefix"}.get(name, name) if tool.endswith(("conda", "mamba")) else name
            name, text = (
                "--group" if name == "--with" and tool != "uv" else _ALIASES.get(name, name),
                word.string[word.end() :],
            )
            if _takes_value(name) and not (value or has_value) and (following := _WORD.match(text)):
                value, text = shlex.split(following[1])[0], text[following.end() :]
            self._take(tool, *_SWITCHES.get(name, (name, value)))
            names.append(name)
        return names, text

    def _take(self, tool: str, name: str, value: str) -> None:
        found = self.found
        if name in _REFUSED or (name == "-p" and tool == "pdm"):
            raise BadInput(
                f"repro installs each state itself, so it cannot honour {name} of `{tool}`.",
                "Leave it out. repro has --directory, --file, --with and --env.",
            )
        if name in _SELECTING:
            names = [EVERY if each == ":all" else each for each in re.findall(r"[^\s,]+", value)]
            # PDM's groups include the extras.
            for key in (_SELECTING[name], *(["more_extras"] if (tool, name) == ("pdm", "--group") else [])):
                found.selection = replace(found.selection, **{key: (*getattr(found.selection, key), *names)})
        elif name == "--with":
            found.requirements += [each.strip() for each in re.split(r",(?=\s*[A-Za-z])(?![^\[]*\])", value)]
        elif name in ("--python", "-p") and (version := re.search(r"3\.\d+(?:\.\d+)?", value)):
            found.python = version[0]

    def _script(self, tool: str, name: str, depth: int) -> str | None:
        """What a name of the project's own scripts stands for."""
        table = self._tasks() if tool == "pixi" else self._table(*_SCRIPTS[tool]) if tool in _SCRIPTS else {}
        if name not in table:
            return None
        script = table[name] if isinstance(table[name], dict) else {"cmd": table[name]}
        for settings in (table.get("_"), script):
            variables = settings.get("env") if isinstance(settings, dict) else None
            self.found.env |= (
                {key: str(value) for key, value in variables.items()} if isinstance(variables, dict) else {}
            )
        steps = list(self._steps(tool, name, script, depth))
        self.needs_shell |= len(steps) > 1 or "shell" in script or tool == "pixi"
        return re.sub(r"\{args(?::([^}]*))?\}", lambda found: found[1] or "", " && ".join(steps))

    def _table(self, file: str, *keys: str) -> dict[str, Any]:
        document = Disk().open(self.directory / file)
        table: Any = document.toml if document else {}
        for key in keys:
            table = table.get(key) if isinstance(table, dict) else None
        return table if isinstance(table, dict) else {}

    def _tasks(self) -> dict[str, Any]:
        """pixi's, with those of its features."""
        top = ("pixi.toml",) if (self.directory / "pixi.toml").is_file() else ("pyproject.toml", "tool", "pixi")
        features = (self._table(*top, "feature", name, "tasks") for name in self._table(*top, "feature"))
        return {name: task for table in (self._table(*top, "tasks"), *features) for name, task in table.items()}

    def _steps(self, tool: str, name: str, script: Mapping[str, Any], depth: int) -> Iterator[str]:
        earlier = script.get("depends-on") or script.get("depends_on") or ()
        for task in [earlier] if isinstance(earlier, str) else earlier:
            yield self.plain(f"{tool} run {task.get('task') if isinstance(task, dict) else task}", depth + 1)
        if command := script.get("cmd") or script.get("shell"):
            yield from [f"cd {shlex.quote(str(script['cwd']))}"] if "cwd" in script else ()
            yield command if isinstance(command, str) else shlex.join(map(str, command))
        elif steps := script.get("composite") or script.get("chain"):
            yield from (self.plain(f"{tool} run {step}", depth + 1) for step in steps)
        elif not earlier:
            raise BadInput(f"The script `{name}` is no command.", "Give the test command itself, as in `-- pytest`.")


def _takes_value(name: str) -> bool:
    return name in _WITH_VALUE or (name.endswith("-package") and name.startswith("--"))
