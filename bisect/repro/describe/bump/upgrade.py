"""The sentences of an upgrade's answer."""

from collections.abc import Iterator

from repro.describe.bump.words import Listing, Quote, aligned, count, listed, symptom_rows
from repro.journal.bump import Finding
from repro.journal.ranges import BreakAhead, Held, Upgrade

_HELD = {
    "break": "{detail} breaks the project",
    "conflict": "later releases fail beside what is held: {detail}",
    "cap": "the project asks for {detail}; --latest goes beyond that",
    "python": "later releases do not install: {detail}",
    "requirements": "other packages do not allow more",
}


def headline(upgrade: Upgrade, quote: Quote) -> str:
    if upgrade.breaks:
        found = listed([quote(_named(each)) for each in upgrade.breaks])
        so_far = " so far" if upgrade.out_of_time else ""
        return f"{count(len(upgrade.breaks), 'break')} ahead{so_far}: {found}"
    if upgrade.status != "passed":
        if upgrade.out_of_time:
            return "Out of time before a break was found"
        return "Inconclusive: no break can be named" if upgrade.moves else "Inconclusive: no upgrade was tested"
    capped = [quote(each.package) for each in upgrade.held if each.cause == "cap"]
    within = f" within the caps on {listed(capped)}" if capped else ""
    within += f" on Python {_minor(upgrade)}" * any(each.cause == "python" for each in upgrade.held)
    if upgrade.nothing_moved:
        return f"There is nothing to upgrade{within}. The project passes as it is"
    return f"No break ahead{within}: the newest releases pass ({count(len(upgrade.moves), 'change')})"


def _named(found: BreakAhead) -> str:
    if found.first_bad:
        return f"{found.package} {found.first_bad}"
    return f"{found.package} {found.candidates[0]} to {found.candidates[-1]}" if found.candidates else found.package


def facts(upgrade: Upgrade, finding: Finding, quote: Quote) -> Iterator[tuple[str, str]]:
    breaks = [found for found in upgrade.breaks if found.group == finding.group]
    for found in breaks:
        yield "break", _release(found, upgrade, quote)
    if len({found.package for found in breaks}) > 1:
        yield "", "they fail only together"
    said: set[str] = set()
    previous = None
    for symptom in dict.fromkeys(each for found in breaks for each in found.symptoms):
        yield from (row for row in symptom_rows(symptom, quote) if row[0] != "failure" or symptom.failure != previous)
        previous = symptom.failure
        yield from (("advice", quote(sentence)) for sentence in symptom.advice if sentence not in said)
        said.update(symptom.advice)
    if any(found.hides for found in breaks):
        stopped = count(len(finding.tests), "test") if finding.tests else "what runs"
        yield "hides", f"it stops {stopped} early, so other breaks there show only once it is mended"
    if finding.hidden:
        yield "hidden", "it showed only once the other culprits were held back"
    if any(found.mended for found in breaks):
        yield "mended", "it is gone again with later releases"


def _release(found: BreakAhead, upgrade: Upgrade, quote: Quote) -> str:
    if found.last_good and found.first_bad:
        return f"{quote(_named(found))} ({quote(found.last_good)} does not have it)"
    if found.candidates:
        return f"one of {count(len(found.candidates), 'release')}: {quote(_named(found))}"
    move = next((each for each in upgrade.culprits if each.package == found.package), None)
    how = "is added" if move and not move.old else "is no longer installed" if move and not move.to else "moves"
    return f"{quote(found.package)} {how}"


def lists(upgrade: Upgrade) -> Iterator[Listing]:
    if upgrade.deprecations:
        lines = [
            f"{each.where}: {each.category and f'{each.category}: '}{each.message}" for each in upgrade.deprecations
        ]
        yield "The next breaks, as the newest set that passes warns of them", "text", lines
    if upgrade.held:
        yield "Below their newest releases", "text", aligned([_held(each) for each in upgrade.held])
    if upgrade.upgraded:
        yield f"The newest set that passes, verified on Python {_minor(upgrade)}, moves", "text", upgrade.upgraded
    elif upgrade.safe and upgrade.moves:
        yield "Nothing newer passes. Stay with", "text", upgrade.safe.pins
    if upgrade.written:
        yield "Written, and verified", "text", upgrade.written
    if upgrade.patch:
        yield "The patch that upgrades to it, for `git apply`", "diff", upgrade.patch.removesuffix("\n").split("\n")


def _held(held: Held) -> tuple[str, str, str]:
    why = _HELD[held.cause].format(detail=held.detail or "a later release")
    return f"{held.package} {held.at}", f"(newest {held.newest})", why


def _minor(upgrade: Upgrade) -> str:
    """A title is not quoted, and the answer may have come from a file."""
    return "".join(character for character in upgrade.python[:5] if character in "0123456789.")
