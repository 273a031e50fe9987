"""The answer of `repro triage`: a search's answer with the repairs that it rests on, or what the report lacks."""

from collections.abc import Sequence
from dataclasses import replace

from repro.journal.result import Evidence, Result
from repro.journal.triage import Lack, LackKind, Newest, Repair, RepairKind

_REPAIRS: dict[RepairKind, str] = {
    "joined": "Joined the code at lines {what} of the report.",
    "one block": "Ran the code at line {what} of the report without the blocks that it does not need.",
    "prompts": "Took the prompts and the output out of a pasted session.",
    "not python": "Left out the lines that are not Python in the block at line {what} of the report.",
    "inline": "Took `{what}` from a sentence.",
    "traceback": "Took `{what}` from the traceback.",
    "file": "Saved a block as `{what}`.",
    "command": "Ran the code as the report does, with `{what}`.",
    "checked": "Gave the code to the tool that the report is about, with `{what}`.",
    "awaited": "Ran the statements that await in an event loop, as a notebook does.",
    "unquoted": "Took what differs between the report's versions for its problem. The report does not quote that.",
    "unquoted error": "Took `{what}`, in which the code ends, for the problem. The report quotes no error.",
    "called": "Called `{what}`, which nothing calls.",
    "pytest": "Ran the tests with pytest.",
    "import": "Added `{what}`.",
    "install": "Installed `{what}`, which a trial asked for.",
    "unlisted": "Took the import for the package `{what}`, which has the version that the report names.",
    "tiny": "Used tiny stand-ins for hub models, and emulated CUDA where there is no GPU.",
    "workload": "Ran the built-in workload, with a tiny {what} model and the report's settings, in place of its job.",
    "dropped": "Left out `{what}`, which fails with `{detail}`.",
    "cut": "Left out the statements after the one that fails.",
    "shown": "Compared the value of `{what}`, since the code shows none.",
    "caught": "Compared what `{what}` raises, since the report shows two exceptions.",
    "listed versions": "Used the versions that the report lists: `{what}`.",
    "version": "Took {detail} for {what}, which is not on the index.",
    "newest": "Started at {what}, since the report names no version. `--date` starts at that day's newest release.",
}
_LACKS: dict[LackKind, str] = {
    "code": "Code that shows the problem. The report holds none that can run.",
    "named script": "The script `{what}`, which the report runs and does not include.",
    "subject": "The name and the version of the package at fault. `--package NAME` gives the name.",
    "name": "The definition of `{what}`. The code uses that name, and nothing defines it.",
    "module": "The module `{what}`. It is not in the report, and the report lists no package of that name.",
    "file": "The data file `{what}`, or code that makes it.",
    "network": "An example that needs no network. The code stops with `{what}`.",
    "gpus": "A machine with GPUs. The report's job uses {what}, and this machine has too few.",
    "weights": "A run with the real weights of `{what}`, or an example that fails with a tiny model.",
    "time": "A smaller example. The code did not finish in {what} seconds.",
    "other error": "Code that gets as far as the problem. With {what} it stops with `{detail}`.",
    "passes": "The exact versions, and whatever else the failure needs. The code runs without it on {what}.",
    "no difference": "Code that prints or asserts what is wrong, with its output as text on a version that works. "
    "Nothing that the report shows differs on {what}.",
    "untestable": "An environment in which it can run. {what} cannot be tested here: `{detail}`.",
    "version": "The version of {what} that fails, and one that works.",
}
_NEWEST = {
    "bad": "{subject} {point}, the newest release, is still affected",
    "good": "{subject} {point}, the newest release, is not affected",
    "skip": "{subject} {point}, the newest release, gives no verdict: {reason}",
}
_LONGEST_QUOTE = 200


def triaged(result: Result, repairs: Sequence[Repair], newest: Newest | None, others: Sequence[str]) -> Result:
    """`others` are the headlines of the searches that found nothing."""
    rows = [Evidence("newest", _NEWEST[newest.verdict].format_map(vars(newest)))] if newest else []
    rows += [Evidence("also tried", headline) for headline in others]
    missing = ["A version that works."] if result.status == "no_good_end" else []
    missing += [f"Whatever else the failure needs: {result.headline}."] * (result.status == "not_reproduced")
    return _with_lists(replace(result, evidence=(*rows, *result.evidence)), repairs, missing, newest)


def unreproduced(name: str, lacks: Sequence[Lack], repairs: Sequence[Repair], output: str) -> Result:
    result = Result("bisect", "not_reproduced", "This report could not be reproduced", name, output=output)
    return _with_lists(result, repairs, [_filled(_LACKS[lack.kind], lack) for lack in lacks], None)


def _with_lists(result: Result, repairs: Sequence[Repair], missing: list[str], newest: Newest | None) -> Result:
    done = list(dict.fromkeys(_filled(_REPAIRS[repair.kind], repair) for repair in repairs))
    lists = {"missing": missing, "repairs": done}
    rows = (Evidence(label, "\n".join(lines).replace("`", "")) for label, lines in lists.items() if lines)
    fate = newest and {"subject": newest.subject, "point": newest.point, "verdict": newest.verdict}
    details = {**result.details, "repairs": done, "missing": missing, "newest": fate}
    return replace(result, evidence=(*result.evidence, *rows), details=details)


def _filled(template: str, facts: Repair | Lack) -> str:
    what, detail = (" ".join(text.replace("`", "'").split())[:_LONGEST_QUOTE] for text in (facts.what, facts.detail))
    return template.format(what=what, detail=detail)
