"""One finding as a headline, rows of evidence and a stage of the JSON."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from repro.describe import flips, sentences, spreads
from repro.engine.findings import Blame, Finding, LocksDiffer, Narrowed, NoAnswer, NotSearched, OnAxis, Remark
from repro.engine.search import stage_of
from repro.envs.lock import Move
from repro.journal.result import Evidence, StageSummary
from repro.verdict.metrics import shown


@dataclass(frozen=True)
class Described:
    headline: str
    rows: tuple[Evidence, ...]
    stage: StageSummary


def described(finding: Finding) -> Described:
    match finding:
        case NotSearched(axis=axis, cause=cause):
            lead = "The packages of one date cannot be tested" if axis == "date" else "not searched"
            stage = StageSummary(axis, finding.subject, finding.find)
            told = Described(f"{lead}: {' '.join(cause.splitlines())}", (), stage)
        case Blame():
            told = _blame(finding)
        case _:
            assert isinstance(finding, OnAxis)
            told = _on_axis(finding)
    if finding.context.scenario.compare:
        from repro.describe import comparing

        told = replace(told, rows=(*comparing.rows(finding), *told.rows))
    other = finding.remark("other side")
    return Described(
        f"with {other.facts['held']}: {told.headline}" if other else told.headline,
        (*told.rows, *(_row(remark, finding) for remark in finding.remarks if remark.topic in sentences.REMARKS)),
        replace(told.stage, status=finding.status, details={**told.stage.details, **finding.details}),
    )


def _on_axis(finding: OnAxis) -> Described:
    # Where trials are weighed, a point's first verdict says little, and so do the flips between such verdicts.
    stage = stage_of(finding.axis, finding.ends, finding.verdicts)
    is_weighed = finding.context.is_flaky or finding.context.scenario.metric
    stage = replace(stage, flips=() if is_weighed else stage.flips, details=spreads.details(finding))
    if isinstance(finding, Narrowed):
        rows = (*flips.rows(finding, stage), *spreads.rows(finding))
        return Described(spreads.headline(finding) or flips.headline(finding), rows, flips.stage(finding, stage))
    if isinstance(finding, LocksDiffer):
        point = finding.axis.shown(finding.position)
        return Described(f"{finding.subject} {point} passes or fails depending on the other packages", (), stage)
    assert isinstance(finding, NoAnswer)
    headline, advice = (template.format_map(_words(finding)) for template in _templates(finding))
    if finding.reason == "none passes" and finding.ends.is_fix:
        stage = replace(stage, before=finding.axis.labels[finding.position])
    return Described(headline, (*spreads.rows(finding), *[Evidence("try", advice)] * bool(advice)), stage)


def _templates(finding: NoAnswer) -> tuple[str, str]:
    headline, advice = sentences.REASONS[finding.reason]
    good = finding.judgements.get(-1 if finding.ends.good is None else finding.ends.good)
    if finding.reason == "passes" and good and good.failure:
        return headline, sentences.SWAPPED_ENDS
    if finding.reason == "none passes" and finding.ends.is_fix:
        is_last = finding.position == len(finding.axis.labels) - 1
        rest = "" if is_last else ", and those after it cannot be tested or fail in another way"
        return sentences.NO_VALUE if finding.axis.name == "setting" else (sentences.NO_FIX + rest, "")
    if finding.reason == "good end does not pass" and finding.context.scenario.metric:
        return sentences.REASONS["no number"]
    return headline, advice


def _words(finding: NoAnswer) -> dict[str, object]:
    axis, ends, metric = finding.axis, finding.ends, finding.context.scenario.metric
    judgement, point = finding.judgements.get(finding.position), axis.shown(finding.position)
    its, other = ("passes", "fails") if finding.facts.get("passes") else ("fails", "passes")
    words: dict[str, object] = {"subject": axis.subject, "point": point, "name": f"{axis.subject} {point}"}
    words |= {"noun": axis.noun, "nouns": axis.nouns, "first": axis.labels[0], "last": axis.labels[-1]}
    words |= {"good": axis.shown(ends.way[0]), "bad": axis.shown(ends.bad), "why": judgement and judgement.reason}
    words |= {"metric": metric.name, "threshold": shown(metric.threshold or 0, metric.name)} if metric else {}
    return words | {"its": its, "other": other, **finding.facts}


def _row(remark: Remark, finding: Finding) -> Evidence:
    label, template = sentences.REMARKS[remark.topic]
    facts = {key: described(fact).headline if isinstance(fact, Finding) else fact for key, fact in remark.facts.items()}
    files = f"{facts.get('differing')} file{'s' * (facts.get('differing') != 1)}"
    return Evidence(label, template.format(subject=finding.subject, files=files, **facts))


def _blame(blame: Blame) -> Described:
    move, count = blame.moves[blame.subject], len(blame.moves)
    told = " with ".join(_moves(blame.moves[name] for name in blame.suspects))
    cause = {
        "found": f"the cause is {told}",
        "range": f"the cause is among: {told}",
        "inconclusive": f"{told} looked like the cause, but that did not hold when it was run again: try --flaky",
    }[blame.verdict]
    before, after = (pin.version if pin else None for pin in (move.before, move.after))
    confidence = None if blame.verdict == "inconclusive" else 1.0
    stage = StageSummary("package", move.name, "regression", before, after, blame.suspects, confidence)
    headline = f"of {count} package{'s' * (count > 1)} that moved, {cause}"
    return Described(headline, (), replace(stage, points=tuple(sorted(blame.moves))))


def _moves(moves: Iterator[Move]) -> Iterator[str]:
    for move in moves:
        if move.before and move.after:
            yield f"{move.name} {move.before.version} -> {move.after.version}"
        else:
            yield f"adding {move.name} {move.after.version}" if move.after else f"removing {move.name}"
