"""Reads requirements as pip's command line takes them, and refuses two that conflict."""

import configparser
import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.errors import BadInput
from repro.scenario.text import parse_toml, read_text
from repro.scenario.values import MeantForPip, parse_requirement
from repro.secrets import redact

EDITABLE, _UNNAMED = "editable", "unnamed"
_MARKS = re.compile(rf"#(?:{EDITABLE}|{_UNNAMED}|&)+")
_EDITABLE_OPTIONS = ("-e", "--editable")
_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[= ]*(.*)", re.S)
_EXTRAS = re.compile(r"(.*?)(\[[\w, .-]{0,200}\])?", re.S)
_INDEX_VARIABLES = {
    **dict.fromkeys(("-i", "--index-url"), "UV_DEFAULT_INDEX"),
    **dict.fromkeys(("-f", "--find-links"), "UV_FIND_LINKS"),
    "--extra-index-url": "UV_INDEX",
}
_FILE_OPTIONS = ("-r", "--requirement", "--requirements", "-c", "--constraint")
_LIMIT_MB = 5
_MOST_COMPARED = 50
_DEEPEST_INCLUDE = 40


def refuse_conflicts(texts: Sequence[str], where: Callable[[int], str]) -> None:
    """`where` says where the nth requirement was written."""
    by_name: dict[str, list[tuple[int, Requirement]]] = {}
    for nth, requirement in enumerate(map(Requirement, texts)):
        by_name.setdefault(canonicalize_name(requirement.name), []).append((nth, requirement))
    for name, given in by_name.items():
        for (first, one), (second, other) in combinations(given[:_MOST_COMPARED], 2):
            if _exclude_each_other(one, other):
                raise BadInput(
                    f"{texts[first]} ({where(first)}) and {texts[second]} ({where(second)}) cannot both hold.",
                    f"Keep one of them. To try several versions, use `repro matrix --vary {name}=A,B`.",
                )


def _exclude_each_other(one: Requirement, other: Requirement) -> bool:
    """Whether two that have different markers apply together is for the resolver to say."""
    if one.marker != other.marker:
        return False
    if one.url and other.url:
        return one.url != other.url
    return (one.specifier & other.specifier).is_unsatisfiable()


@dataclass
class Asked:
    """What some of pip's arguments stand for. Paths to packages start at `folder`."""

    folder: Path
    named: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    """Those in files."""
    constraints: list[str] = field(default_factory=list)

    @classmethod
    def by(cls, texts: Iterable[str], folder: Path) -> "Asked":
        asked = cls(folder.absolute())
        for text in texts:
            asked._take(text.strip(), asked.named, folder, ())
        return asked

    @property
    def requirements(self) -> list[str]:
        """One that is named replaces a file's."""
        names = set(map(_name, self.named))
        return list(dict.fromkeys([*(text for text in self.listed if _name(text) not in names), *self.named]))

    def _take(self, text: str, into: list[str], beside: Path, above: tuple[Path, ...]) -> None:
        """As in pip, an included file lies `beside` the one that includes it."""
        place = f"{above[-1]}: " if above else ""
        try:
            into.append(parse_requirement(text))
            return
        except MeantForPip:
            option, value = _split(text)
        except ValueError as error:
            cause, _, next_step = str(error).partition(". ")
            raise BadInput(f"{place}{cause}.", f"{next_step}.") from None
        if option and not value and option in (*_FILE_OPTIONS, *_EDITABLE_OPTIONS):
            raise BadInput(f"{place}{option} needs a path.", "Write it like --with '-r requirements.txt'.")
        if option in _FILE_OPTIONS or (not option and value.endswith((".txt", ".in"))):
            is_limit = option in ("-c", "--constraint") or into is self.constraints
            self._read(beside / os.path.expanduser(value), self.constraints if is_limit else self.listed, above)
        elif option in ("", *_EDITABLE_OPTIONS):
            into += [_reference(value, self.folder, bool(option))] * (into is not self.constraints)
        elif option in _INDEX_VARIABLES and not _is_in_use(value):
            setting = f"{_INDEX_VARIABLES[option]}={shlex.quote(redact(value))}"
            cause = f"{place}--with takes no index, and {redact(text)} names one."
            raise BadInput(cause, f"Use --project, or set the index in the environment:  {setting}")
        elif not above:
            raise BadInput(f"{text!r} is not a requirement.", "Leave it out.")

    def _read(self, path: Path, into: list[str], above: tuple[Path, ...]) -> None:
        path = Path(os.path.normpath(path))
        if path in above or len(above) > _DEEPEST_INCLUDE:
            raise BadInput(f"{path} includes itself.", "Remove one of the includes.")
        lines = re.sub(r"(?m)(?:^|\s)#.*$", "", read_text(path, _LIMIT_MB).replace("\r", "")).replace("\\\n", " ")
        for line in lines.splitlines():
            if text := re.split(r"\s--(?:hash|config-settings|global-option)", line)[0].strip():
                self._take(text, into, path.parent, (*above, path))


