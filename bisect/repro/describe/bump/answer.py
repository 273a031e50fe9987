"""A bump's headline, its evidence and its advice. `quote` sets off each text that came from elsewhere."""

import json
import re
from collections.abc import Iterator

from packaging.version import Version

from repro.describe.bump import bounds, upgrade
from repro.describe.bump.words import MOST_LISTED, Listing, Quote, count, listed
from repro.journal.bump import Break, Bump, Change, Culprit, Finding, Safe
from repro.journal.ranges import Bounds, Upgrade

_COMMIT_URL = re.compile(r"https://github\.com/[\w.-]{1,100}/[\w.-]{1,100}/commit/[0-9a-f]{7,64}", re.A)
_LIMITS = {
    "uv.lock": (
        '"{name}{allowed}",',
        "to constraint-dependencies under [tool.uv] in pyproject.toml, then run `uv lock`",
    ),
    "poetry.lock": ("poetry add --lock '{name}{allowed}'", "with this command"),
    "pdm.lock": ("pdm add --no-sync '{name}{allowed}'", "with this command"),
    "pyproject.toml": ('"{name}{allowed}",', "to the dependencies in pyproject.toml"),
    "setup.py": ('"{name}{allowed}",', "to install_requires in setup.py"),
    "setup.cfg": ("{name}{allowed}", "to install_requires in setup.cfg"),
}


def headline(bump: Bump, quote: Quote) -> str:
    if isinstance(bump, Upgrade):
        return upgrade.headline(bump, quote)
    return bounds.headline(bump, quote) if isinstance(bump, Bounds) else _headline(bump, quote)


def _headline(bump: Bump, quote: Quote) -> str:
    changes = count(len(bump.moves), "change")
    if bump.nothing_moved and bump.status in ("passed", "preexisting"):
        verb = "passes" if bump.status == "passed" else "fails"
        return f"Nothing moved, so there was no bump to test. The project {verb} as it is"
    if bump.status == "passed":
        return f"The bump passes ({changes})" if bump.moves else "The project passes"
    if bump.status == "preexisting":
        return "The bump is not to blame: the old dependencies fail in the same way"
    if not bump.culprits:
        if bump.suspects:
            opening = "Out of time" if bump.out_of_time else "Inconclusive"
            return f"{opening}: the cause is among {len(bump.suspects)} of {changes}"
        return "Out of time before the cause was found" if bump.out_of_time else "Inconclusive: no culprit can be named"
    if len(bump.culprits) == 1 and (only := bump.culprits[0]).first_bad and only.last_good:
        release = quote(f"{only.package} {only.first_bad}")
        return f"{release} is the first release that fails ({quote(only.last_good)} passes)"
    names = listed([quote(_named(culprit)) for culprit in bump.culprits])
    if len(bump.culprits) == 1:
        return f"{names} breaks this bump"
    together = len({culprit.group for culprit in bump.culprits}) == 1
    return f"{names} {'fail only together' if together else 'break this bump'}"


def _named(culprit: Culprit) -> str:
    if culprit.old is None or culprit.to is None:
        return f"{'adding' if culprit.old is None else 'removing'} {culprit.package}"
    return f"{culprit.package} {culprit.first_bad or culprit.to}"


def facts(bump: Bump, finding: Finding, quote: Quote, links: bool = False) -> Iterator[tuple[str, str]]:
    if isinstance(bump, Upgrade):
        return upgrade.facts(bump, finding, quote)
    return bounds.facts(bump, finding, quote) if isinstance(bump, Bounds) else _facts(bump, finding, quote, links)


def _facts(bump: Bump, finding: Finding, quote: Quote, links: bool) -> Iterator[tuple[str, str]]:
    culprits = [culprit for culprit in bump.culprits if culprit.group == finding.group]
    for culprit in culprits:
        yield "culprit", quote(_moved(culprit)) + _releases(culprit, quote)
        if commit := culprit.commit:
            short = quote(commit.hash[:12])
            linked = links and commit.url and _COMMIT_URL.fullmatch(commit.url) and commit.hash.isalnum()
            yield "commit", f"{f'[{short}]({commit.url})' if linked else short} {quote(commit.subject)}"
        if culprit.note:
            yield "", quote(culprit.note)
    if finding.carried:
        yield "requires", listed([quote(_moved(change)) for change in finding.carried])
    if len({each.scenario for each in bump.findings}) > 1:
        yield "scenario", quote(finding.scenario)
    yield "failure", quote(finding.failure) + (", once the culprits above are held back" if finding.hidden else "")
    if finding.tests:
        yield "tests", listed([quote(test) for test in finding.tests])
    breaks = [found for found in bump.breaks if found.group == finding.group]
    yield from (("breaks", _break(found, quote)) for found in breaks if len(breaks) > len(culprits))
    for line in finding.changed[:MOST_LISTED]:
        yield "changed", quote(line)
    good, bad = finding.passed, finding.failed
    yield "checked", f"the good side passed {good} of {good} runs, the bad side failed {bad} of {bad}"


