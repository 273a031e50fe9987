"""Finds the versions that a report names, in environment reports, package lists and prose."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from repro.intake.lines import Line
from repro.intake.wording import Clause, Outcome, around, clauses
from repro.scenario.names import WELL_KNOWN, package_name

Form = Literal["report", "list", "conda", "prose"]
FORMS: tuple[Form, ...] = ("report", "list", "conda", "prose")
"""From the most to the least likely to be the environment that failed."""

_VERSION = (
    r"\d{1,4}(?:\.\d{1,8}){1,3}(?:\.[x*]\b|\.\*)?(?:[.-]?(?:a|b|rc|post|dev)\d{0,12}(?![a-z])){0,2}"
    r"(?:\+[a-z0-9]{1,40}(?:\.[a-z0-9]{1,20}){0,4})?"
)
_NAME = r"[A-Za-z][\w.-]{0,60}"
_LISTER = re.compile(r"\[(pip3?|conda)\] |\| ")
_KEYED = re.compile(
    rf"(?:🤗 ?|huggingface |hf )?({_NAME}(?: hub)?)[ .]_{{0,2}}version_{{0,2}}(?: used| ?\([^)]{{0,40}}\))?"
    rf" ?[:=]{{1,2}} ?(?:python ?|cpython-\d+ \()?['\"]?v?({_VERSION})",
    re.I,
)
_LISTED = re.compile(rf"['\"]?({_NAME}?)(?:\[[\w,-]{{0,60}}\])?(?: ?(?:===?|[:=|]) ?| )['\"]?v?({_VERSION})(.*)", re.I)
_LIST_TAIL = re.compile(r"$|[=;,'\"-]| [#;|\\/(]| (?:[A-Z]:\\|--hash)| [\w<>.+]{0,60}[\d_>]\S*(?: \S+)?$")
_CONDA_BUILD = re.compile(r"[ =-](?:py|h[0-9a-f]{6}|cuda|cpu)")
_FROM_SOURCE = re.compile(rf"({_NAME}) @ (\S+)|-e \S{{1,300}}#egg=({_NAME})")
_WHEEL = re.compile(rf"-({_VERSION})-(?:cp|py)\d")
_INSTALLED = re.compile(rf"(?<!\S)({_NAME})-({_VERSION})(?!\S)")
_SATISFIED = re.compile(rf"Requirement already satisfied: ([A-Za-z][\w.-]{{0,60}}).* \(({_VERSION})\)$")
IN_PROSE = re.compile(rf"(?<![\w./\\])v?({_VERSION})(?![\w/%]|\.\d|-\w| ?(?:[kmg]i?b|x|s|ms|sec\w*|times)\b)", re.I)
_WORD = re.compile(r"[A-Za-z][\w-]*|[<>=~!]=?|\d[\w.+*]*|,")
_FILLER = frozenset(re.findall(r"\S+", "version versions ver v release library package == = >= <= < > ~= is was the"))
_LINK = frozenset(
    re.findall(r"\S+", "in on with to from and or since using use under until than at vs for of , before")
)
FOREIGN = re.compile(r"cuda|cudnn|nccl|rocm|driver|ubuntu|debian|macos|gcc|glibc|docker|loss|accuracy", re.I)
_DESCRIBES = re.compile(r"\d|previous|latest|old|new|last|good|bad|work|fail|broke|only|both|tried|install|now", re.I)
_BACK = re.compile(r"\b(?:downgrad\w*|revert\w*|(?:roll\w*|go\w*|went|fall\w*|switch\w*) ?back|pinn(?:ed|ing))\b", re.I)
_FORWARD = re.compile(r"\b(?:upgrad|updat|bump|chang|migrat)\w*", re.I)
_NO_CHANGE = re.compile(r"\b(?:still|same|persist|remain|again|either|help|fix|solv|resolv|work|no )", re.I)
_BELOW = re.compile(r"(?:<|\b(?:before|below|prior to|older than|earlier than) (?:[\w-]+ ){0,2}) ?$", re.I)
_ABOVE = re.compile(r"(?:(?<![-=])>|\b(?:newer|later|higher) than) ?$", re.I)
_ERROR_LINE = re.compile(r"[\w.]{1,100}(?:Error|Exception|Warning): ")
_MOST_IN_A_CLAUSE = 12


@dataclass(frozen=True)
class Mention:
    package: str | None
    """None where the sentence gives a bare number."""
    version: str | None
    """As written. None for a package that was installed from a folder or a repository."""
    form: Form
    line: Line
    words: str = ""
    outcome: Outcome | None = None
    below: bool = False
    """The words are about the releases before this one."""


def find_mentions(lines: Sequence[Line], used: Collection[str]) -> list[Mention]:
    """`lines` hold neither code nor tracebacks. `used` are the packages that those name."""
    found: list[Mention] = []
    heading: Outcome | None = None
    shown = ""
    listed_names = {package_name(name) for line in lines for name in re.findall(r"\b([\w-]{2,60})==\d", line.text)}
    known = {*WELL_KNOWN, *used, *listed_names, "python"}
    for line in lines:
        if not line.text or (line.number > 1 and _ERROR_LINE.match(line.text)):
            continue
        listed = list(_listed(line, shown))
        shown = line.text[6:] if line.text.startswith("Name: ") else ""
        spoken = list(_spoken(line, known)) if listed or not line.block or "==" in line.text else []
        if listed:
            found += _with_remarks(listed, spoken, heading)
        else:
            found += spoken
            if not line.block and not re.match(r"[^:]{1,60}: \S|Package Version|[- ]+$", line.text):
                heading = _heading_outcome(line)
    return found


def _with_remarks(listed: Sequence[Mention], spoken: Sequence[Mention], heading: Outcome | None) -> list[Mention]:
    """A remark after a listed version is about the same package, unless it names another."""
    first = listed[0]
    said = next((m.outcome for m in spoken if m.version == first.version), None)
    others = (m for m in spoken if m.version != first.version or m.package not in (None, first.package))
    return [
        *(replace(mention, outcome=said or heading) for mention in listed),
        *(replace(mention, package=mention.package or first.package) for mention in others),
    ]


def _heading_outcome(line: Line) -> Outcome | None:
    """What a line such as `Working environment:` says about the list under it."""
    if len(line.text) > 80 or not re.search(r"\b(?:env\w*|versions?|setup|packages)\b|^\w+:$|with:$", line.text, re.I):
        return None
    outcomes = {cue[2] for clause in clauses(line.text) for cue in clause.cues if clause.sure}
    return outcomes.pop() if len(outcomes) == 1 else None


def _listed(line: Line, shown: str) -> Iterator[Mention]:
    """`shown` is the package that the line above names, in the output of `pip show`."""
    lister = _LISTER.match(line.text)
    text = line.text[lister.end() :] if lister else line.text
    if shown and (version := re.match(rf"Version: ({_VERSION})", text)):
        yield Mention(package_name(shown), version[1], "list", line)
    elif text.startswith("Successfully installed "):
        for each in _INSTALLED.finditer(text):
            yield Mention(package_name(each[1]), each[2], "list", line, each[0])
    elif satisfied := _SATISFIED.match(line.text):
        yield Mention(package_name(satisfied[1]), satisfied[2], "list", line, f"{satisfied[1]} ({satisfied[2]})")
    elif keyed := _KEYED.match(text):
        yield Mention(package_name(keyed[1]), keyed[2], "report", line)
    elif source := _FROM_SOURCE.match(text):
        wheel = _WHEEL.search((source[2] or "").replace("%2B", "+"))
        name = source[1] or source[3]
        yield Mention(package_name(name), wheel[1] if wheel else None, "list", line, f"{name} @ ...")
    else:
        yield from _row(text, line)


def _row(text: str, line: Line) -> Iterator[Mention]:
    """A line of `pip freeze`, `pip list`, `conda list` or a table."""
    if (row := _LISTED.match(text)) and (":" in text[: row.start(2)] or _LIST_TAIL.match(row[3])):
        name = package_name(row[1])
        if name not in _FILLER | _LINK and not any(clause.cues for clause in clauses(row[1])):
            from_conda = _CONDA_BUILD.match(row[3]) and "pypi" not in row[3]
            yield Mention(name, row[2], "conda" if from_conda else "list", line)


def _spoken(line: Line, known: Collection[str]) -> Iterator[Mention]:
    if not IN_PROSE.search(line.text):
        return
    topic: str | None = None
    for clause, following in pairwise([*clauses(line.text), None]):
        assert clause is not None
        numbers = list(IN_PROSE.finditer(clause.text))[:_MOST_IN_A_CLAUSE]
        owner: str | None = None
        for number in numbers:
            before = clause.text[max(0, number.start() - 80) : number.start()]
            named = _owner(before, clause.text[number.end() : number.end() + 70], known)
            owner = (owner or topic) if named is None else named
            if owner == "":
                continue
            topic = owner if owner != "python" else topic
            words = around(clause.text, *number.span())
            outcome, below = _outcome(clause, number, numbers, following), _BELOW.search(before) is not None
            if outcome == "bad" and (below or _ABOVE.search(before)):
                outcome, below = "good", False
            yield Mention(owner, number[1], "prose", line, words, outcome, below)


def _owner(before: str, after: str, known: Collection[str]) -> str | None:
    """The package that a number belongs to: None if the words do not say, and "" if it is something else's."""
    if (later := re.match(rf" of (?:the )?({_NAME})", after)) and package_name(later[1]) in known:
        return package_name(later[1])
    linked = False
    for word in reversed(_WORD.findall(before)):
        if package_name(word) in known:
            return package_name(word)
        if FOREIGN.fullmatch(word):
            return ""
        if word.lower() in _LINK or word.lower() in ("version", "release"):
            linked = True
        elif word.lower() not in _FILLER:
            return None if linked or _DESCRIBES.match(word) else ""
    return None