def marks_of(requirement: str) -> frozenset[str]:
    """What is left to settle about a folder once it is built."""
    url = Requirement(requirement).url or ""
    return (
        frozenset(url.partition("#")[2].split("&")) & {EDITABLE, _UNNAMED} if url.startswith("file:") else frozenset()
    )


def advice_for(text: str, folder: Path) -> str:
    """What to write in a scenario in place of `-e .`, `-r FILE`, a path or an address."""
    try:
        meant = [_MARKS.sub("", each) for each in Asked.by([text], folder).requirements]
    except BadInput as unread:
        return f"{unread.cause} {unread.next_step}".strip()
    quoted = ", ".join("'{}'".format(each.replace("'", "''")) for each in meant)
    return f"Write in its place:  {quoted}" if meant else "Leave it out."


def _name(text: str) -> str:
    return canonicalize_name(Requirement(text).name)


def _split(text: str) -> tuple[str, str]:
    option = _OPTION.fullmatch(text)
    return (option[1], option[2].strip("\"' ")) if option else ("", text)


def _is_in_use(index: str) -> bool:
    """PyPI stands for the configured index, and PyTorch's is used where it is needed."""
    bare = re.sub(r"^\w+://(?:[^/]*@)?", "", index).rstrip("/")
    configured = " ".join(value for name, value in os.environ.items() if name.startswith(("UV_", "PIP_")))
    return bare.startswith(("pypi.org/", "pypi.python.org/", "download.pytorch.org/")) or bare in configured


def _reference(text: str, folder: Path, is_editable: bool) -> str:
    with suppress(ValueError):
        if Requirement(text).url:  # As in `-e NAME @ URL`.
            return parse_requirement(text)
    text, marker = (*re.split(r"\s*;\s+", text, maxsplit=1), "")[:2]
    place, extras = match.groups("") if (match := _EXTRAS.fullmatch(text)) else (text, "")
    place = unquote(re.sub(r"^file:(?://)?", "", place).partition("#egg=")[0]) if place.startswith("file:") else place
    if "://" in place or place.startswith("git@"):
        url = f"ssh://{place.replace(':', '/', 1)}" if place.startswith("git@") else place
        url = f"git+{url}" if re.match(r"(?:https|ssh)://.*\.git(?:[@#]|$)", url) else url
        name = egg[1] if (egg := re.search(r"[#&]egg=([\w.-]+)", url)) else _name_of_file(url)
    else:
        name, url = _local(Path(os.path.abspath(folder / os.path.expanduser(place))), is_editable)
    try:
        return parse_requirement(f"{name}{extras} @ {url}" + (marker and f" ; {marker}"))
    except ValueError:
        raise BadInput(f"{redact(text)} does not tell its package's name.", "Write it like 'NAME @ URL'.") from None


def _local(path: Path, is_editable: bool) -> tuple[str, str]:
    """Its name and its address. A name that is only guessed is marked, and the build then tells the real one."""
    if not os.path.exists(path):
        raise BadInput(f"There is nothing at {path}.", "Check the path.")
    if not path.is_dir():
        return _name_of_file(path.name), path.as_uri()
    if not any((path / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise BadInput(
            f"{path} is not a package: it has no pyproject.toml and no setup.py.",
            "--project runs such a project, with its requirements files.",
        )
    name = _declared_name(path)
    marks = "&".join([EDITABLE] * is_editable + [_UNNAMED] * (not name))
    return name or _guessed_name(path), path.as_uri() + (marks and f"#{marks}")


def _name_of_file(address: str) -> str:
    last = address.partition("#")[0].rstrip("/").rpartition("/")[2]
    named = re.match(r"([\w.-]{1,100}?)(?:-\d|\.git\b|@|$)", last)
    return named[1] if named else ""


def _declared_name(folder: Path) -> str:
    with suppress(BadInput, ValueError, KeyError, TypeError):
        declared = parse_toml(read_text(folder / "pyproject.toml", _LIMIT_MB))
        return str((declared.get("project") or declared["tool"]["poetry"])["name"])
    with suppress(BadInput, configparser.Error):
        options = configparser.ConfigParser(interpolation=None)
        options.read_string(read_text(folder / "setup.cfg", _LIMIT_MB))
        return options.get("metadata", "name")
    return ""


def _guessed_name(folder: Path) -> str:
    with suppress(BadInput):
        if named := re.search(r"""(?i)\bname\s*=\s*["']([\w.-]+)["']""", read_text(folder / "setup.py", _LIMIT_MB)):
            return named[1]
    return "-".join(re.findall(r"[A-Za-z\d]+", folder.name)) or "project"
