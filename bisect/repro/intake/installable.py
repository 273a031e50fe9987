"""Maps a version as a report gives it to a release that the index has, and says how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from packaging.version import Version


@dataclass(frozen=True)
class Installable:
    version: str
    remark: str = ""


def parse_loosely(written: str) -> Version | None:
    try:
        return Version(re.sub(r"\.[x*]$", "", written, flags=re.I))
    except ValueError:
        return None


def installable(written: str, known: Sequence[Version], below: bool = False) -> Installable | None:
    """`known` are the index's releases in order, or none if it could not be asked. `below` means "before this one"."""
    version = parse_loosely(written)
    if version is None:
        return None
    base, public = Version(version.base_version), Version(version.public)
    finals = [release for release in known if not release.is_prerelease]
    if below:
        earlier = [release for release in finals if release < base]
        return Installable(str(earlier[-1]), f"It is the last release before {written}.") if earlier else None
    if exact := next((release for release in known if Version(release.public) == public), None):
        return Installable(exact.public, _dropped_label(written, version))
    if not finals:
        remark = f"{written} is not a release." if version.is_prerelease else _dropped_label(written, version)
        return Installable(str(base if version.is_prerelease else public), f"{remark} The index was not asked.".strip())
    return _nearest(written, version, finals)


def _nearest(written: str, version: Version, finals: Sequence[Version]) -> Installable | None:
    base = Version(version.base_version)
    later = next((release for release in finals if release >= base), None)
    if version.is_prerelease and later:
        return Installable(later.public, f"{written} is a development build. {later} is the first release after it.")
    if version.is_prerelease:
        return Installable(finals[-1].public, f"{written} is a development build, newer than any release.")
    if later and later.release[: len(base.release)] == base.release:
        return Installable(later.public, f"{later} is the first release of {written}.")
    same_major = [release for release in finals if release.major == base.major]
    if not same_major:
        return None
    nearest = next((release for release in reversed(same_major) if release < base), same_major[0])
    return Installable(nearest.public, f"The index has no {written}. {nearest} is the nearest release.")


def _dropped_label(written: str, version: Version) -> str:
    if not version.local:
        return ""
    return f"{written} is a build from outside the index, so the index's own {version.public} stands for it."
