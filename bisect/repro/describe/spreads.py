"""The words for what a flaky search counted and a metric search measured."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from repro.engine.findings import Boundary, Finding, Narrowed, Numbers, OnAxis, Rate, Rates
from repro.journal.result import Evidence
from repro.search.positions import Change
from repro.verdict.failure import Failure
from repro.verdict.metrics import MetricOracle, shown


def headline(found: Narrowed) -> str | None:
    """None where the usual one will do."""
    axis, spread, count = found.axis, found.spread, len(found.flip.candidates)
    before, after = axis.shown(found.flip.before), axis.shown(found.flip.after)
    where = f"one of the {count} {axis.nouns} after {before}, up to {after}" if count > 1 else after
    if isinstance(spread, Numbers) and (main := spread.main):
        moves = (
            f"{'raises' if main.new > main.old else 'lowers'} {_name(found)} by {_amount(main, main.new).lstrip('+-')}"
        )
        if found.status == "found":
            return f"{axis.subject} {after} is the {axis.noun} that {moves}"
        return f"{axis.subject}: {'probably ' * (not isinstance(found, Boundary))}{where}{',' * (count > 1)} {moves}"
    if isinstance(spread, Rates) and not isinstance(found, Boundary):
        return f"{axis.subject} probably changed in {where}"
    if isinstance(spread, Rates) and found.status == "found" and spread.good.failures and axis.name != "date":
        turn = "less" if found.ends.is_fix else "more"
        return f"{axis.subject} {after} is the first {axis.noun} that fails {turn} often"
    return None


def failure_of(finding: Finding) -> Failure | None:
    if isinstance(finding, Narrowed) and isinstance(finding.spread, Numbers) and finding.spread.main:
        return Failure("metric", _name(finding), _told(finding, finding.spread.main))
    if finding.failure and finding.failure.kind == "output":
        from repro.describe.comparing import as_at_the_boundary

        return as_at_the_boundary(finding)
    return finding.failure


def rows(found: OnAxis) -> Iterator[Evidence]:
    axis, spread = found.axis, found.spread
    if isinstance(spread, Numbers):
        yield from _measured(found, spread)
    elif spread and isinstance(found, Narrowed):
        older, newer = map(_rate, (spread.bad, spread.good) if found.ends.is_fix else (spread.good, spread.bad))
        before, after = axis.shown(found.flip.before), axis.shown(found.flip.after)
        yield Evidence("rates", f"up to {before}, {older} failed; from {after} on, {newer}")
        yield Evidence("confidence", f"{found.confidence:.1%}, after {spread.trials} trials")
    elif spread:
        good, bad = axis.shown(found.ends.way[0]), axis.shown(found.ends.bad)
        ends = f"{good} failed {_rate(spread.good)}, {bad} {_rate(spread.bad)}"
        yield Evidence("rates", f"{ends}; all points, {_rate(spread.overall)}")


def _measured(found: OnAxis, numbers: Numbers) -> Iterator[Evidence]:
    axis, whole, steps = found.axis, numbers.whole, numbers.steps

    def line(change: Change) -> str:
        return f"{axis.shown(change.before)} to {axis.shown(change.after)}: {_told(found, change)}"

    if whole:
        yield Evidence("ends", line(whole))
    if len(steps) > 1:
        yield Evidence("steps", "\n".join(["the change came in several steps", *map(line, steps)]))
    elif whole and steps and numbers.is_steady and isinstance(found, Boundary):
        share = abs((steps[0].new - steps[0].old) / (whole.new - whole.old or math.inf))
        yield from [Evidence("steps", f"other {axis.nouns} moved {_name(found)} too")] * (not 0.85 <= share <= 1.15)
    how = "its repeats agree" if numbers.is_steady else "noisy, so compared in pairs of runs"
    told = (
        f"{len(numbers.values)} of {len(found.ends.way)} {axis.nouns} in {sum(map(len, numbers.values.values()))} runs"
    )
    yield Evidence("checked", f"{told}; {_name(found)}: {how}" if whole else told)


def details(found: OnAxis) -> dict[str, Any]:
    """Its keys in the stage's JSON."""
    labels, spread, oracle = found.axis.labels, found.spread, found.context.oracle
    if isinstance(spread, Rates) and isinstance(found, Narrowed):
        chances = {labels[at]: round(chance, 4) for at, chance in spread.chances.items() if chance >= 0.001}
        return {"probabilities": chances, "rates": {"good": asdict(spread.good), "bad": asdict(spread.bad)}}
    if not isinstance(spread, Numbers) or not isinstance(oracle, MetricOracle):
        return {}

    def facts(change: Change) -> dict[str, Any]:
        numbers = {"from": change.old, "to": change.new, "low": change.low, "high": change.high}
        finite = {key: number if math.isfinite(number) else None for key, number in numbers.items()}
        return {"before": labels[change.before], "after": labels[change.after], **finite}

    metric: dict[str, Any] = {
        "name": oracle.name,
        "threshold": oracle.threshold,
        "worse": "higher" if oracle.higher_is_worse else "lower",
    }
    metric |= {"steady": spread.is_steady, "whole": spread.whole and facts(spread.whole)}
    values = {labels[position]: numbers for position, numbers in spread.values.items()}
    return {"metric": {**metric, "steps": list(map(facts, spread.steps)), "values": values}}


def _rate(rate: Rate) -> str:
    return f"{rate.failures} of {rate.runs} runs" + (f" ({rate.failures / rate.runs:.0%})" if rate.runs else "")


def _name(found: OnAxis) -> str:
    assert found.context.scenario.metric
    return found.context.scenario.metric.name


def _told(found: OnAxis, change: Change) -> str:
    name, confidence = _name(found), found.context.trials.options.confidence
    digits = next((n for n in range(4, 12) if shown(change.old, name, n) != shown(change.new, name, n)), 4)
    told = f"{shown(change.old, name, digits)} -> {shown(change.new, name, digits)} ({_amount(change, change.new)}"
    if change.low == change.high or not math.isfinite(change.high - change.low):
        return f"{told})"
    is_steady = isinstance(found.spread, Numbers) and found.spread.is_steady
    kind = "over its repeats" if is_steady else f"{confidence * 100:g}% interval"
    return f"{told}; {kind} {_amount(change, change.low)} to {_amount(change, change.high)})"


def _amount(change: Change, new: float) -> str:
    """The move from the change's old value to this one: in percent, unless that would mean nothing."""
    if change.old > 0 and change.new > 0:
        percent = (new / change.old - 1) * 100
        return f"{percent:+,.0f}%" if abs(percent) >= 10 else f"{percent:+.2g}%"
    return f"{new - change.old:+.4g}"
