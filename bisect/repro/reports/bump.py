"""A bump's answer for the terminal and as Markdown, where all text that came from elsewhere stands in code."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from textwrap import indent

from packaging.version import Version

from repro.journal.bump import Bump, Change, Culprit, Finding
from repro.reports import markup

Quote = Callable[[str], str]

_UNSEEN = re.compile(
    r"\x1b\[[0-?]{0,40}[ -/]{0,4}[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
_COMMIT_URL = re.compile(r"https://github\.com/[\w.-]{1,100}/[\w.-]{1,100}/commit/[0-9a-f]{7,64}", re.A)
_LONGEST_LINE = 400
_MOST_LISTED = 8
_CUT = "*This report was cut to fit. `result.json` and the job's summary have more.*"


def headline(bump: Bump) -> str:
    return _headline(bump, _line)


def terminal(bump: Bump) -> str:
    parts = [headline(bump)]
    for finding in bump.findings:
        parts.append("\n".join(f"  {label:<9} {text}" for label, text in _facts(bump, finding, _line)))
    if bump.reason:
        parts.append(indent(_visible(bump.reason), "  "))
    if bump.output:
        parts.append(indent(_visible(bump.output), "  | ", lambda _: True))
    for title, _, lines in _lists(bump):
        parts.append(f"{title}:\n" + indent(_visible("\n".join(lines)), "  "))
    if bump.next_step:
        parts.append(_visible(bump.next_step))
    return "\n\n".join(parts) + "\n"


def markdown(bump: Bump, limit: int | None = None) -> str:
    """At most `limit` UTF-16 units long. Long blocks shrink first, and then the last ones go, so no markup is split."""
    whole = "\n\n".join(_blocks(bump, None)) + "\n"
    if limit is None or _size(whole) <= limit:
        return whole
    for most_lines in (200, 40, 10):
        blocks = list(_blocks(bump, most_lines))
        if sum(_size(block) + 2 for block in (*blocks, _CUT)) <= limit:
            break
    room, kept = limit - _size(_CUT) - 1, []
    for block in blocks:
        if _size(block) + 2 <= room:
            room -= _size(block) + 2
            kept.append(block)
    return "\n\n".join([*kept, _CUT]) + "\n"


def _blocks(bump: Bump, most_lines: int | None) -> Iterator[str]:
    yield f"### {_headline(bump, _code)}"
    for finding in bump.findings:
        rows = _facts(bump, finding, _code, links=True)
        yield "\n".join(f"- **{label}** {text}" if label else f"  - {text}" for label, text in rows)
        if finding.output:
            yield markup.folded("Output", _fenced(finding.output.splitlines()[-(most_lines or 0) :], None))
    if bump.reason:
        yield _fenced(bump.reason.splitlines(), most_lines)
    if bump.output:
        yield markup.folded("Output", _fenced(bump.output.splitlines()[-(most_lines or 0) :], None))
    for title, language, lines in _lists(bump):
        fence = _fenced(lines, most_lines, language)
        yield markup.folded(title, fence) if language != "text" else f"{title}:\n\n{fence}"
    if bump.next_step:
        yield _fenced(bump.next_step.splitlines(), most_lines)
    python = f" on Python {_code(bump.python)}" if bump.python else ""
    yield f"<sub>repro: {_count(len(bump.moves), 'change')}{python}</sub>"


def _headline(bump: Bump, quote: Quote) -> str:
    changes = _count(len(bump.moves), "change")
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
    names = _listed([quote(_named(culprit)) for culprit in bump.culprits])
    if len(bump.culprits) == 1:
        return f"{names} breaks this bump"
    together = len({culprit.group for culprit in bump.culprits}) == 1
    return f"{names} {'fail only together' if together else 'break this bump'}"


def _named(culprit: Culprit) -> str:
    if culprit.old is None or culprit.to is None:
        return f"{'adding' if culprit.old is None else 'removing'} {culprit.package}"
    return f"{culprit.package} {culprit.first_bad or culprit.to}"


def _facts(bump: Bump, finding: Finding, quote: Quote, links: bool = False) -> Iterator[tuple[str, str]]:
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
        yield "requires", _listed([quote(_moved(change)) for change in finding.carried])
    if len({each.scenario for each in bump.findings}) > 1:
        yield "scenario", quote(finding.scenario)
    yield "failure", quote(finding.failure) + (", once the culprits above are held back" if finding.hidden else "")
    if finding.tests:
        yield "tests", _listed([quote(test) for test in finding.tests])
    for line in finding.changed[:_MOST_LISTED]:
        yield "changed", quote(line)
    good, bad = finding.passed, finding.failed
    yield "checked", f"the good side passed {good} of {good} runs, the bad side failed {bad} of {bad}"


def _releases(culprit: Culprit, quote: Quote) -> str:
    if culprit.first_bad and culprit.last_good:
        return f": {quote(culprit.first_bad)} is the first release that fails, {quote(culprit.last_good)} passes"
    if culprit.candidates:
        first, last = quote(culprit.candidates[0]), quote(culprit.candidates[-1])
        return f": the first release that fails is one of {len(culprit.candidates)}, from {first} to {last}"
    return ""


def _lists(bump: Bump) -> Iterator[tuple[str, str, Sequence[str]]]:
    """Each list's title, its language and its lines."""
    if bump.suspects:
        yield "Not ruled out", "text", [_moved(change) for change in bump.suspects]
    if bump.already_failing:
        yield "Failing before the bump too", "text", bump.already_failing
    if bump.safe:
        held = {change.package: change for change in bump.safe.held}
        pins = [f"{pin}  # held back" if re.split("[= ]", pin)[0] in held else pin for pin in bump.safe.pins]
        pins += [f"# without {change.package}" for change in held.values() if change.old is None]
        yield (
            f"Safe to merge, verified: {len(bump.moves) - len(held)} of {_count(len(bump.moves), 'change')}",
            "text",
            pins,
        )
    if rules := ignore_rules(bump):
        lines = ["ignore:"]
        for package, ignored, _ in rules:
            lines += [f"  - dependency-name: {json.dumps(package)}", f"    versions: [{json.dumps(ignored)}]"]
        yield "For Dependabot, in .github/dependabot.yml", "yaml", lines
        entries = [json.dumps({"matchPackageNames": [name], "allowedVersions": allowed}) for name, _, allowed in rules]
        body = ",\n".join(f"  {entry}" for entry in entries)
        yield "For Renovate, in renovate.json", "json", f'{{"packageRules": [\n{body}\n]}}'.splitlines()


