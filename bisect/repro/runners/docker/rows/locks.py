"""A row's lock file: a requirements file with hashes, whose comments hold what that format has no place for."""

import re
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs.lock import Lock, Pin, Target
from repro.envs.resolver import exact_version
from repro.errors import BadInput

_FACTS = {
    "python": r"3\.\d{1,3}\.\d{1,3}",
    "platform": r"\w{1,20}-manylinux_2_\d{1,3}",
    "base": r"\w[\w.:/@-]{0,500}",
}
_HASH = re.compile(r"sha256:[0-9a-f]{64}")
_LONGEST_REQUIREMENT = 2000


@dataclass(frozen=True)
class RowLock:
    lock: Lock
    declared: tuple[str, ...]
    """The row's packages when it was locked."""

    def text(self) -> str:
        lock = self.lock
        lines = ["# Written by `repro images lock`."]
        lines += [f"# python: {lock.target.python}", f"# platform: {lock.target.platform}", f"# base: {lock.base}"]
        lines += [f"# declared: {requirement}" for requirement in self.declared]
        for pin in lock.pins:
            lines += [f"# index: {pin.index}"] if pin.index else []
            lines += [f"# needs: {' '.join(pin.needs)}"] if pin.needs else []
            lines.append(Lock(lock.target, (pin,)).requirements_text().rstrip())
        return "\n".join(lines) + "\n"


def parse_row_lock(text: str, name: str) -> RowLock:
    notes: dict[str, str] = {}
    declared, pins, parts = [], [], []
    for number, line in enumerate([*map(str.strip, text.split("\n")), ""], 1):
        if line.startswith("#"):
            key, _, value = (part.strip() for part in line[1:].partition(":"))
            declared += [value] if key == "declared" else []
            notes[key] = value
            continue
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if entry := " ".join(parts).strip():
                pins.append(_pin(entry, notes.pop("index", None), notes.pop("needs", ""), f"{name}:{number}"))
            parts = []
    for key, form in _FACTS.items():
        if not re.fullmatch(form, notes.get(key, ""), re.A):
            raise _damaged(name, f"it has no valid `# {key}:` line")
    return RowLock(Lock.of(Target(notes["python"], notes["platform"]), pins, notes["base"]), tuple(declared))


def _pin(entry: str, index: str | None, needs: str, where: str) -> Pin:
    text, *hashes = (part.strip() for part in entry.split("--hash="))
    try:
        requirement = Requirement(text[:_LONGEST_REQUIREMENT])
    except (InvalidRequirement, RecursionError):
        raise _damaged(where, f"{text[:80]!r} is not a requirement") from None
    version = exact_version(requirement)
    if not version and not requirement.url:
        raise _damaged(where, f"{requirement.name} has no exact version")
    if not all(map(_HASH.fullmatch, hashes)) or not re.fullmatch(r"[\w/]{0,40}", index or ""):
        raise _damaged(where, f"a hash or the index of {requirement.name} is damaged")
    name = canonicalize_name(requirement.name)
    return Pin(name, version or "0", tuple(hashes), index or None, requirement.url, needs=tuple(needs.split()))


def _damaged(where: str, problem: str) -> BadInput:
    return BadInput(f"{where}: {problem}.", "Restore the file, or write it anew with `repro images lock --upgrade`.")
