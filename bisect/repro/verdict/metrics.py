"""Reads a trial's number, and judges it against a threshold."""

import math
import re
from dataclasses import dataclass, replace
from statistics import fmean

from repro.runners.outcome import Outcome
from repro.scenario.model import Metric
from repro.search.positions import Verdict
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement, Oracle, Reading
from repro.verdict.tracebacks import plain_text

_NUMBER = r"[-+\u2212]?(?:(?:\d(?:[,_]?\d){0,40}(?:\.\d{0,40})?|\.\d{1,40})(?:e[-+]?\d{1,4})?|nan\b|inf(?:inity)?\b)"
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_TIMED = re.compile(r"time|sec|latency|duration|elapsed|throughput|speed|took|wall|fps|(?:[_/ ]|^)[mun]?s$", re.I)


@dataclass(frozen=True)
class Measured(Reading):
    number: float = math.nan


def measured(reading: Reading, outcome: Outcome, metric: Metric) -> Reading:
    """The reading with its number. One beyond the scenario's threshold is a failure, and a missing one a skip."""
    if reading.skip or reading.failures:
        return reading
    try:
        number = number_in(outcome, metric)
    except ValueError as reason:
        return replace(reading, skip=str(reason))
    failure = MetricOracle.of(metric).judge_number(number).failure
    return Measured(None, (failure,) if failure else (), reading.tests_passed, reading.outputs, number=number)


def number_in(outcome: Outcome, metric: Metric) -> float:
    """What the trial printed last under that name, or else what repro measured. Raises ValueError with the reason."""
    number = _printed(outcome, metric)
    if number is None and metric.pattern is None:
        number = _gauged(outcome, metric.name)
    if number is None:
        wanted = f"matches `{metric.pattern}`" if metric.pattern else f"reads like `{metric.name}: 1.5`"
        raise ValueError(f"no line of its output {wanted}")
    if not math.isfinite(number):
        raise ValueError(f"its {metric.name} is {number}")
    return number


def is_timed(metric: Metric) -> bool:
    """Whether the name says that the machine's load moves the number."""
    return bool(_TIMED.search(metric.name))


def shown(number: float, name: str, digits: int = 4) -> str:
    # A script may print a peak_memory of its own, in any unit.
    if name == "peak_memory" and number >= 1 << 20:
        return f"{number / (1 << 20):,.{max(digits - 3, 1)}f} MiB"
    return f"{number:,.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"


def _printed(outcome: Outcome, metric: Metric) -> float | None:
    name = r"[-_ ]".join(map(re.escape, re.split(r"[-_ ]", metric.name.strip())))
    usual = rf"""(?i)(?<![\w/.-]){name}["']?[ \t]{{0,40}}[:=][ \t]{{0,40}}(?:["']|[\w.]{{1,20}}\(\[?)?({_NUMBER})"""
    pattern = re.compile(metric.pattern or usual, re.M)
    for rank in outcome.ranks:
        for log in (rank.stdout, rank.stderr):
            if found := [match[1] for match in pattern.finditer(plain_text(log)) if match[1]]:
                return _parsed(found[-1].strip(), metric.name)
    return None


def _parsed(text: str, name: str) -> float:
    plain = text.replace("\u2212", "-")
    try:
        return float(plain.replace(",", "") if _GROUPED.fullmatch(plain) else plain)
    except ValueError:
        raise ValueError(f"its {name}, `{text[:40]}`, is not a number like 1.5") from None


def _gauged(outcome: Outcome, name: str) -> float | None:
    if noted := [note.get("value") for note in outcome.noted("metric") if note.get("name") == name]:
        return fmean(value if isinstance(value, int | float) else math.nan for value in noted)
    if name == "peak_memory":
        return max((rank.peak_memory for rank in outcome.ranks if rank.peak_memory), default=None)
    return outcome.seconds if name == "seconds" else None


@dataclass(frozen=True)
class MetricOracle(Oracle):
    """Hunts a number beyond a threshold. A trial that fails gives no number, so it is a skip."""

    name: str = ""
    threshold: float | None = None
    higher_is_worse: bool = True
    presumed: Verdict = "good"
    """The verdict on any number for as long as there is no threshold."""

    @classmethod
    def of(cls, metric: Metric) -> "MetricOracle":
        return cls(name=metric.name, threshold=metric.threshold, higher_is_worse=metric.worse != "lower")

    def judge(self, reading: Reading) -> Judgement:
        if isinstance(reading, Measured):
            return self.judge_number(reading.number)
        failure = next(iter(reading.failures), None)
        return Judgement("skip", reading.skip or (failure.summary if failure else "it gave no number"), failure)

    def judge_number(self, number: float) -> Judgement:
        told = shown(number, self.name)
        if self.threshold is None:
            return Judgement(self.presumed, f"{self.name}: {told}")
        if number <= self.threshold if self.higher_is_worse else number >= self.threshold:
            return Judgement("good", f"{self.name}: {told}")
        side = "above" if self.higher_is_worse else "below"
        failure = Failure("metric", self.name, f"{told} is {side} {shown(self.threshold, self.name)}")
        return Judgement("bad", failure.summary, failure)
