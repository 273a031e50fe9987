"""Gives packages back what the old dependency files said of them. Every other line stays as it is."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from packaging.utils import canonicalize_name

from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.readers import requirements

_NAMES = (
    re.compile(r"#egg=([\w.-]+)"),
    re.compile(r"^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*(?:[<>=!~@(;]|--|$)(?<!\.whl)(?<!\.tar\.gz)"),
    re.compile(r"([\w.]+(?:-[A-Za-z][\w.]*)*)-\d[^/]*\.(?:whl|tar\.gz|zip)\b"),
)
_ENTRY = re.compile(r"^\[\[packages?\]\]\n.*?(?=^\[\[packages?\]\]|^\[(?!\[?packages?\.)[a-z\[]|\Z)", re.M | re.S)
_PLAIN_PIN = re.compile(r"([^#;=\n]+==\s*)([\w.!+-]+)([^\\\n,*#]*(?:#.*)?\n)")
_TABLE = re.compile(r"^\[.+\]", re.M)
_KEY = re.compile(r"(?:^|(?<=[(,] )|(?<=\()|(?<=    ))([\w-]+) ?=(?: |$|(?=[\[({\"']))", re.M)
_OF_REQUIREMENTS = re.compile(r"depend|requir|constraint|^\[(?:dev-)?packages\]")
_NOT_REQUIREMENTS = ("name", "keywords", "packages", "py_modules")
_LIMIT_PLACES = (
    (re.compile(r"^\[project\]\n(?:(?!\[).*\n)*?dependencies *= *\[", re.M), '"{name}<={version}",'),
    (re.compile(r"^\[tool\.poetry\.dependencies\](?=\n)", re.M), '{name} = "<={version}"'),
    (re.compile(r"\binstall_requires *= *\["), '"{name}<={version}",'),
    (re.compile(r"^install_requires *=(?=\n)", re.M), "{name}<={version}"),
)


@dataclass(frozen=True)
class Line:
    """A requirement's lines in a list: from `start` to `end`, and then pip-compile's comments up to `commented`."""

    name: str
    start: int
    end: int
    commented: int


def in_list(new: Document, twin: Document | None, others: Sequence[Document], held: Mapping[str, str | None]) -> str:
    """A requirements file. `twin` is its old self, and `held` has each package's old requirement, if it had one."""
    lines, kept, at = split_lines(new.text), list[str](), 0
    present = [line for line in requirement_lines(new) if line.name in held]
    for line in present:
        is_first = line == next(each for each in present if each.name == line.name)
        was = next(filter(None, (_text_of(old, line.name) for old in (twin, *others) if old)), None)
        text = was or (held[line.name] and f"{held[line.name]}\n")
        if text and sum(each.name == line.name for each in present) == 1:
            text = _old_pin_in("".join(lines[line.start : line.end]), text)
        kept += [*lines[at : line.start], *([text] if text and is_first else [])]
        at = line.end if text and is_first else line.commented
    dropped = (name for name in sorted(held.keys() - {line.name for line in present}) if twin)
    text = "".join([*kept, *lines[at:]]) + "".join(_text_of(twin, name) for name in dropped if twin)
    return text if new.text.endswith("\n") else text.removesuffix("\n")


def _old_pin_in(new: str, old: str) -> str:
    """Where both are one line with a plain pin, only the version goes back: a new marker or comment stays."""
    now, was = _PLAIN_PIN.fullmatch(new), _PLAIN_PIN.fullmatch(old)
    return f"{now[1]}{was[2]}{now[3]}" if now and was and "--hash" not in new + old else old


def in_project(new: str, old: str, names: Collection[str]) -> str:
    """pyproject.toml, setup.py, setup.cfg or a Pipfile. A package's mentions in one list are paired in their order."""
    for name in names:
        was, now = mentions_of(old, name), mentions_of(new, name)
        lists = (place for place in now if len(now[place]) == len(was[place]))
        pairs = [pair for place in lists for pair in zip(was[place], now[place], strict=True)]
        for before, after in sorted(pairs, key=lambda pair: -pair[1].start()):
            new = new[: after.start()] + before[0] + new[after.end() :]
    return new


