"""The sentences of the answer about a project's floors."""

from collections.abc import Iterator

from repro.describe.bump.words import Listing, Quote, aligned, count, listed, symptom_rows
from repro.journal.bump import Finding
from repro.journal.ranges import Bound, Bounds

NOTES = {
    "no wheels": "{version} has no wheel for a Python that the project supports",
    "untestable": "{version} cannot be tested: {why}",
    "unsettled": "{why}",
    "unsteady": "{spot} both passed and failed, so no release is named",
    "other packages": "it fails beside the packages of its time, and passes beside others",
    "together": "lower releases pass alone, but not beside the other floors",
    "between": "the releases between the two cannot be tested",
    "no python": "the project passes on no Python that can install it",
    "not run": "{tests} of today did not run on {version}, such as {first}",
    "out of time": "time ran out",
}


def headline(bounds: Bounds, quote: Quote) -> str:
    wrong = [each for each in bounds.bounds if each.last_failing]
    if len(wrong) == 1 and (only := wrong[0]).lowest_passing:
        claim = f"not {quote(only.declared)}" if only.declared else "and none is declared"
        return f"The floor of {quote(only.package)} is {quote(only.lowest_passing)}, {claim}"
    if wrong:
        needed = listed([quote(f"{each.package}>={each.lowest_passing or '?'}") for each in wrong])
        return f"{count(len(wrong), 'floor')} {'is' if len(wrong) == 1 else 'are'} too low: the tests need {needed}"
    if bounds.status != "passed":
        opening = "Out of time" if bounds.out_of_time else "Inconclusive"
        return f"{opening}: {'the floors are not all verified' if bounds.bounds else 'no floor was tested'}"
    if not bounds.bounds:
        return "The project has no direct dependencies, and so no floors"
    if untested := [quote(each.package) for each in bounds.bounds if each.verdict == "untested"]:
        return f"No floor is false. That of {listed(untested)} is untested, and the lowest testable release passes"
    if missing := [quote(f"{e.package}>={e.lowest_passing}") for e in bounds.bounds if e.verdict == "missing"]:
        return f"No floor is false. Where there is none, the oldest release that installs passes: {listed(missing)}"
    few = {1: "The floor is true", 2: "Both floors are true"}
    return few.get(len(bounds.bounds), f"All {len(bounds.bounds)} floors are true")


def facts(bounds: Bounds, finding: Finding, quote: Quote) -> Iterator[tuple[str, str]]:
    for bound in bounds.bounds[max(finding.group - 1, 0) : finding.group]:
        passing = f", and {quote(bound.lowest_passing)} passes" if bound.lowest_passing else ""
        failing = quote(f"{bound.package} {bound.last_failing}")
        yield "declared", quote(bound.requirement)
        yield "found", f"{failing} fails{passing}, on Python {quote(bound.python)}"
        yield from symptom_rows(bound.symptom, quote) if bound.symptom else ()
        yield from (("advice", quote(sentence)) for sentence in (bound.symptom.advice if bound.symptom else ()))


def lists(bounds: Bounds) -> Iterator[Listing]:
    if bounds.bounds:
        head = ("requirement", "floor", "lowest passing", "Python", "")
        yield "Floors", "text", aligned([head, *map(_row, bounds.bounds)])
    for each in bounds.together:
        lines = [f"Python {each.python}: {' '.join(each.pins)}", *filter(None, [each.failure])]
        yield "Together, these fail" if each.failure else "Together, verified", "text", lines
    if bounds.written:
        yield "Written", "text", bounds.written
    if bounds.patch:
        yield "The patch that corrects them, for `git apply`", "diff", bounds.patch.removesuffix("\n").split("\n")


def _row(bound: Bound) -> tuple[str, ...]:
    note = "; ".join(filter(None, (bound.note, bound.lowest_tested and f"{bound.lowest_tested} passes")))
    return bound.requirement, bound.verdict, bound.lowest_passing or "-", bound.python or "-", note
