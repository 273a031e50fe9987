"""What can be said of a final pair without another trial."""

import csv
import re
from contextlib import suppress
from importlib.util import decode_source

from repro.axes.releases import ReleaseAxis
from repro.chains.why.pair import Pair
from repro.engine.findings import Boundary
from repro.envs import index
from repro.explain.advice.links import link_for
from repro.explain.advice.names import gone
from repro.explain.advice.properties import recast
from repro.explain.advice.signatures import altered
from repro.explain.deprecations import Deprecation, deprecations_in
from repro.explain.why import Advice, Explanation
from repro.verdict.messages import missing_name
from repro.verdict.places import is_users

_MOST_ALTERED = 3
_MOST_WARNINGS = 2
_MOST_FILES = 3
_MOST_BYTES = 1 << 20


def advise(pair: Pair) -> Explanation:
    advice = Advice(warnings=_warnings(pair))
    with suppress(OSError, RecursionError, csv.Error):  # The answer stands without it.
        advice = _from_the_code(pair, advice.warnings)
    return Explanation(pair.subject, *pair.labels, pair.is_fix, advice, is_exact=_are_neighbours(pair))


def _are_neighbours(pair: Pair) -> bool:
    """A search leaves yanked releases out, and the change may have come with one of them."""
    if not isinstance(finding := pair.finding, Boundary) or not finding.flip.is_exact:
        return False
    if not isinstance(finding.axis, ReleaseAxis):
        return True
    older, newer = sorted(finding.axis.releases[at].version for at in finding.ends.sides(finding.flip))
    between = (each.version for each in index.releases(pair.subject) if older < each.version < newer)
    return all(each.is_prerelease or each.local for each in between)


def _from_the_code(pair: Pair, warnings: tuple[Deprecation, ...]) -> Advice:
    if not pair.trees:
        return Advice(warnings=warnings)
    (good, bad), failure = pair.trees, pair.failure
    older, newer = pair.pins[:: -1 if pair.is_fix else 1]
    are_releases = not any(pin.tree or pin.url for pin in pair.pins)
    link = link_for(good if pair.is_fix else bad, (older.release, newer.release)) if are_releases else None
    missing = gone(good, bad, failure) if failure else None
    changed = altered(good, bad, failure, sources_of(pair)) if failure and not missing else []
    misused = recast(good, bad, failure) if failure and not missing else None
    return Advice(missing, tuple(changed[:_MOST_ALTERED]), warnings, link, misused)


def sources_of(pair: Pair) -> dict[str, str]:
    """The text of the user's files that the failure passes through."""
    frames = (pair.failure.place or pair.failure.frames) if pair.failure else ()
    if not pair.bad.job or not (project := (inputs := pair.bad.job.inputs).project):
        return {}
    files = dict.fromkeys(frame.file for frame in reversed(frames) if is_users(frame))
    found = {}
    for file in list(files)[:_MOST_FILES]:
        with suppress(OSError, SyntaxError, ValueError):
            path = (project.root / file).resolve()
            if inputs.code and path == (project.root / project.workdir / (inputs.script or "")).resolve():
                found[file] = inputs.code
            elif path.is_relative_to(project.root.resolve()) and path.stat().st_size <= _MOST_BYTES:
                found[file] = decode_source(path.read_bytes())
    return found


def _warnings(pair: Pair) -> tuple[Deprecation, ...]:
    """Those at the very line that fails. A result that is silently wrong fails later, so then any that has stopped."""
    if not (failure := pair.failure) or pair.is_fix:
        return ()
    # What the bad side still announces has not happened yet.
    still = {(each.file, each.line, each.message) for each in deprecations_in(pair.bad.outcome)}
    heard = [each for each in deprecations_in(pair.good.outcome) if (each.file, each.line, each.message) not in still]
    words = set(re.findall(r"\w{3,}", " ".join(re.findall(r"['`](\S+)['`]", failure.message))))
    files = pair.trees[0].files if pair.trees and heard else {}
    own = [each for each in heard if not each.source or each.source in files]
    own.sort(key=lambda each: -len(words.intersection(re.findall(r"\w+", each.message))))
    place = [(frame.file, frame.line) for frame in failure.place or filter(is_users, failure.frames)]
    here = [each for each in own if (each.file, each.line) in place[-1:]]
    if not here and (missing := missing_name(failure.message)):
        # An import fails at the top of the file, and the name warned where it was used.
        name = missing.rpartition(".")[2]
        here = [each for each in own if each.source and name in re.findall(r"\w+", each.message)][:1]
    if here or not failure.type.endswith("AssertionError"):
        return tuple(here[:_MOST_WARNINGS])
    last = place[-1] if place else ("", 0)
    # Python hides a DeprecationWarning outside the main script, so a hidden one counts, after those that were shown.
    own.sort(key=lambda each: not each.category)
    before = (each for each in own if each.source and each.test == (failure.test or ""))
    return tuple(each for each in before if each.file != last[0] or each.line < last[1])[:1]