def _break(found: Break, quote: Quote) -> str:
    release = (
        quote(f"{found.package} {found.first_bad}") if found.first_bad else f"another release of {quote(found.package)}"
    )
    return f"{release}: {listed([quote(test) for test in found.tests] or ['the run'])}, with {quote(found.failure)}"


def _releases(culprit: Culprit, quote: Quote) -> str:
    if culprit.first_bad and culprit.last_good:
        return f": {quote(culprit.first_bad)} is the first release that fails, {quote(culprit.last_good)} passes"
    if culprit.candidates:
        first, last = quote(culprit.candidates[0]), quote(culprit.candidates[-1])
        return f": the first release that fails is one of {len(culprit.candidates)}, from {first} to {last}"
    return ""


def lists(bump: Bump) -> Iterator[Listing]:
    if bump.command:
        yield "No command was given, so this one ran", "text", [bump.command]
    if bump.suspects:
        yield "Not ruled out", "text", [_moved(change) for change in bump.suspects]
    if isinstance(bump, Upgrade | Bounds):
        if failing := bump.already_failing:
            more = [f"and {len(failing) - MOST_LISTED} more"] if failing[MOST_LISTED:] else []
            yield "Failing now", "text", [*failing[:MOST_LISTED], *more]
        yield from upgrade.lists(bump) if isinstance(bump, Upgrade) else bounds.lists(bump)
    else:
        yield from _lists(bump)


def footer(bump: Bump, quote: Quote) -> str:
    if isinstance(bump, Bounds):
        return f"repro: {count(len(bump.bounds), 'floor')}"
    return f"repro: {count(len(bump.moves), 'change')}" + (f" on Python {quote(bump.python)}" if bump.python else "")


def _lists(bump: Bump) -> Iterator[Listing]:
    if bump.already_failing:
        yield "Failing before the bump too", "text", bump.already_failing
    if bump.safe:
        yield _safe(bump.safe, len(bump.moves))
    if bump.written:
        yield "Written, and verified", "text", bump.written
    if bump.patch:
        yield "The patch that holds them back, for `git apply`", "diff", bump.patch.removesuffix("\n").split("\n")
    yield from _limits(bump)
    if rules := ignore_rules(bump):
        lines = ["ignore:"]
        for package, ignored, _ in rules:
            lines += [f"  - dependency-name: {json.dumps(package)}", f"    versions: [{json.dumps(ignored)}]"]
        yield "For Dependabot, in .github/dependabot.yml", "yaml", lines
        entries = [json.dumps({"matchPackageNames": [name], "allowedVersions": allowed}) for name, _, allowed in rules]
        body = ",\n".join(f"  {entry}" for entry in entries)
        yield "For Renovate, in renovate.json", "json", f'{{"packageRules": [\n{body}\n]}}'.splitlines()


def ignore_rules(bump: Bump) -> list[tuple[str, str, str]]:
    """For each held culprit that a bot can see: its name, the versions to ignore, and those to allow."""
    return [(culprit.package, *rule) for culprit, rule in _rules(bump) if culprit.is_named]


def _safe(safe: Safe, moves: int) -> Listing:
    held = {change.package: change for change in safe.held}
    pins = [f"{pin}  # held back" if re.split("[= ]", pin)[0] in held else pin for pin in safe.pins]
    pins += [f"# without {change.package}" for change in held.values() if change.old is None]
    if len(held) == moves:
        return "No part of this bump is safe to merge. Stay with", "text", pins
    return f"Safe to merge, verified: {moves - len(held)} of {count(moves, 'change')}", "text", pins


def _limits(bump: Bump) -> Iterator[Listing]:
    """For culprits that the project does not require itself, so that no rule for a bot holds them back."""
    lines = []
    for culprit, (_, allowed) in _rules(bump):
        if place := culprit.limit_in:
            spelling, remark = _LIMITS.get(place, ("{name}{allowed}", f"to {place}"))
            lines.append(f"{spelling.format(name=culprit.package, allowed=allowed)}  # {remark}")
    if lines:
        yield "The project does not require these itself. To hold them back, add", "text", lines


def _rules(bump: Bump) -> Iterator[tuple[Culprit, tuple[str, str]]]:
    """Each culprit that is held at a release, with the versions to ignore and those to allow."""
    held = {change.package for change in (bump.safe.held if bump.safe else bump.culprits)}
    for culprit in (culprit for culprit in bump.culprits if culprit.package in held):
        known = culprit.first_bad or next(iter(culprit.candidates), None)
        try:
            old, first = Version(culprit.old or ""), Version(known or culprit.to or "")
        except ValueError:
            continue
        if culprit.stays:
            yield (
                culprit,
                (f">{old.public}", f"<={old.public}") if first > old else (f"<{old.public}", f">={old.public}"),
            )
        else:
            yield (
                culprit,
                (f">={first.public}", f"<{first.public}") if first > old else (f"<={first.public}", f">{first.public}"),
            )


def _moved(change: Change) -> str:
    if change.old is None or change.to is None:
        return f"{change.package} {change.to or change.old} ({'added' if change.old is None else 'removed'})"
    return f"{change.package} {change.old} -> {change.to}"
