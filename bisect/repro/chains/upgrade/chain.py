"""Lists the breaks between the present state and the newest releases, then finds the newest set that passes."""

from collections.abc import Sequence
from functools import partial

from packaging.version import Version

from repro.axes.axis import Setup
from repro.chains.bump.chain import deliver
from repro.chains.bump.dossier import Doubt
from repro.chains.bump.present import present_state, unpinned_in
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.suite import Suite
from repro.chains.bump.writing.edits import Edit, Proof
from repro.chains.bump.writing.raising import edits_up_to
from repro.chains.upgrade.answer import result_of
from repro.chains.upgrade.hunts import apart_from
from repro.chains.upgrade.outlook import Outlook
from repro.chains.upgrade.reach import Reach, reach_of
from repro.chains.upgrade.survey import Hit, Survey
from repro.engine.trials import OutOfTime, Spot, Trial, Trials
from repro.envs.agreement import mixed, needs_between
from repro.envs.lock import Lock
from repro.errors import Untestable
from repro.journal.result import Result
from repro.search.subsets import Changes, with_needs


def upgrade(request: BumpRequest, named: Sequence[str], trials: Trials, latest: bool) -> Result:
    """The result still lacks its trials."""
    outlook = Outlook()
    with using_indexes_of(request):
        try:
            if suite := present_state(request, trials, outlook):
                outlook.reach = reach_of(suite.locks, suite.before, named, latest)
                _look_ahead(suite, outlook.reach, outlook)
                _write(request, suite, outlook)
        except OutOfTime:
            outlook.out_of_time = True
        if (outlook.reach or outlook.out_of_time) and not outlook.passing and (request.write or request.patch):
            facts = {"why": "no newer set was verified"}
            outlook.remarks.append(Doubt("not written" if request.write else "no patch", facts))
        return result_of(outlook, request, trials)


def _look_ahead(suite: Suite, reach: Reach, outlook: Outlook) -> None:
    try:
        newest = outlook.newest = _run_newest(suite, reach, outlook)
    except Untestable as obstacle:
        outlook.doubts.append(Doubt("no newest", {"why": obstacle.cause}))
        return
    if not suite.changes and (free := unpinned_in(suite)):
        outlook.remarks.append(Doubt("newest already", {"packages": free}))
    if suite.before.target.conda:
        outlook.remarks.append(Doubt("conda stays"))
    if (judgement := suite.baseline.judge(newest.reading)).verdict == "skip":
        outlook.doubts.append(Doubt("no newest", {"why": judgement.reason}, newest))
        return
    outlook.survey = survey = Survey(suite, outlook.doubts)
    baseline = suite.baseline
    while baseline.new_in(newest.reading) and not outlook.doubts:
        hits, applied = survey.explain(suite.before, newest, baseline)
        _limit(outlook.limits, hits, applied, suite.before, suite)
        failures = [failure for hit in hits for failure in hit.failures]
        if not failures or not all(failure.test for failure in failures):
            break
        baseline = apart_from(baseline, failures)
    outlook.on_the_way = len(survey.hits)
    _find_safe(survey, outlook.reach or reach, outlook)


def _run_newest(suite: Suite, reach: Reach, outlook: Outlook) -> Trial:
    """One package whose newest release does not install must not hide the breaks of all others. Raises Untestable."""
    while True:
        suite.after = reach.newest({})
        trial = _run(suite, suite.after, "the newest releases")
        if not (lesser := reach.without_what_failed(suite.after, trial.outcome.untestable or "")):
            return trial
        reach = outlook.reach = lesser


def _find_safe(survey: Survey, reach: Reach, outlook: Outlook) -> None:
    """Holds each culprit at its last good release and upgrades the rest. That may show a break that was hidden."""
    suite, limits = survey.suite, outlook.limits
    while not any(doubt.topic == "unsteady" for doubt in outlook.doubts):
        held = ", ".join(f"{name} {version}" for name, version in limits.items())
        try:
            trial = _run(suite, reach.newest(limits), f"the newest releases beside {held}")
        except Untestable as obstacle:
            outlook.doubts.append(Doubt("no safe set", {"why": obstacle.cause}))
            return
        judgement, earlier = suite.baseline.judge(trial.reading), dict(limits)
        if judgement.verdict == "good":
            outlook.passing = trial
            return
        if judgement.verdict == "bad":
            base = _base(survey, trial.setup.lock, limits)
            is_conflict = outlook.is_of_holding_back(suite.baseline.new_in(trial.reading), limits)
            hits = survey.conflict(base, trial, limits) if is_conflict else []
            hits, applied = (hits, frozenset[str]()) if hits else survey.explain(base, trial, suite.baseline)
            _limit(limits, hits, applied, base, suite)
        if limits == earlier:
            outlook.doubts.append(Doubt("no safe set", {"why": judgement.reason}, trial))
            return


def _base(survey: Survey, failing: Lock, limits: dict[str, str]) -> Lock:
    """A lock that passes with the culprits as far up as they go, since a break depends on what stands beside it."""
    suite = survey.suite
    if len(limits) > 1:
        lock = mixed(suite.before, failing, with_needs(limits, needs_between(suite.before, failing)))
        if suite.passes(lock, Spot("package", "moving", ", ".join(limits))):
            return lock
    for good in (hit.good for hit in reversed(survey.hits) if hit.good):
        pins = (pin for pin in good.setup.lock.pins if pin.name in limits)
        is_within = all(Version(pin.release) <= Version(limits[pin.name]) for pin in pins)
        if is_within and suite.baseline.judge(good.reading).verdict == "good":
            return good.setup.lock
    return suite.before


def _limit(limits: dict[str, str], hits: Sequence[Hit], applied: Changes, base: Lock, suite: Suite) -> None:
    """Of packages that fail only together, one is held. Where no release is to blame, all that the cause takes stay."""
    # A break that a later release mends holds nothing back.
    whole = [hit for hit in hits if hit.good and suite.baseline.judge(hit.good.reading).verdict == "good"]
    binding = (hit for hit in hits if not any(each.package == hit.package and each.is_after(hit) for each in whole))
    found = [
        (hit.package, hit.last_good)
        for hit in binding
        if hit.release and hit.last_good and not hit.release.ends.is_fix and hit.package not in hits[0].partners
    ]
    for name, version in found or _as_they_are(applied, base):
        limits[name] = min(limits.get(name, version), version, key=Version)


def _as_they_are(applied: Changes, base: Lock) -> list[tuple[str, str]]:
    return [(pin.name, pin.release) for pin in base.pins if pin.name in applied and not (pin.url or pin.tree)]


def _run(suite: Suite, lock: Lock, label: str) -> Trial:
    return suite.run_whole(Setup(suite.scenario, lock), Spot("package", "", label))


def _write(request: BumpRequest, suite: Suite, outlook: Outlook) -> None:
    if outlook.passing and (request.write or request.patch):
        passes = partial(suite.passes, spot=Spot("package", "", "what is written"))
        proof = Proof(suite.locks.locker, outlook.passing.setup.lock, passes)

        def edits() -> list[Edit]:
            assert outlook.reach
            made, installed = edits_up_to(proof, suite.before, outlook.ceilings, outlook.reach.binding)
            if other := [str(move.after) for move in proof.safe.moves_to(installed) if move.after]:
                outlook.remarks.append(Doubt("written otherwise", {"packages": other}))
            return made

        deliver(edits, request, outlook, suite.trials)