def ignore_rules(bump: Bump) -> list[tuple[str, str, str]]:
    """For each culprit that is held at a release: its name, the versions to ignore, and those to allow."""
    held = {change.package for change in (bump.safe.held if bump.safe else bump.culprits)}
    rules = []
    for change in (culprit for culprit in bump.culprits if culprit.package in held):
        known = change.first_bad or next(iter(change.candidates), None)
        try:
            old, first = Version(change.old or ""), Version(known or change.to or "")
        except ValueError:
            continue
        ignored, allowed = (">=", "<") if first > old else ("<=", ">")
        rules.append((change.package, ignored + first.public, allowed + first.public))
    return rules


def _moved(change: Change) -> str:
    if change.old is None or change.to is None:
        return f"{change.package} {change.to or change.old} ({'added' if change.old is None else 'removed'})"
    return f"{change.package} {change.old} -> {change.to}"


def _listed(items: Sequence[str]) -> str:
    shown = [*items[:_MOST_LISTED], *([f"{len(items) - _MOST_LISTED} more"] if items[_MOST_LISTED:] else [])]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _visible(text: str) -> str:
    return _UNSEEN.sub("", text)


def _clipped(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]} ..."


def _line(text: str) -> str:
    return _clipped(" ".join(_visible(text).split()))


def _code(text: str) -> str:
    return markup.code(_visible(text))


def _fenced(lines: Sequence[str], most_lines: int | None, language: str = "text") -> str:
    shown = [_clipped(line) for entry in lines[:most_lines] for line in _visible(entry).split("\n")]
    if most_lines is not None and len(lines) > most_lines:
        shown.append(f"... and {len(lines) - most_lines} more lines")
    return markup.fenced("\n".join(shown), language)
