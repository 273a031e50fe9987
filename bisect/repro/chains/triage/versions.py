"""Which releases of a suspect to try, in which order, and on which Python."""

import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from repro.chains.triage.drafts import Draft
from repro.envs import index, interpreters
from repro.envs.lock import Target
from repro.envs.releases import MINORS, Release
from repro.envs.resolver import pinned_release
from repro.envs.tools import widely_supported
from repro.intake.pastes.paste import Paste
from repro.intake.pastes.suspects import Suspect

_OWN = f"{sys.version_info.major}.{sys.version_info.minor}"
_OLDEST_BY_CHOICE = "3.8"
_LONGEST_STEP = 64
_LARGEST_TO_TRY_ON_SPEC = 150 << 20


def first_to_try(suspect: Suspect, paste: Paste) -> Release:
    return suspect.own or (suspect.mentioned[-1] if suspect.mentioned else newest_by(suspect.name, paste.date))


def newest_by(name: str, date: datetime | None) -> Release:
    known = regular(name)
    return next((each for each in reversed(known) if not date or not each.date or each.date <= date), known[0])


def regular(name: str) -> list[Release]:
    known = index.releases(name)
    return [each for each in index.regular(known) if not each.version.local] or list(known)


def others_mentioned(suspect: Suspect, start: Release) -> list[Release]:
    """The older ones, nearest first, and then the newer."""
    older = [each for each in reversed(suspect.mentioned) if each.version < start.version]
    return older + [each for each in suspect.mentioned if each.version > start.version]


def just_before(suspect: Suspect) -> list[Release]:
    """What "since 1.5" and "before 1.5" speak of: the release before the oldest mention, and the series before that."""
    oldest = suspect.mentioned[0].version if suspect.mentioned else None
    older = [each for each in regular(suspect.name) if oldest and each.version < oldest]
    series = [each for each in older if oldest and each.version.release[:2] != oldest.release[:2]]
    return _distinct([*older[-1:], *series[-1:]])


def further_away(suspect: Suspect, start: Release, paste: Paste, python: str) -> tuple[list[Release], list[Release]]:
    """The older releases and the newer, in doubling steps. The newest as of the report leads the newer."""
    target = _target(python)
    cheap = [each for each in regular(suspect.name) if _is_cheap(each, target)]
    first, last = (suspect.mentioned or (start,))[0].version, (suspect.mentioned or (start,))[-1].version
    older, newer = [each for each in cheap if each.version < first], [each for each in cheap if each.version > last]
    date = paste.date or paste.packages.date()
    by_then = [each for each in newer if date and each.date and each.date <= date]
    return _doubling(older[::-1]), _distinct([*by_then[-1:], *_doubling(newer), *newer[-1:]])


def oldest_to_walk_to(name: str, bad: Release, python: str) -> str | None:
    """Releases from before the wheels for this Python take minutes each to build, and mostly fail to."""
    older = [each for each in regular(name) if each.version < bad.version and each.wheels(_target(python))]
    return str(older[0].version) if older else None


def python_to_try(draft: Draft, suspect: Suspect, start: Release, paste: Paste) -> str:
    """The reporter's, or else one of the time, unless another has wheels for more of what will be tried."""
    pins = filter(None, (pinned_release(text) for name, text in draft.packages.items() if name != suspect.name))
    needed, wanted = [start, *pins], [*others_mentioned(suspect, start)[:2], *just_before(suspect)[:1]]
    date = min(filter(None, (each.date for each in (start, *wanted))), default=datetime.now(UTC))
    existing = [minor for minor in MINORS if minor == _OWN or widely_supported(minor) < datetime.now(UTC)]
    of_the_time = [minor for minor in reversed(existing) if widely_supported(minor) < date]
    usual = [minor for minor in of_the_time if MINORS.index(minor) >= MINORS.index(_OLDEST_BY_CHOICE)]
    order = [paste.python, *[_OWN] * (_OWN in usual), *usual, _OLDEST_BY_CHOICE, *existing]

    def fit(minor: str) -> list[int]:
        return [sum(_fit(each, _target(minor)) for each in releases) for releases in (needed, wanted)]

    return max(filter(None, order), key=fit)


def python_of(release: Release) -> str:
    """For one release alone: this Python if it will do, or else the oldest newer one that does."""
    order = MINORS[MINORS.index(_OWN) :] + MINORS[: MINORS.index(_OWN)][::-1]
    return next((minor for minor in order if has_wheels(release, minor)), _OWN)


def has_wheels(release: Release, python: str) -> bool:
    """Or has none for any Python, so that no other would spare the build."""
    return _fit(release, _target(python)) == 2


def _fit(release: Release, target: Target) -> int:
    return 0 if release.obstacle(target) else 2 if release.wheels(target) or not release.has_any_wheel else 1


def _target(python: str) -> Target:
    return Target(".".join([*python.split(".")[:2], "99"]), interpreters.host_platform())


def _is_cheap(release: Release, target: Target) -> bool:
    sizes = [wheel.size or 0 for wheel in release.wheels(target)]
    return _fit(release, target) == 2 and max(sizes, default=0) < _LARGEST_TO_TRY_ON_SPEC


def _doubling(releases: Sequence[Release]) -> list[Release]:
    steps = (2**power for power in range(_LONGEST_STEP.bit_length()))
    return _distinct(releases[min(step, len(releases)) - 1] for step in steps if releases)


def _distinct(releases: Iterable[Release]) -> list[Release]:
    return list({each.version: each for each in releases}.values())
