"""The stage that searches the values of one setting, with the packages held still."""

import threading
from dataclasses import replace

from repro import progress
from repro.axes.axis import Setup
from repro.axes.settings import SettingAxis, setting_values
from repro.engine.trials import Trial, Trials
from repro.envs import torch_index
from repro.envs.anchor import Anchor
from repro.envs.lock import Lock
from repro.envs.resolver import Resolution, preferences, resolve
from repro.errors import Untestable
from repro.explain.environment import NOT_THE_LIBRARY, Diagnosis, diagnose
from repro.journal.result import Evidence
from repro.scenario.model import Scenario
from repro.search.positions import next_in_walk
from repro.stages.anchoring import requirements_beside, standing_setup, target_for, wants_no_gpu
from repro.stages.ends import companion_finding
from repro.stages.finding import Finding, no_answer
from repro.stages.request import Request
from repro.stages.search import search
from repro.stages.stage import Stage
from repro.verdict.hunt import Judgement


def search_setting(request: Request, trials: Trials) -> Finding:
    assert request.setting
    scenario, key = request.scenario, request.setting.strip()
    listed = scenario.bisect.values if key == scenario.bisect.setting else ()
    values = setting_values(scenario, key, request.good, request.bad, listed)
    locks = _Locks(trials)
    stage = _SettingStage(SettingAxis(scenario, key, values.labels, locks.setup), scenario, trials)
    good, bad = values.good, values.bad
    locks.keep_those_of(stage, bad)
    if good is None and bad == 0 and stage.judge(first := stage.observe(bad)).verdict == "bad":
        stage.learn(first)
        good = _walk_up(stage)
        if good is None:
            headline = f"No value of {key} up to {values.labels[-1]} passes, so that setting does not explain it"
            finding = no_answer(stage, len(values.labels) - 1, bad, "no_good_end", headline, first)
            return finding.adding("try", "Name a --good that passes, or search another --setting or a --package.")
    finding = search(stage, good, bad)
    return _cross_checked(_reworded(finding), locks)


class _Locks:
    """One lock serves every value, unless the setting changes the Python or what is required."""

    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._kept: Lock | None = None
        self._setups: dict[object, Setup] = {}
        self._guard = threading.Lock()

    def keep_those_of(self, stage: Stage, position: int) -> None:
        try:
            self._kept = stage.axis.setup(position).lock
        except Untestable:
            return  # The search reports it as that end's verdict.

    def setup(self, scenario: Scenario) -> Setup:
        needs = (scenario.python, scenario.requirements, scenario.image, wants_no_gpu(scenario))
        with self._guard:
            if needs not in self._setups:
                setup = standing_setup(scenario, self._trials)
                self._setups[needs] = self.like(setup, self._kept) if self._kept else setup
            return replace(self._setups[needs], scenario=scenario)

    def like(self, setup: Setup, other: Lock) -> Setup:
        """The setup with as many of another lock's versions as its Python allows."""
        scenario = setup.scenario
        target = target_for(scenario, self._trials) if scenario.python else setup.lock.target
        anchor = Anchor.dated(target, requirements_beside(scenario, None), None, None, wants_no_gpu(scenario))
        if not anchor.companions:
            return setup
        lock = resolve(Resolution(target, anchor.companions, anchor.as_of, preferences(other)))
        return replace(setup, lock=torch_index.with_cpu_builds(lock) if anchor.cpu else lock)


class _SettingStage(Stage):
    def judge(self, trial: Trial) -> Judgement:
        """Running out of one thing is one failure, though each amount of it may end in another error."""
        judgement = super().judge(trial)
        if judgement.verdict != "skip" or not judgement.failure or not (own := _diagnosis(trial)) or not own.setting:
            return judgement
        hunted = (
            each for trials in list(self.seen.values()) for each in trials if Stage.judge(self, each).verdict == "bad"
        )
        is_same = any(other and other.setting == own.setting for other in map(_diagnosis, hunted))
        return replace(judgement, verdict="bad") if is_same else judgement


def _diagnosis(trial: Trial | None) -> Diagnosis | None:
    if trial is None or trial.job is None or trial.reading.skip or not trial.reading.failures:
        return None
    return diagnose(trial.outcome, trial.reading.failures[0], trial.setup.scenario)


def _walk_up(stage: Stage) -> int | None:
    last = len(stage.axis.labels) - 1
    while (position := next_in_walk(stage.verdicts(), 0, last)) is not None:
        progress.narrowed(f"looking for a {stage.axis.subject} that is enough")
        stage.observe(position)
    return min((position for position, verdict in stage.verdicts().items() if verdict == "good"), default=None)


def _reworded(finding: Finding) -> Finding:
    """A point of this axis is a value. The search knows it only by the axis's name."""
    summary, key = finding.summary, finding.summary.subject
    headline = finding.headline.replace("No setting of", "No value of").replace("these versions do", "these values do")
    for sentence in ("is the first setting that", "the change is in one of", "probably that setting"):
        head, found, tail = headline.partition(sentence)
        headline = head + (found + tail).replace("setting", "value", 1)
    rows = tuple(
        Evidence(row.label, row.text.replace(" settings;", " values;", 1)) if row.label == "checked" else row
        for row in finding.evidence
    )
    finding = replace(finding, headline=headline, evidence=rows)
    diagnosis = _diagnosis(finding.bad) if finding.flip else None
    if diagnosis is None:
        return finding
    if diagnosis.setting == key and summary.find == "fix":
        headline = f"{key} {summary.after} is enough, and {summary.before} is not"
    details = {"environment": {"cause": diagnosis.cause, "setting": diagnosis.setting, "cure": diagnosis.cure}}
    return replace(finding, headline=f"{headline}. {NOT_THE_LIBRARY}", details=finding.details | details)


def _cross_checked(finding: Finding, locks: _Locks) -> Finding:
    """Another Python may bring other versions of the packages, and then those may be the cause."""
    stage, flip, good, bad = finding.stage, finding.flip, finding.good, finding.bad
    if not (stage and flip and good and bad) or not (moved := _moved(good.setup.lock, bad.setup.lock)):
        return finding
    passing, failing = (flip.after, flip.before) if finding.summary.find == "fix" else (flip.before, flip.after)
    for position, own, other, source in ((failing, bad, good, passing), (passing, good, bad, failing)):
        try:
            setup = locks.like(own.setup, other.setup.lock)
        except Untestable:
            continue
        if setup.lock.key == own.setup.lock.key:
            continue
        trial = stage.run(setup, position, stage.start, label=f"with the companions of {stage.axis.shown(source)}")
        verdict = stage.judge(trial).verdict
        if verdict == stage.judge(other).verdict:
            pair = (trial, own) if verdict == "good" else (own, trial)
            return companion_finding(stage, passing, failing, *pair)
        if verdict != "skip":
            moved &= _moved(setup.lock, other.setup.lock)
    if moved:
        names = ", ".join(sorted(moved))
        return finding.adding("swapped", f"{names} moved too, and could not be tried apart from {stage.axis.subject}")
    return finding.adding("swapped", "the packages that moved with it are not the cause")


def _moved(one: Lock, other: Lock) -> set[str]:
    moves = one.moves_to(other)
    return {move.name for move in moves if move.before and move.after and move.before.version != move.after.version}
