"""Puts new releases, with their hashes, into the kinds of lock that no tool can be told to move one by one."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import tomlkit
from packaging.markers import InvalidMarker, Marker
from packaging.utils import canonicalize_name

from repro.chains.bump.writing.restoring import Line, requirement_lines, split_lines
from repro.envs import index
from repro.envs.indexes.logins import without_login
from repro.envs.lock import Lock, Move, Pin, Target
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.readers.requirements import with_included
from repro.envs.metadata import marker_values
from repro.errors import Untestable

_HASHES = re.compile(r"(\s*\\?\s*)--hash[= ]\S+(?:\s*\\?\s*--hash[= ]\S+)*")


def each_line(document: Document, name: str, target: Target, edit: Callable[[str], str]) -> str:
    """A list with the package's lines edited. A line for another Python or platform was not tested, and stays."""
    lines = split_lines(document.text)
    for line in reversed(_applying(document, target)):
        if line.name == name:
            lines[line.start : line.end] = [edit("".join(lines[line.start : line.end]))]
    return _joined(lines, document)


def with_hashes_of(pin: Pin, text: str) -> str:
    if (found := _HASHES.search(text)) is None:
        return text
    return text[: found.start()] + "".join(f"{found[1]}--hash={each}" for each in _hashes(pin)) + text[found.end() :]


def is_compiled(document: Document) -> bool:
    """Whether it is meant to hold all that its packages require."""
    return "# via" in document.text or "--hash" in document.text


def lacked_by(document: Document, present: Lock, safe: Lock) -> list[Move]:
    """What the new releases of a list bring, and so far only another list has. Each must install by itself."""
    own = [line.name for line in _applying(document, safe.target)]
    had = {line.name for each in with_included(document) for line in _applying(each, safe.target)}
    had |= {pin.name for pin in present.needed_by(own).pins}
    new = (pin for pin in safe.needed_by(own).pins if pin.name not in had and not (pin.url or pin.tree))
    return [Move(pin.name, None, pin) for pin in new if present.get(pin.name)]


def in_compiled_list(document: Document, moves: Sequence[Move], safe: Lock) -> str:
    """With the packages that its new releases bring, and without those that they no longer need."""
    lines, present = split_lines(document.text), _applying(document, safe.target)
    gone, brought = {move.name for move in moves if not move.after}, safe.needed_by(line.name for line in present)
    for line in (each for each in present if each.name in gone):
        lines[line.start : line.commented] = [""] * (line.commented - line.start)
    ends = {line.name: line.commented - 1 for line in present}
    for pin in (move.after for move in moves if move.after and not move.before and brought.get(move.name)):
        hashes = "".join(f" \\\n    --hash={each}" for each in _hashes(pin)) if "--hash" in document.text else ""
        parents = ", ".join(each.name for each in brought.pins if pin.name in each.needs)
        text = f"{pin.name}=={pin.release}{hashes}\n" + f"    # via {parents}\n" * ("# via" in document.text)
        after = max((at for name, at in ends.items() if name < pin.name), default=max(ends.values()))
        lines[after] += text
    return _joined(lines, document)


def in_pipfile_lock(document: Document, moves: Sequence[Move], safe: Lock) -> str:
    lock = {key: dict(table) for key, table in document.json.items()}
    moved = {move.name: move for move in moves}
    for key, table in lock.items():
        names = {canonicalize_name(name): name for name in table if key != "_meta"}
        brought = {pin.name for pin in safe.needed_by(names).pins}
        for move in (moved[name] for name in sorted(moved.keys() & {*names, *brought})):
            entry = table.pop(names.get(canonicalize_name(move.name), move.name), {})
            if pin := move.after:
                table[pin.name] = dict(
                    sorted((entry | {"hashes": _hashes(pin), "version": f"=={pin.release}"}).items())
                )
        lock[key] = dict(sorted(table.items())) if names else table
    return json.dumps(lock, indent=4) + "\n"


def in_pylock(document: Document, moves: Sequence[Move]) -> str:
    lock = tomlkit.parse(document.text)
    entries: Any = lock["packages"]
    hosts = set(re.findall(r'url = "\w+://([^/"]+)', document.text))
    for move in moves:
        own = [at for at, entry in enumerate(entries) if entry["name"] == move.name]
        if len(own) > 1:
            raise Untestable(f"{document.name} has several entries of {move.name}, so export it again")
        kept = {key: entries[at][key] for at in own for key in ("marker", "index") if key in entries[at]}
        for at in own:
            del entries[at]
        if move.after:
            entry = {"name": move.name, "version": move.after.release, **kept, **_files(move.after, hosts)}
            entries.insert(sum(each["name"] < move.name for each in entries), tomlkit.item(entry))
    return tomlkit.dumps(lock)


def _files(pin: Pin, hosts: set[str]) -> dict[str, object]:
    release = index.release_of(index.releases(pin.name), index.parse_version(pin.release))
    wheels, found = tomlkit.array().multiline(True), dict[str, object]()
    for file in (each for each in (release.files if release else ()) if each.sha256):
        url, entry, hashes = without_login(file.url).partition("#")[0], tomlkit.inline_table(), tomlkit.inline_table()
        if (host := urlsplit(url).netloc) not in hosts:
            raise Untestable(f"the lock would name another index, {host}")
        hashes["sha256"] = file.sha256
        entry.update({"url": url, "hashes": hashes})
        if file.name.endswith(".whl"):
            wheels.append(entry)
        else:
            found["sdist"] = entry
    return found | ({"wheels": wheels} if wheels else {})


def _hashes(pin: Pin) -> list[str]:
    if not pin.hashes or pin.index:
        raise Untestable(f"the hashes of {pin.name} {pin.release} are not known")
    return sorted(pin.hashes)


def _applying(document: Document, target: Target) -> list[Line]:
    lines = split_lines(document.text)

    def applies(line: Line) -> bool:
        marker = (
            re.split(r"\s#|--hash", "".join(lines[line.start : line.end]))[0].replace("\\\n", " ").partition(";")[2]
        )
        with suppress(InvalidMarker):
            return Marker(marker.strip()).evaluate(marker_values(target))
        return True

    return list(filter(applies, requirement_lines(document)))


def _joined(lines: list[str], document: Document) -> str:
    return "".join(lines) if document.text.endswith("\n") else "".join(lines).removesuffix("\n")
