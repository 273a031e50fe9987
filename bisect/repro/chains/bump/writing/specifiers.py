"""Changes the versions of a requirement as they are written, such as `>=1.2, <2` or Poetry's `^1.2`, in their style."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.readers.poetry_versions import alternatives

_OPERATOR = r"===|==|~=|!=|<=|>=|<|>"
_VERSION = r"\d[\w.*!+-]*"
_CLAUSE = re.compile(rf"(?P<operator>{_OPERATOR}|\^|~|=|)(?P<gap>[ \t]*)(?P<version>{_VERSION})")


def meaning_of(versions: str, document: Document) -> SpecifierSet:
    return alternatives(versions, document.line(1))[0]


def admitting(versions: str, version: str, ceiling: str | None, document: Document) -> str:
    """With each pin or cap that shuts the version out moved up, in its own style, at most to `ceiling`."""

    def moved(clause: re.Match[str]) -> str:
        operator, old = clause["operator"], clause["version"]
        if operator in (">", ">=", "!=") or meaning_of(clause[0], document).contains(version, prereleases=True):
            return clause[0]
        parts = old.removesuffix(".*").split(".")
        if operator == "<":
            significant = len(re.sub(r"(\.0)+$", "", old).split("."))
            *same, last = _cut(version, significant)
            new = ceiling or ".".join(map(str, (*same, last + 1, *[0] * (len(parts) - significant))))
        elif operator in ("~=", "^", "~") or old.endswith(".*"):
            new = ".".join(map(str, _cut(version, len(parts)))) + ".*" * old.endswith(".*")
        else:
            new = version if "+" in version else version + "".join(old.partition("+")[1:])
        return f"{operator}{clause['gap']}{new}"

    return _CLAUSE.sub(moved, versions)


def below(versions: str, ceiling: str, document: Document) -> str:
    """With a cap, if it would let the first bad release in."""
    if not meaning_of(versions, document).contains(ceiling, prereleases=True):
        return versions
    if cap := next((each for each in _CLAUSE.finditer(versions) if each["operator"].startswith("<")), None):
        return f"{versions[: cap.start()]}<{cap['gap']}{ceiling}{versions[cap.end() :]}"
    return _joined(versions, f"<{ceiling}")


def from_(versions: str, floor: str) -> str:
    """With this floor. No cap moves, and none is added."""
    for clause in _CLAUSE.finditer(versions):
        operator, count = clause["operator"], len(clause["version"].split("."))
        short = ".".join(map(str, _cut(floor, count)))
        new = short if operator in ("~=", "^", "~") and Version(short) == Version(floor) else None
        new = new or (floor if operator in (">", ">=") or (operator in ("^", "~") and count > 1) else None)
        if new:
            operator = ">=" if operator == ">" else operator
            return f"{versions[: clause.start()]}{operator}{clause['gap']}{new}{versions[clause.end() :]}"
    return _joined(f">={floor}", versions)


def _joined(*parts: str) -> str:
    return ",".join(part for part in parts if part.strip() not in ("", "*"))


def _cut(version: str, count: int) -> tuple[int, ...]:
    return (*Version(version).release, *[0] * count)[:count]
