"""A stage for each package that an upgrade moves: all its releases on the way, and the breaks among them."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from repro import progress
from repro.chains.releases import release_of
from repro.chains.upgrade.outlook import Outlook
from repro.chains.upgrade.survey import Hit
from repro.describe.findings import described
from repro.engine.trials import Trial, Trials
from repro.envs import index
from repro.journal.result import StageSummary


def stages_of(outlook: Outlook, trials: Trials) -> tuple[StageSummary, ...]:
    if not outlook.survey:
        return ()
    suite, hits = outlook.survey.suite, outlook.survey.hits
    # Each search judged the trials by its own tests. The record says whether the whole suite passed.
    with progress.shown_by(progress.Progress()):
        for trial in trials.finished():
            trials.report(trial, suite.baseline.judge(trial.reading))
    names = dict.fromkeys((*(hit.package for hit in hits), *outlook.moves))
    return tuple(
        stage
        for name in names
        for stage in _stage(name, [hit for hit in hits if hit.package == name], outlook, trials.finished())
    )


def _stage(name: str, hits: list[Hit], outlook: Outlook, ran: list[Trial]) -> Iterator[StageSummary]:
    suite = outlook.suites[0]
    low, high = release_of(suite.before, name), release_of(suite.after, name)
    if not low or not high or low.version >= high.version:
        return
    between = (each for each in index.regular(index.releases(name)) if low.version < each.version < high.version)
    points = tuple(str(each.version) for each in (low, *between, high))
    found = sorted((described(hit.release).stage for hit in hits if hit.release), key=lambda s: Version(s.after or "0"))
    marks = {low.version: "now"}
    if safe := outlook.passing and release_of(outlook.passing.setup.lock, name):
        marks[safe.version] = "safe"
    marks |= {Version(stage.after): "break" for stage in found if stage.after}
    # A trial of another package's search counts for a release only if it passed: a failure may be the other's.
    passed = (trial for trial in ran if trial.job and suite.baseline.judge(trial.reading).verdict == "good")
    sides = (hit.bad for hit in hits), (hit.good for hit in hits if hit.good)
    own = {pin.release: each.id for each in (*passed, *sides[0], *sides[1]) if (pin := each.setup.lock.get(name))}
    details = {"marks": {str(version): mark for version, mark in marks.items()}, "trials": own}
    stage = (
        found[0]
        if found
        else StageSummary("release", name, status="not_reproduced" if safe == high else "inconclusive")
    )
    flips = tuple((each.before, each.after) for each in found if each.before and each.after)
    yield replace(stage, points=points, flips=flips, details=details)
