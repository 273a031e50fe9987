"""Says what is wrong with a list of requirements: two that conflict, or one that is written for pip's command line."""

import configparser
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.errors import BadInput
from repro.scenario.text import parse_toml, read_text
from repro.scenario.values import MeantForPip, parse_requirement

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
_DEEPEST_INCLUDE = 5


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


def advice_for(text: str, folder: Path, as_flags: bool) -> str:
    """What to write in place of `-e .`, `-r FILE`, a path or an address. Paths start at `folder`."""
    option, value = _split(text)
    if option in _INDEX_VARIABLES:
        return f"Set the index in the environment instead:  {_INDEX_VARIABLES[option]}={shlex.quote(value)}"
    try:
        meant = list(dict.fromkeys(_meant_by(text, folder, folder, 0)))
    except BadInput as unread:
        return unread.cause.removesuffix(".") + "."
    if not meant:
        return "Leave it out."
    naming = " Put the package's name in place of NAME." * any(each.startswith("NAME") for each in meant)
    if as_flags:
        return f"{naming} Write:  {shlex.join(word for each in meant for word in ('--with', each))}".lstrip()
    quoted = ", ".join("'{}'".format(each.replace("'", "''")) for each in meant)
    return f"{naming} Write in its place:  {quoted}".lstrip()


def _split(text: str) -> tuple[str, str]:
    option = _OPTION.fullmatch(text)
    return (option[1], option[2].strip("\"' ")) if option else ("", text)


def _meant_by(text: str, folder: Path, beside: Path, depth: int) -> Iterator[str]:
    """As in pip, an included file lies `beside` the one that includes it, and other paths start at `folder`."""
    option, value = _split(text)
    if option in _FILE_OPTIONS or (not option and value.endswith((".txt", ".in"))):
        if depth < _DEEPEST_INCLUDE:
            yield from _listed_in(beside / os.path.expanduser(value), folder, depth)
    elif option in ("", "-e", "--editable"):
        yield _reference(value, folder)


def _listed_in(path: Path, folder: Path, depth: int) -> Iterator[str]:
    for line in read_text(path, _LIMIT_MB).replace("\\\n", " ").splitlines():
        if text := re.split(r"(?:^|\s)#|\s--hash", line)[0].strip():
            try:
                yield parse_requirement(text)
            except MeantForPip:
                yield from _meant_by(text, folder, path.parent, depth + 1)
            except ValueError as error:
                raise BadInput(f"{path}: {error}") from None


def _reference(text: str, folder: Path) -> str:
    place, extras = match.groups("") if (match := _EXTRAS.fullmatch(text)) else (text, "")
    if "://" in place or place.startswith("git@"):
        url = f"ssh://{place.replace(':', '/', 1)}" if place.startswith("git@") else place
        url = f"git+{url}" if re.match(r"(?:https|ssh)://.*\.git(?:[@#]|$)", url) else url
        egg = re.search(r"[#&]egg=([\w.-]+)", url)
        return f"{egg[1] if egg else _name_of_file(url)}{extras} @ {url}"
    path = Path(os.path.abspath(folder / os.path.expanduser(place)))
    if not os.path.exists(path):
        raise BadInput(f"There is nothing at {path}.")
    return f"{_name_of_project(path) if path.is_dir() else _name_of_file(path.name)}{extras} @ {path.as_uri()}"


def _name_of_file(address: str) -> str:
    last = address.partition("#")[0].rstrip("/").rpartition("/")[2]
    named = re.match(r"([\w.-]{1,100}?)(?:-\d|\.git\b|@|$)", last)
    return named[1] if named else "NAME"


def _name_of_project(folder: Path) -> str:
    with suppress(BadInput, ValueError, KeyError, TypeError):
        declared = parse_toml(read_text(folder / "pyproject.toml", _LIMIT_MB))
        return str((declared.get("project") or declared["tool"]["poetry"])["name"])
    with suppress(BadInput, configparser.Error):
        options = configparser.ConfigParser(interpolation=None)
        options.read_string(read_text(folder / "setup.cfg", _LIMIT_MB))
        return options.get("metadata", "name")
    with suppress(BadInput):
        if named := re.search(r"""(?i)\bname\s*=\s*["']([\w.-]+)["']""", read_text(folder / "setup.py", _LIMIT_MB)):
            return named[1]
    return "NAME"
