"""How a project runs its tests, where the user has not said: the evident command, and the tools that it needs."""

import configparser
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import is_list
from repro.errors import BadInput

_SETTINGS = (
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
    "setup.py",
    "Pipfile",
)
_FOLDERS = ("tests", "test")
_RUNNERS = ("pytest", "coverage", "nose2")
_PLUGINS = {
    r"--(?:no-)?cov\b": "pytest-cov",
    r"\s(?:-n\s*(?:auto|\d)|--numprocesses|--dist)": "pytest-xdist",
    r"--timeout\b": "pytest-timeout",
    r"asyncio.mode": "pytest-asyncio",
}
_MOST_READ = 40


def evident_command(directory: Path) -> tuple[str, ...]:
    """Raises BadInput where the project shows no tests."""
    tests = list(islice(_test_files(directory), _MOST_READ))
    lists = [path for folder in (".", "requirements") for path in Disk().files_in(directory / folder) if is_list(path)]
    said = "\n".join(_text(path) for path in (*(directory / name for name in _SETTINGS), *lists, *tests))
    has_conftest = any((directory / folder / "conftest.py").exists() for folder in (".", *_FOLDERS))
    if (directory / "manage.py").is_file() and "pytest" not in said:
        return ("python", "manage.py", "test")
    if not tests and not re.search(r"testpaths|--doctest-modules", said):
        raise BadInput(
            f"There is nothing to run, and {directory} has no test files.",
            "Give a scenario file, --script FILE, or -- COMMAND.",
        )
    folder = _unittest_folder(directory, tests) if "pytest" not in said and not has_conftest else None
    if folder is None:
        return ("python", "-m", "pytest")
    return ("python", "-m", "unittest", *(("discover", "-s", folder) if folder != "." else ()))


def runners_in(command: Sequence[str]) -> frozenset[str]:
    """The packages that the command itself calls."""
    words = set(re.findall(r"[\w./-]+", " ".join(command).replace("py.test", "pytest")))
    return frozenset(words.intersection(_RUNNERS))


def tools_for(command: Sequence[str], directory: Path) -> list[str]:
    """For a project whose dependency files lack its test runner: that, what tox installs, and plugins in use."""
    said = " ".join([*command, *(_text(directory / name) for name in _SETTINGS)])
    plugins = [name for pattern, name in _PLUGINS.items() if re.search(pattern, said)]
    return [*_of_tox(directory), *sorted(runners_in(command)), *(plugins if "pytest" in runners_in(command) else ())]


def _of_tox(directory: Path) -> Iterator[str]:
    """The plain requirements of its default environment."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    with suppress(configparser.Error):
        parser.read_string(_text(directory / "tox.ini"))
    for line in parser.get("testenv", "deps", fallback="").splitlines():
        with suppress(InvalidRequirement):
            yield str(Requirement(line))


def _test_files(directory: Path) -> Iterator[Path]:
    for depth in ("", "*/", "*/*/", "*/*/*/"):
        for pattern in ("test*.py", "*_test.py"):
            for path in sorted(directory.glob(depth + pattern)):
                above = [directory / up for up in path.relative_to(directory).parents[:-1]]
                if not any(up.name.startswith(".") or (up / "pyvenv.cfg").exists() for up in above):
                    yield path


def _unittest_folder(directory: Path, tests: Sequence[Path]) -> str | None:
    """Where unittest has to start to find all of these files. None if it would miss a test."""
    if any(
        not path.name.startswith("test") or re.search(r"^(def test|class Test\w*:)", _text(path), re.M)
        for path in tests
    ):
        return None
    for start in (directory, *(directory / name for name in _FOLDERS)):
        inside = [path.relative_to(start) for path in tests if path.is_relative_to(start)]
        packages = (start / up / "__init__.py" for path in inside for up in path.parents[:-1])
        if len(inside) == len(tests) and all(map(Path.is_file, packages)):
            return str(start.relative_to(directory))
    return None


def _text(path: Path) -> str:
    with suppress(BadInput):
        return document.text if (document := Disk().open(path)) else ""
    return ""
