"""The sentences of a diff's answer. Where they are a bump's, they speak of two sides in place of two states."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from repro.describe.bump import answer as of_a_bump
from repro.describe.bump.words import count
from repro.journal.bump import Bump, Culprit
from repro.journal.result import Evidence

_MOST_LISTED = 8
_AS_SIDES = {
    r"\b([Tt])he old (?:state|dependencies)": r"\1he good side",
    r"\b([Tt])he new state": r"\1he bad side",
    r"\bin (both|either|neither) state(s?)": r"on \1 side\2",
    r"\b(both|either|neither) state(s?)": r"\1 side\2",
    r"\b(?:in|with) (the (?:good|bad) side)": r"on \1",
    r"Old: (.*)\. New: ": r"Good: \1. Bad: ",
    r"\b(rest|part) of the bump": r"\1 of the differences",
    r"Correct the dependency files\.": "Correct that side, or name another Python with --python.",
    r"The dependency files lack": "A side lacks",
}
_KINDS = {
    "system package": "libraries",
    "conda package": "conda",
    "build": "builds",
    "variable": "variables",
    "file": "files",
    "edit": "edited",
    "not rebuilt": "not rebuilt",
}
# The rows above those of the culprits have said these.
_SAID = ("failure", "changed", "commit")


class Names(NamedTuple):
    """Of the two sides, as they were typed."""

    good: str
    bad: str


class Unlike(NamedTuple):
    """The rebuilt side that does not behave like the real one."""

    side: Literal["good", "bad"]
    failure: str | None
    """None if it passes."""


class Else(NamedTuple):
    """A difference that is not rebuilt. None stands for absent."""

    kind: str
    name: str
    before: str | None
    after: str | None

    def as_json(self) -> dict[str, str | None]:
        return {"kind": self.kind, "name": self.name, "from": self.before, "to": self.after}


def headline(bump: Bump, names: Names) -> str:
    if bump.status == "passed":
        return f"{names.bad} passes, so there is no failure to explain"
    if bump.status == "preexisting":
        return f"No difference is to blame: {names.good} fails in the same way as {names.bad}"
    if not bump.culprits or (len(bump.culprits) == 1 and bump.culprits[0].first_bad and bump.culprits[0].last_good):
        return re.sub(r"change(s?)$", r"difference\1", of_a_bump.headline(bump, str))
    *others, last = map(_named, bump.culprits)
    if not others:
        return f"The cause is {last}"
    is_one = len({culprit.group for culprit in bump.culprits}) == 1
    return f"{', '.join(others)} and {last} {'fail only together' if is_one else 'each cause a failure'}"


def _named(culprit: Culprit) -> str:
    if culprit.package.startswith("$"):
        return f"unsetting {culprit.package}" if culprit.to is None else f"{culprit.package}={culprit.to}"
    if culprit.old is None or culprit.to is None:
        return f"{'adding' if culprit.old is None else 'removing'} {culprit.package}"
    return f"{culprit.package} {culprit.first_bad or culprit.to}"


def rows(bump: Bump, names: Names, unexplained: Sequence[str]) -> tuple[Evidence, ...]:
    found = []
    for number, finding in enumerate(bump.findings):
        facts = of_a_bump.facts(bump, finding, str)
        found += [Evidence(label, text) for label, text in facts if number or label not in _SAID]
    more = {
        "compared": _compared(bump, names),
        "suspects": ", ".join(change.package for change in bump.suspects),
        "both fail": _some(bump.already_failing) if bump.status == "found" else "",
        "outside": unexplained
        and f"these fail in {names.bad}, and not so once it is rebuilt: {', '.join(unexplained)}",
        "note": _as_sides(bump.reason),
        "try": _as_sides(bump.next_step),
    }
    return (*found, *(Evidence(label, str(text)) for label, text in more.items() if text))


def after_a_pass(names: Names, good_fails: bool, ran_as_it_is: bool) -> tuple[Evidence, ...]:
    if good_fails:
        return (Evidence("try", f"{names.good} fails. Swap the two: the side that passes comes first"),)
    rebuilt = f"{names.bad} was rebuilt here. If it fails where it came from, the cause is outside what was rebuilt"
    return () if ran_as_it_is else (Evidence("note", rebuilt),)


def after_two_failures(names: Names) -> tuple[Evidence, ...]:
    text = f"{names.good} was rebuilt here. If it passes where it came from, the cause is outside what was rebuilt"
    return (Evidence("note", text),)


def not_rebuilt(names: Names, has_passed: bool, number: int) -> str:
    seen = f"{names.bad} passes here" if has_passed else "both sides fail here"
    return f"Inconclusive: {seen}, but {count(number, 'difference')} could not be rebuilt"


def not_rebuilt_rows(others: Sequence[Else]) -> tuple[Evidence, ...]:
    advice = "Give the environment itself, or an image of it. Or name a stand-in for both sides with --with"
    return (*_else(others), Evidence("try", advice))


def python_unknown(names: Names, failing: str, passing: str) -> tuple[str, Evidence]:
    advice = f"Neither says which Python it had. Add a line such as `Python {passing}` to {names.good} and {names.bad}"
    return f"Inconclusive: both sides fail on Python {failing}, and pass on {passing}", Evidence("try", advice)


def _compared(bump: Bump, names: Names) -> str:
    if not bump.moves:
        return f"{names.good} and {names.bad} have the same packages" if bump.nothing_moved else ""
    rest = f"; the other {len(bump.moves) - len(bump.safe.held)} pass together" if bump.safe else ""
    is_worth = bump.safe and len(bump.moves) - len(bump.safe.held) > 1
    return f"{count(len(bump.moves), 'difference')} between {names.good} and {names.bad}{rest if is_worth else ''}"


def outside(names: Names) -> str:
    return f"The cause is outside what was rebuilt: {names.good} passes, and {names.bad} fails"


def outside_rows(
    bump: Bump, names: Names, unlike: Unlike, others: Sequence[Else], runs: Mapping[str, int]
) -> tuple[Evidence, ...]:
    name = names.good if unlike.side == "good" else names.bad
    does = (
        "passes"
        if unlike.failure is None
        else f"{'fails' if unlike.side == 'good' else 'fails in another way'}: {unlike.failure}"
    )
    made = f"with the {count(len(bump.moves), 'difference')} in packages, Python and variables" if bump.moves else ""
    good, bad = runs.get("good", 1) or 1, runs.get("bad", 1)
    return (
        Evidence("rebuilt", f"{name}, {made}, {does}" if made and unlike.side == "bad" else f"{name} {does}"),
        *_else(others),
        Evidence("checked", f"{names.good} passed {good} of {good} runs, {names.bad} failed {bad} of {bad}"),
    )


def _else(others: Sequence[Else]) -> Iterator[Evidence]:
    if not others:
        yield Evidence(
            "differs", "nothing else that can be read. Look at the system's libraries, CUDA and the hardware"
        )
    for kind, group in groupby(others, key=lambda each: each.kind):
        yield Evidence(_KINDS.get(kind, kind), _some(list(map(_difference, group))))


def _difference(each: Else) -> str:
    if each.kind == "edit":
        where = "both sides" if each.before and each.after else "the good side" if each.before else "the bad side"
        return f"site-packages/{each.name}, on {where}"
    if each.kind == "build":
        return f"{each.name} {each.after} has other files on the two sides"
    if each.kind == "file":
        return f"{each.name} ({'changed' if each.before and each.after else 'added' if each.after else 'removed'})"
    return f"{each.name} {each.before or '(none)'} -> {each.after or '(none)'}"


def _some(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED} more; --json has them all"] if lines[_MOST_LISTED:] else []
    return "\n".join([*lines[:_MOST_LISTED], *more])


def _as_sides(text: str) -> str:
    for pattern, words in _AS_SIDES.items():
        text = re.sub(pattern, words, text)
    return text
