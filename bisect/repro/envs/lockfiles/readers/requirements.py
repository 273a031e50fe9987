"""Reads pip's requirements and constraints files."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import parse_qs, unquote

from repro.envs.lockfiles.document import Document, Place
from repro.envs.lockfiles.readers import pyproject
from repro.envs.lockfiles.state import Reading, parse_requirement, without_credentials

_COMMENT = re.compile(r"(?:^|\s)#")
_INVISIBLE = re.compile(r"\x1b\[[\d;]{0,20}m|\u200b")
_VARIABLE = re.compile(r"\$\{([A-Z0-9_]+)\}")
_OPTION = re.compile(r"(--[a-z-]+|-[a-zA-Z])(?:\s*=\s*|\s*)(.*)", re.S)
_URL = re.compile(r"[a-zA-Z][\w+.-]*://|file:")
_NAMED_PATH = re.compile(r"[\w.-]+\s*(\[[^\]]*\])?\s*@\s*(file:.*|[./].*|\$\{PROJECT_ROOT\}.*)")
_ARCHIVES = (".whl", ".tar.gz", ".tgz", ".zip", ".tar.bz2", ".tar.xz")
_SHORT = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url", "-f": "--find-links"}
# They say how to install, not what.
_IGNORED = {
    *("--no-index", "--no-binary", "--only-binary", "--prefer-binary", "--require-hashes", "--pre"),
    *("--trusted-host", "--use-feature", "--no-require-hashes", "--all-releases", "--only-final"),
}
_IGNORED_AFTER_REQUIREMENT = ("--config-settings", "-C", "--global-option", "--install-option")
_DEEPEST = 40
_MOST_ENTRIES = 20_000


def read(document: Document, reading: Reading, directory: Path, constraints: bool = False) -> None:
    """`directory` is where pip would be run, and so where paths to packages start."""
    _Reader(reading, directory).read(document, constraints, ())


def with_included(document: Document) -> list[Document]:
    """This file, and those that it includes, however indirectly."""
    found = {document.path: document}
    waiting = [document]
    while waiting:
        current = waiting.pop()
        for _, text in lines(current):
            option = _OPTION.fullmatch(text)
            if option and _SHORT.get(option[1], option[1]) in ("--requirement", "--constraint"):
                path = _included_path(current, option[2])
                if path not in found and (included := current.tree.open(path)):
                    waiting.append(found.setdefault(path, included))
    return list(found.values())


def _included_path(document: Document, value: str) -> Path:
    return Path(os.path.normpath(document.path.parent / _expanded(value).strip("\"'").replace("\\", "/")))


def _expanded(text: str) -> str:
    return _VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), text)


def lines(document: Document) -> Iterator[tuple[Place, str]]:
    """Each logical line at the place where it starts, with continuations joined and the comment removed."""
    parts: list[str] = []
    start = 1
    for number, line in enumerate([*_INVISIBLE.sub("", document.text).replace("\xa0", " ").split("\n"), ""], 1):
        start = start if parts else number
        is_comment = line.lstrip().startswith("#")
        if not is_comment and line.rstrip().endswith("\\"):
            parts.append(line.rstrip()[:-1])
            continue
        text = _COMMENT.split("".join([*parts, "" if is_comment else line]), maxsplit=1)[0].strip()
        parts = []
        if text:
            yield document.line(start), text


class _Reader:
    def __init__(self, reading: Reading, directory: Path) -> None:
        self.reading = reading
        self.directory = directory
        self.done: set[tuple[Path, bool]] = set()

    def read(self, document: Document, constraints: bool, above: tuple[Path, ...]) -> None:
        for count, (place, text) in enumerate(lines(document)):
            if count == _MOST_ENTRIES:
                raise place.malformed(
                    f"the file has over {_MOST_ENTRIES:,} entries", "Check that it is the right file."
                )
            if not text.startswith("-"):
                self._requirement(text, place, constraints)
                continue
            match = _OPTION.fullmatch(text)
            option, value = (_SHORT.get(match[1], match[1]), match[2]) if match else (text, "")
            if option in _IGNORED:
                continue
            if option not in (*_SHORT.values(), "--extra-index-url"):
                raise place.malformed(f"`{text}` is not an option of requirements files")
            if not value:
                raise place.malformed(f"{option} needs a value")
            if option in ("--requirement", "--constraint"):
                self._include(value, place, option == "--constraint", (*above, document.path))
            elif option == "--editable":
                self._requirement(value, place, constraints, editable=True)
            elif option == "--find-links":
                self.reading.links.append(without_credentials(value.strip("\"'")))
            else:
                self.reading.index(value.split()[0].strip("\"'"))

    def _include(self, value: str, place: Place, constraints: bool, above: tuple[Path, ...]) -> None:
        if _URL.match(value):
            raise place.malformed(
                f"`{value}` is a URL, whose content at the old state is unknown",
                "Save the file in the project and include that, or name saved copies with --before and --after.",
            )
        path = _included_path(place.document, value)
        if path in above or len(above) > _DEEPEST:
            raise place.malformed(f"`{value}` includes itself", "Remove one of the includes.")
        if (path, constraints) not in self.done:
            self.done.add((path, constraints))
            included = place.document.tree.open(path)
            if included is None:
                raise place.malformed(f"the included file `{value}` is missing", "Check its path.")
            self.read(included, constraints, above)

    def _requirement(self, line: str, place: Place, constraints: bool, editable: bool = False) -> None:
        text, *options = re.split(r"\s(?=--|-C)", line, maxsplit=1)
        hashes = _hashes(options[0], place) if options else []
        # Variables in a URL stay as they are, since they hold credentials. The installer expands them.
        text = (text if "://" in text else _expanded(text)).strip()
        location, *marker = re.split(r"; " if "://" in text else ";", text, maxsplit=1)
        location = location.strip().strip("\"'")
        if named := _NAMED_PATH.fullmatch(location):
            location = named[2] + (named[1] or "")
        if _URL.match(location) or _is_path(location, editable):
            if not constraints and self.reading.holds(marker[0].strip() if marker else None, place):
                self._location(location, place)
            return
        requirement = parse_requirement(text, place)
        if not self.reading.holds(requirement.marker, place):
            return
        if constraints:
            self.reading.constrain(requirement, place)
        else:
            self.reading.require(requirement, place, hashes)

    def _location(self, location: str, place: Place) -> None:
        address, _, fragment = location.partition("#")
        if _URL.match(address) and not address.startswith("file:"):
            keys = {key: values[0] for key, values in parse_qs(fragment).items()}
            file_name = unquote(address.rpartition("/")[2])
            name = keys.pop("egg", file_name.partition("-")[0] if file_name.endswith(".whl") else None)
            url = f"{address}#{'&'.join(f'{key}={value}' for key, value in keys.items())}".rstrip("#")
            if name:
                self.reading.require(parse_requirement(f"{re.split('[=<>]', name)[0]} @ {url}", place), place)
            else:
                self.reading.requirements.append(without_credentials(url))
            return
        path, _, extras = address.rstrip("]").partition("[")
        if path.startswith("file:"):
            path = unquote(path.removeprefix("file:").removeprefix("//"))
        path = re.sub(r"^/?\$\{PROJECT_ROOT\}", ".", path).replace("\\", "/").strip() or "."
        wanted = [extra.strip() for extra in extras.split(",") if extra.strip()]
        pyproject.read_local(place.document.tree, self.directory, path, wanted, self.reading)


def _is_path(text: str, editable: bool) -> bool:
    if "@" in text:
        return text.startswith((".", "/"))
    return editable or text.startswith(".") or text.endswith(_ARCHIVES) or bool(re.fullmatch(r"[\w.-]*/\S*", text))


def _hashes(options: str, place: Place) -> list[str]:
    try:
        # shlex is slow, and a line may hold hundreds of hashes.
        words = shlex.split(options) if re.search(r"[\"']", options) else options.split()
    except ValueError:
        raise place.malformed("a quote is not closed") from None
    hashes = []
    left = iter(words)
    for word in left:
        option, _, value = word.partition("=")
        value = value or next(left, "")
        if option == "--hash":
            if not re.fullmatch(r"sha256:[0-9a-fA-F]{64}|sha384:[0-9a-fA-F]{96}|sha512:[0-9a-fA-F]{128}", value):
                raise place.malformed(f"`{value}` is not a hash")
            hashes.append(value)
        elif not option.startswith(_IGNORED_AFTER_REQUIREMENT):
            raise place.malformed(f"`{option}` is not an option of a requirement")
    return hashes
