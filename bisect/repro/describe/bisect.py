"""The answer of `repro bisect`. One search gives it, and the others become rows of evidence."""

from collections.abc import Iterator
from typing import Any

from repro.describe.advice import for_missing_module
from repro.describe.commands import CommandLine
from repro.describe.findings import described
from repro.describe.spreads import failure_of
from repro.describe.trial import diagnosed, diagnosis_of, output_of
from repro.describe.why import told as told_why
from repro.engine.findings import Boundary, Chain, Finding, Narrowed, NoAnswer
from repro.engine.request import Request
from repro.journal.result import Evidence, NextStep, Result, StageSummary


def result_of(chain: Chain, request: Request, line: CommandLine) -> Result:
    main, told = chain.main, described(chain.main)
    every = [described(finding) for finding in chain.findings]
    stages = tuple(each.stage for each in every)
    rows = [Evidence(_label(e.stage), e.headline) for e, f in zip(every, chain.findings, strict=True) if f is not main]
    if request.find_fix and not any(stage.axis == "release" or stage.find == "fix" for stage in stages):
        rows.append(Evidence("note", "--find-fix follows releases only. Here, give a --good that is newer than --bad"))
    if main.subject == "python" and (request.commits or request.why):
        rows.append(Evidence("note", "--commits and --why follow packages only, and not Python itself"))
    is_answer, is_hang = main.status in ("found", "range"), main.failure and main.failure.kind == "hang"
    shown = (main.shown if isinstance(main, NoAnswer) else None) or (main.bad if is_hang else None)
    advice, step = for_missing_module(shown, line) or (None, None)
    if isinstance(main, NoAnswer) and "differs" in main.facts:
        advice = Evidence("differs", f"both ends pass, but their output differs: {main.facts['differs']}")
        step = NextStep("Hunt that difference", line.changed("--compare"))
    rows += [advice if advice and row.label == "try" else row for row in told.rows]
    steps = _next_steps(chain, request, line) if is_answer and told.stage.axis == "release" else filter(None, [step])
    return Result(
        "bisect",
        main.status,
        told.headline if told.headline.startswith(main.subject) else told.headline[:1].upper() + told.headline[1:],
        request.scenario.name,
        culprit=main.culprit,
        failure=failure_of(main),
        stages=stages,
        changes=chain.changes,
        commit=main.commit if isinstance(main, Boundary) else None,
        pin=next((finding.pin for finding in reversed(chain.findings) if finding.pin), None),
        evidence=(*rows, *diagnosis_of(main.bad or shown, told.stage if is_answer else None)),
        output=output_of(shown) if shown else "",
        next_steps=tuple(steps),
        good_trial=main.good.id if main.good else None,
        bad_trial=main.bad.id if main.bad else None,
        details=dict(pair for finding in chain.findings for pair in _details(finding)),
        why=(told_why(chain.why),) if chain.why else (),
    )


def _label(stage: StageSummary) -> str:
    if (stage.axis, stage.subject) == ("setting", "python"):
        return "minor"
    return "fix" if (stage.axis, stage.find) == ("release", "fix") else stage.axis


def _next_steps(chain: Chain, request: Request, line: CommandLine) -> Iterator[NextStep]:
    if not request.commits and chain.main.subject not in ("torch", "python"):
        yield NextStep("Find the commit", line.changed("--commits"))
    if not request.both_sides and chain.counterpart:
        yield NextStep(f"See what {chain.counterpart} offers", line.changed("--both-sides"))


def _details(finding: Finding) -> Iterator[tuple[str, Any]]:
    if other := finding.remark("other side"):
        yield "other_side", {"package": finding.subject, "pin": other.facts["pin"]}
    if isinstance(finding, Narrowed) and finding.remark("time"):
        yield "out_of_time", True
    if isinstance(finding, Boundary) and finding.axis.name == "setting" and (found := diagnosed(finding.bad)):
        yield "environment", {"cause": found.cause, "setting": found.setting, "cure": found.cure}
