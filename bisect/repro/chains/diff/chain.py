"""Runs both sides as they are, rebuilds them, and searches on if the rebuilt pair behaves like the real one."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

from repro.chains.bump.chain import inquire
from repro.chains.bump.comparing import compare
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.states.locks import without_installer
from repro.chains.diff.answer import result_of
from repro.chains.diff.inquest import Inquest
from repro.chains.diff.pairs import AsTheyAre, Rebuilt, as_they_are, rebuilds, setup_as_it_is
from repro.chains.diff.sides import image_side
from repro.describe.diff import Names, Unlike
from repro.engine.budget import Budget
from repro.engine.trials import OutOfTime, Trials
from repro.envs import scope
from repro.envs.lock import Lock
from repro.envs.lockfiles.sides import Sides
from repro.journal.result import Result
from repro.runners.choice import open_runner
from repro.scenario.model import Scenario

_NOTHING = frozenset[str]()
# As for a release: `outside` rests on five passes and two failures.
_PASSES, _FAILURES = 5, 2


def diff(request: BumpRequest, names: Names, trials: Trials, is_here: bool = False) -> Result:
    """`is_here` lets an environment of this machine run as it is. The result still lacks its trials."""
    inquest = Inquest()
    with using_indexes_of(request), _on_this_machine(request, trials, is_here) as beside:
        try:
            if rebuilt := _faithful_pair(request, inquest, trials, is_here, beside):
                inquire([rebuilt], request, inquest)
            elif inquest.status == "passed" and isinstance((suite := inquest.suites[0]).locks.before, Lock):
                inquest.good_fails = bool(suite.run(_NOTHING).reading.failures)
        except OutOfTime:
            inquest.out_of_time = True
    return result_of(inquest, request, names)


def diff_images(
    good: str, bad: str, scenario: Scenario, trials: Trials, commits: bool = False, repo: str | None = None,
    why: Budget | None = None,
) -> Result:  # fmt: skip
    """For the final pair of a list of tags."""
    folder = scenario.folder.resolve()
    sides = Sides(image_side(good, folder), image_side(bad, folder))
    plain = scenario.model_copy(update={"image": None, "expect": None})
    request = BumpRequest((plain,), sides, folder, commits=commits, repositories={"": repo} if repo else {}, why=why)
    return diff(request, Names(good, bad), trials)


@contextmanager
def _on_this_machine(request: BumpRequest, trials: Trials, is_here: bool) -> Iterator[Trials | None]:
    """A second runner, where one side is an image and the other an environment here."""
    sides = (request.sides.before, request.sides.after)
    if is_here and trials.runner.name != "local" and any(side.listing and side.listing.interpreter for side in sides):
        with closing(open_runner("local", ())) as runner:
            yield Trials(runner, trials.journal, trials.options)
    else:
        yield None


def _faithful_pair(
    request: BumpRequest, inquest: Inquest, trials: Trials, is_here: bool, beside: Trials | None
) -> Rebuilt | None:
    """The rebuilt pair, if there is a difference and it shows that. Otherwise the inquest says why not."""
    scenario, sides = without_installer(request.scenarios[0], request)[0], (request.sides.before, request.sides.after)
    existing = [setup_as_it_is(side, scenario, trials, is_here) for side in sides]
    pairs, first = rebuilds(request.scenarios[0], request, trials, inquest), None
    if not all(existing):
        if (first := next(pairs, None)) is None:
            return None
        if not any(existing) or isinstance(first.locks.before, str):
            return first if _is_broken(first, inquest) else None
    real = replace(as_they_are(existing, scenario, request, trials, first), beside=beside)
    if _is_broken(real, inquest):
        inquest.real = real
    elif not first or inquest.status != "inconclusive":
        return None
    else:  # The side that exists may lack what the other's files bring, such as the project itself.
        inquest.doubts.clear()
        scope.notice(scope.Fallback("only rebuilt", next(filter(None, existing))[0].subject, "that gave no verdict"))
        return first if _is_broken(first, inquest) else None
    return _first_like(real, itertools.chain(filter(None, [first]), pairs), inquest)


def _first_like(real: AsTheyAre, pairs: Iterator[Rebuilt], inquest: Inquest) -> Rebuilt | None:
    for rebuilt in pairs:
        if _is_like(rebuilt, real, inquest):
            inquest.unlike = None
            return rebuilt
    if inquest.unlike:
        inquest.doubts.clear()
        _confirm(real, inquest)
    inquest.suites = inquest.suites if all(isinstance(each, Rebuilt) for each in inquest.suites) else [real]
    return None


def _is_broken(suite: Rebuilt, dossier: Dossier) -> bool:
    dossier.suites = [suite]
    blame = compare(suite, dossier)
    if isinstance(blame, Doubt):
        dossier.doubts.append(blame.about(suite.scenario.name))
    return blame == "broken"


def _is_like(rebuilt: Rebuilt, real: AsTheyAre, inquest: Inquest) -> bool:
    """Whether its good side passes what the real one passes, and its bad side shows the real failure."""
    earlier, inquest.suites = inquest.suites[:1], [rebuilt]
    failures = real.baseline.new_in(real.run(real.changes).reading)
    hunt = replace(real.baseline, failures=failures, whole_suite=True)
    if isinstance(rebuilt.locks.before, str):
        inquest.doubts.append(Doubt("no old state", {"why": rebuilt.locks.before}))
        return False
    rebuilt.baseline = real.baseline
    bad, good = rebuilt.run(rebuilt.changes), rebuilt.run(_NOTHING)
    for trial in (bad, good):
        if why := trial.reading.skip:
            inquest.doubts.append(Doubt("no new state" if trial is bad else "no old state", {"why": why}))
            return False
    of_good, of_bad = hunt.judge(good.reading), hunt.judge(bad.reading)
    if of_good.verdict != "good" and inquest.unlike:  # The earlier way of rebuilding got further.
        inquest.suites = earlier
    elif of_good.verdict != "good":
        inquest.unlike, inquest.unlike_trial = Unlike("good", of_good.reason), good
    elif of_bad.verdict != "bad" and not hunt.resembles(bad.reading):
        inquest.unlike, inquest.unlike_trial = Unlike("bad", None if of_bad.verdict == "good" else of_bad.reason), bad
    elif _is_broken(rebuilt, own := Dossier()):
        inquest.doubts = own.doubts
        inquest.unexplained = sorted(test for test in hunt.hunted if bad.reading.passed(test))
        return True
    else:
        inquest.doubts += own.doubts or [Doubt("not apart")]
    return False


def _confirm(real: AsTheyAre, inquest: Inquest) -> None:
    """A failure that comes and goes would look just like one whose cause is outside."""
    passes = _PASSES if real.trials.options.confirm is None else real.trials.options.confirm
    for applied, verdict, runs in ((real.changes, "bad", max(_FAILURES, passes)), (_NOTHING, "good", passes)):
        tally = Counter[str](real.baseline.judge(real.run(applied, nth).reading).verdict for nth in range(runs))
        if tally[verdict] < runs:
            facts = {"moved": "everything" if applied else "nothing", "verb": "failed" if applied else "passed"}
            inquest.doubts.append(Doubt("flaky", {**facts, "count": tally[verdict], "runs": runs}))
            inquest.unlike = None
            return
        inquest.runs[verdict] = runs
