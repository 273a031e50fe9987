"""Runs both sides as they are, rebuilds them, and searches on if the rebuilt pair behaves like the real one."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from repro.chains.bump.chain import inquire
from repro.chains.bump.comparing import compare
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.oracle import changed_while_red
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.indexes import using_indexes_of
from repro.chains.bump.states.locks import without_installer
from repro.chains.diff.answer import result_of
from repro.chains.diff.guesses import GUESSES, Failed, Guess
from repro.chains.diff.inquest import Inquest
from repro.chains.diff.pairs import AsTheyAre, Rebuilt, as_they_are, rebuilds, setup_as_it_is
from repro.chains.diff.sides import image_side
from repro.describe.diff import Names, Unlike
from repro.engine.budget import Budget
from repro.engine.trials import OutOfTime, Trials
from repro.envs import scope
from repro.envs.lock import Lock
from repro.envs.lockfiles.sides import Sides
from repro.errors import BadInput, MachineTrouble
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
        attempt = partial(_faithful_pair, trials=trials, is_here=is_here, beside=beside)
        try:
            rebuilt = attempt(request, inquest)
            if not rebuilt and (cured := _with_guesses(request, inquest, names, attempt)):
                request, inquest, rebuilt = cured
            if rebuilt:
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


def _with_guesses(
    request: BumpRequest, first: Inquest, names: Names, attempt: Callable[[BumpRequest, Inquest], Rebuilt | None]
) -> tuple[BumpRequest, Inquest, Rebuilt | None] | None:
    """A good side that is only a description may fail for want of what it does not say. None if no guess cures it."""
    inquest, made = first, list[Guess]()
    for guess in GUESSES:
        failed = _failed(request, inquest, names)
        if not failed or not (guessed := guess(failed)):
            continue
        if guessed.side.python != failed.side.python and request.scenarios[0].python:
            continue
        tried, outcome = replace(request, sides=replace(request.sides, before=guessed.side)), Inquest()
        try:
            rebuilt = attempt(tried, outcome)
        except (BadInput, MachineTrouble):  # That Python cannot be had, or the project does not allow it.
            continue
        request, inquest = tried, outcome
        made = [*(each for each in made if not each.side.python), guessed]
        if inquest.status == "passed" and not (rebuilt or inquest.real) and guessed.side.python:
            first.passes_on = guessed.side.python
            return None
        if rebuilt or inquest.unlike or inquest.status == "passed":
            for each in made:
                scope.notice(each.fallback)
            return request, inquest, rebuilt
    return None


def _failed(request: BumpRequest, inquest: Inquest, names: Names) -> Failed | None:
    side, suite = request.sides.before, next(iter(inquest.suites), None)
    if not suite or inquest.status == "passed" or inquest.real or isinstance(suite.locks.before, str):
        return None
    if side.listing and (side.listing.image or side.listing.folders):
        return None
    failures = suite.run(_NOTHING).reading.failures
    return Failed(side, names.good, suite.before, failures, suite.after) if failures else None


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
        return _first_like(real, itertools.chain(filter(None, [first]), pairs), inquest)
    return _without_the_real(real, existing, first, pairs, inquest) if inquest.doubts else None


def _without_the_real(
    real: AsTheyAre, existing: Sequence[object], first: Rebuilt | None, pairs: Iterator[Rebuilt], inquest: Inquest
) -> Rebuilt | None:
    """A side that exists may be unable to run as it is, or lack what the other's files bring, such as the project."""
    ends = (applied for applied, side in zip((_NOTHING, real.changes), existing, strict=True) if side)
    skips = {real.build(applied)[0].subject: real.run(applied).reading.skip for applied in ends}
    if not any(skips.values()):
        if not first or not _lacks_a_module(real, existing) or not _is_broken(first, own := Dossier()):
            return None
        inquest.suites, inquest.doubts, skips = own.suites, own.doubts, dict.fromkeys(skips, "that gave no verdict")
    elif first := first or next(pairs, None):
        inquest.doubts.clear()
        first = first if _is_broken(first, inquest) else None
    for name, why in skips.items():
        if why:
            scope.notice(scope.Fallback("only rebuilt", name, why))
    return first


def _lacks_a_module(real: AsTheyAre, existing: Sequence[object]) -> bool:
    """Whether the one side that exists does. Any other failure of it is the one to explain."""
    failures = real.run(_NOTHING if existing[0] else real.changes).reading.failures
    return any(failure.type == "ModuleNotFoundError" or failure.is_weak for failure in failures)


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
    failing = real.run(real.changes).reading
    failures = real.baseline.new_in(failing)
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
    # A test that only the rebuilt side fails, or that it fails in another way, says nothing of the real one.
    strays = {now.test for _, now in changed_while_red(failing, bad.reading) if now.test}
    strays |= {each.test for each in bad.reading.failures if each.test and failing.passed(each.test)}
    if of_good.verdict != "good" and inquest.unlike:  # The earlier way of rebuilding got further.
        inquest.suites = earlier
    elif of_good.verdict != "good":
        inquest.unlike, inquest.unlike_trial = Unlike("good", of_good.reason), good
    elif of_bad.verdict != "bad" and not hunt.resembles(bad.reading):
        inquest.unlike, inquest.unlike_trial = Unlike("bad", None if of_bad.verdict == "good" else of_bad.reason), bad
    elif hunt.hunted and all(failure.test in strays for failure in hunt.shown_in(bad.reading)):
        inquest.unlike, inquest.unlike_trial = Unlike("bad", of_bad.reason), bad
    elif _is_broken(rebuilt, own := Dossier()):
        inquest.doubts, known = own.doubts, rebuilt.baseline
        rebuilt.baseline = replace(known, red=known.red | strays, green=known.green - strays)
        inquest.unexplained = sorted(test for test in hunt.hunted if bad.reading.passed(test) or test in strays)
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