def mentions_of(text: str, name: str) -> dict[str, list[re.Match[str]]]:
    """Where the package is required, by the table and the key of each list. A script or a keyword is no requirement."""
    spelled = "[-_.]+".join(map(re.escape, name.split("-")))
    quoted = rf"""(?P<quote>["']){spelled}\s*(?:\[[^\]]*\])?\s*(?:[<>=!~@(;](?:(?!(?P=quote)).)*)?(?P=quote)"""
    line = rf"""(?:^[ \t]*|(?<=_requires = ))["']?{spelled}["']?(?:\[[^\]]*\])?[ \t]*(?:[<>=!~;].*)?$"""
    found: dict[str, list[re.Match[str]]] = defaultdict(list)
    for mention in re.finditer(f"{line}|{quoted}", text, re.I | re.M):
        above = text[: mention.start()]
        table, key = ("", *_TABLE.findall(above))[-1], ("", *_KEY.findall(above))[-1]
        place = table if above.endswith("\n") and not mention[0][0].isspace() else f"{table} {key}"
        if _OF_REQUIREMENTS.search(place) if table else key not in _NOT_REQUIREMENTS:
            found[place].append(mention)
    return found


def limited(text: str, name: str, version: str) -> str | None:
    """A project's own file with one more requirement, or None if it has no list of them."""
    for place, entry in _LIMIT_PLACES:
        if found := place.search(text):
            gap = re.compile(r"\n[ \t]*").match(text, found.end())
            added = entry.format(name=name, version=version)
            return f"{text[: found.end()]}{gap[0] + added if gap else added + ' '}{text[found.end() :]}"
    return None


def in_lock(new: str, old: str, names: Collection[str]) -> str:
    """A lock in TOML, with the old one's entries for these packages."""
    entries = list(_ENTRY.finditer(new))
    if not entries:
        return new
    kept = [entry[0] for entry in entries if _name_of(entry[0]) not in names]
    for entry in (found[0] for found in _ENTRY.finditer(old) if _name_of(found[0]) in names):
        kept.insert(sum(_name_of(each) <= _name_of(entry) for each in kept), entry)
    rest = new[entries[-1].end() :]
    return new[: entries[0].start()] + "\n".join(each.rstrip("\n") + "\n" for each in kept) + (rest and f"\n{rest}")


def in_pipfile_lock(new: Document, old: Document, names: Collection[str], is_old_pipfile: bool) -> str:
    lock = {key: dict(table) for key, table in new.json.items()}
    for key, table in lock.items():
        if key != "_meta":
            kept = {name: entry for name, entry in table.items() if canonicalize_name(name) not in names}
            was = {name: entry for name, entry in old.json.get(key, {}).items() if canonicalize_name(name) in names}
            lock[key] = dict(sorted((kept | was).items()))
    return json.dumps(lock | ({"_meta": old.json["_meta"]} if is_old_pipfile else {}), indent=4) + "\n"


def saved_like(original: bytes, was: str, text: str) -> bytes:
    """`text` in the bytes of the file that read as `was`: its encoding, its line ends, and each line that it keeps."""
    wide = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
    codec = next((each for each in wide if _plain(original.decode(each, "replace")) == was), "utf-8")
    errors = "surrogateescape" if codec == "utf-8" else "surrogatepass"
    decoded = original.decode(codec, errors)
    mark = "\ufeff" * decoded.startswith("\ufeff")
    raw = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", decoded.removeprefix(mark))
    ending = found[0] if (found := re.search(r"\r\n|\r|\n", decoded)) else "\n"
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", each) for each in (was, text))
    parts = [mark]
    for change, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
        parts += raw[start:end] if change == "equal" else (line.replace("\n", ending) for line in after[first:last])
    return "".join(parts).encode(codec, errors)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def split_lines(text: str) -> list[str]:
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")]


def requirement_lines(document: Document) -> Iterator[Line]:
    lines = split_lines(document.text)
    for place, text in requirements.lines(document):
        if named := next(filter(None, (pattern.search(text) for pattern in _NAMES)), None):
            start = end = (place.number or 1) - 1
            while lines[end].rstrip().endswith("\\") and end + 1 < len(lines):
                end += 1
            commented = end + 1
            while commented < len(lines) and re.match(r"[ \t]+#", lines[commented]):
                commented += 1
            yield Line(canonicalize_name(named[1]), start, end + 1, commented)


def _text_of(document: Document, name: str) -> str:
    lines = split_lines(document.text)
    return "".join(
        text for line in requirement_lines(document) if line.name == name for text in lines[line.start : line.end]
    )


def _name_of(entry: str) -> str:
    named = re.search(r'^name = "([^"]+)"', entry, re.M)
    return canonicalize_name(named[1]) if named else ""
