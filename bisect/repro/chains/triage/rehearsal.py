"""Runs drafts at releases, as the search will, so that the search gets those trials for nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from repro.axes.axis import Setup
from repro.chains.anchoring import anchor_for
from repro.chains.triage.drafts import Draft
from repro.engine.trials import Spot, Trial, Trials
from repro.envs.anchor import Anchor, Attempt, Candidate
from repro.envs.releases import Release
from repro.errors import Untestable
from repro.intake.pastes.paste import Paste
from repro.scenario.model import Scenario
from repro.scenario.reader import validate
from repro.verdict.failure import Failure
from repro.verdict.oracle import Judgement

_MOST_TRIALS = 80
_OF_A_NAME = ("NameError", "UnboundLocalError")
_OF_SYNTAX = ("SyntaxError", "IndentationError", "TabError")


class OutOfTrials(Exception):
    """So many drafts and versions have shown nothing that more are unlikely to."""


@dataclass(frozen=True)
class Place:
    """A release to try, and the one whose other packages it keeps."""

    subject: str
    release: Release
    beside: Release | None = None
    is_today: bool = False


@dataclass
class Rehearsal:
    paste: Paste
    trials: Trials
    with_options: Callable[[Scenario], Scenario]
    """What the user typed overrides every draft."""
    _anchors: dict[object, Anchor] = field(default_factory=dict)
    _tried: set[str] = field(default_factory=set)

    def scenario(self, draft: Draft, **keys: Any) -> Scenario:
        data = draft.as_keys() | {key: value for key, value in keys.items() if value} | {"folder": draft.folder()}
        return self.with_options(validate(data, lambda _: "the report"))

    def setup(self, draft: Draft, place: Place, attempt: Attempt = "kept") -> Setup:
        """Raises Untestable."""
        scenario, bad = self.scenario(draft), Candidate.of(place.beside or place.release)
        key = scenario.python, scenario.requirements, scenario.model, place.subject, bad
        if (anchor := self._anchors.get(repr(key))) is None:
            anchor = self._anchors[repr(key)] = anchor_for(scenario, self.trials, place.subject, bad)
        if obstacle := place.release.obstacle(anchor.target):
            raise Untestable(obstacle)
        anchor = (anchor.as_of_today() if place.is_today else None) or anchor
        return Setup(scenario, anchor.lock(Candidate.of(place.release), attempt), place.subject)

    def run(self, draft: Draft, place: Place, attempt: Attempt = "kept") -> Trial:
        """Raises OutOfTrials."""
        if len(self._tried) >= _MOST_TRIALS:
            raise OutOfTrials
        spot = Spot("release", place.subject, str(place.release.version))
        try:
            trial = self.trials.run(self.trials.job(self.setup(draft, place, attempt)), spot)
        except Untestable as obstacle:
            trial = self.trials.untestable(spot, obstacle.cause)
        if trial.id not in self._tried:
            self._tried.add(trial.id)
            self.trials.report(trial, self._judgement(trial))
        return trial

    def shown(self, trial: Trial) -> Failure | None:
        """The trial's failure, if it is one that the report shows."""
        failures = () if trial.reading.skip else trial.reading.failures
        return next((each for each in failures if self.paste.symptoms.shows(each) and not is_the_codes_own(each)), None)

    def _judgement(self, trial: Trial) -> Judgement:
        if shown := self.shown(trial):
            return Judgement("bad", shown.summary, shown)
        return Judgement("good", "passed") if passes(trial) else Judgement("skip", summary_of(trial))


def passes(trial: Trial) -> bool:
    return not trial.reading.skip and not trial.reading.failures


def failure_of(trial: Trial) -> Failure | None:
    return None if trial.reading.skip else next(iter(trial.reading.failures), None)


def summary_of(trial: Trial) -> str:
    return trial.reading.skip or next((failure.summary for failure in trial.reading.failures), "passed")


def is_the_codes_own(failure: Failure) -> bool:
    """A name or a syntax error in the pasted code is a fault of the paste, whatever the report says."""
    frames: Sequence[object] = failure.frames
    is_raised_there = not frames or frames[-1] in (failure.place or frames)
    return failure.type in (*_OF_A_NAME, *_OF_SYNTAX) and is_raised_there