def _outcome(
    clause: Clause, number: re.Match[str], numbers: Sequence[re.Match[str]], following: Clause | None
) -> Outcome | None:
    said = clause.outcome_near(number.start())
    before = clause.text[: number.start()]
    back = _BACK.search(before)
    if not clause.sure or not (back or _FORWARD.search(before)):
        return said
    arrival: Outcome = _result(clause, number, following if back else None) or (
        "good" if back or said == "good" else "bad"
    )
    if not _is_start(clause, number, numbers):
        return arrival
    return "bad" if arrival == "good" else None if back else "good"


def _is_start(clause: Clause, number: re.Match[str], numbers: Sequence[re.Match[str]]) -> bool:
    """Whether this is the version that an upgrade or a downgrade left."""
    later = [other for other in numbers if other.start() > number.start()]
    leads_on = later and re.search(r"\bto\b|-+>|→", clause.text[number.end() : later[0].start()])
    return bool(leads_on or re.search(r"\bfrom (?:[\w-]+[ =]+){0,2}$", clause.text[: number.start()][-60:]))


def _result(clause: Clause, number: re.Match[str], following: Clause | None) -> Outcome | None:
    """What the words after a move say of it. Without any, going back helped and going forward hurt."""
    if result := next((cue[2] for cue in clause.cues if cue[0] > number.start()), None):
        return result
    if following and following.cues and not IN_PROSE.search(following.text):
        return "bad" if _NO_CHANGE.search(following.text) and following.cues[0][2] == "bad" else None
    return None
