"""Translates Poetry's version constraints, such as `^1.2` and `~3.9 || 3.11.*`, into standard specifiers."""

import re

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro.envs.lockfiles.document import Place

_CLAUSE = re.compile(r"(\^|~=|~|===|==|=|!=|<=|>=|<|>)?\s?([\w.*!+-]+)")


def alternatives(constraint: str, place: Place) -> list[SpecifierSet]:
    """A version meets the constraint if it meets any one of these."""
    try:
        return [_specifiers(" ".join(part.split())) for part in re.split(r"\|\|?", constraint)]
    except ValueError:
        raise place.malformed(f"`{constraint}` is not a version constraint") from None


def allows(constraint: str, version: str, place: Place) -> bool:
    return any(specifiers.contains(version, prereleases=True) for specifiers in alternatives(constraint, place))


def _specifiers(text: str) -> SpecifierSet:
    if _CLAUSE.sub("", text).strip(" ,()"):
        raise ValueError(text)
    return SpecifierSet(",".join(_clause(operator, version) for operator, version in _CLAUSE.findall(text)))


def _clause(operator: str, text: str) -> str:
    text = re.sub(r"\.[xX]$", ".*", text)
    if text == "*":
        return ""
    if operator in ("", "=", "==", "!="):
        return f"{'!=' if operator == '!=' else '=='}{text}"
    text = text.removesuffix(".*")
    if operator not in ("^", "~"):
        return operator + text
    release = Version(text).release
    if operator == "~":
        moving = min(1, len(release) - 1)
    else:
        moving = next((position for position, number in enumerate(release[:3]) if number), len(release[:3]) - 1)
    return f">={text},<{'.'.join(map(str, (*release[:moving], release[moving] + 1)))}"
