"""Takes a lock that fails to its cause, and the cause to every release at which it turns a test red."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from packaging.version import Version

from repro import progress
from repro.axes.axis import Setup
from repro.chains.blame import follow_companions, leading, moving
from repro.chains.bump.dossier import Doubt
from repro.chains.bump.oracle import BumpOracle
from repro.chains.bump.suite import Suite
from repro.chains.upgrade.hunts import Hunt, Onset, among, apart_from
from repro.chains.upgrade.naming import named_by
from repro.chains.upgrade.releases import Rise, first_bad, lifted
from repro.describe.findings import described
from repro.engine.context import Context
from repro.engine.findings import Boundary, Narrowed, OnAxis
from repro.engine.minimise import Build, minimise, prove
from repro.engine.stage import Disagrees
from repro.engine.trials import OutOfTime, Spot, Trial
from repro.envs.agreement import mixed, needs_between
from repro.envs.lock import Lock
from repro.errors import Untestable
from repro.search.subsets import Cause, Changes, with_needs
from repro.verdict.failure import Failure

_FAILURES_OF_A_STEADY_ONE = 5
_MOST_GUESSES = 2


@dataclass(frozen=True)
class Hit:
    """One break. It has no `release` where the package was added or removed, or its releases gave no answer."""

    package: str
    failures: tuple[Failure, ...]
    bad: Trial
    context: Context
    release: Narrowed | None = None
    passed: int = 0
    failed: int = 0
    partners: frozenset[str] = frozenset()
    """The packages that it fails only together with."""
    is_first: bool = True
    """False where an earlier release has broken its tests already, in another way."""

    @property
    def good(self) -> Trial | None:
        return self.release.good if self.release else None

    @property
    def last_good(self) -> str | None:
        return self.release.axis.labels[self.release.flip.before] if self.release else None

    def is_after(self, other: "Hit") -> bool:
        return Version(self.last_good or "0") > Version(other.last_good or "0")


@dataclass
class Survey:
    """It is filled as the search goes, so that it holds the breaks so far when time runs out."""

    suite: Suite
    doubts: list[Doubt]
    hits: list[Hit] = field(default_factory=list)
    suspects: Changes = frozenset()
    goal: Trial | None = None
    """The trial that is being explained."""
    _announced: frozenset[str] | None = None

    def explain(self, base: Lock, failing: Trial, baseline: BumpOracle) -> tuple[list[Hit], Changes]:
        """The breaks of one cause of what the trial adds to the baseline, and the changes that this cause takes."""
        known, self.goal = len(self.hits), failing
        self.suspects = frozenset(move.name for move in base.moves_to(failing.setup.lock))
        try:
            applied = self._as_named(base, failing, baseline) or self._by_halving(base, failing, baseline)
        except Disagrees as disagreement:
            applied = frozenset()
            self._unsteady(disagreement, baseline)
        self.suspects = frozenset() if self.hits[known:] else self.suspects
        return self.hits[known:], applied

    def conflict(self, base: Lock, failing: Trial, held: Collection[str]) -> list[Hit]:
        """For a failure that only the holding back has brought. Nobody is blamed for it, so nothing is confirmed.

        The last good release runs beside the rest of the failing lock, which makes it the next set to verify.
        """
        lock, failures = failing.setup.lock, self.suite.baseline.new_in(failing.reading)
        hunt, moved = Hunt.for_(failures, self.suite.baseline), {move.name for move in base.moves_to(lock)}
        for name in named_by(failures, moved - set(held))[:1]:
            if axis := Rise.between(name, base, lock, self.suite, rises=False):
                majors = [release.version.major for release in axis.releases]
                axis.suspect = next((at for at, major in enumerate(majors) if major > majors[0]), None)
                try:
                    found = first_bad(axis, axis.top, self.suite.context(hunt), confirms=False)
                except Disagrees:
                    return []
                if isinstance(found, Boundary) and found.flip.before:
                    self.hits.append(Hit(name, hunt.own_in(found.bad.reading), found.bad, found.context, found))
                    return self.hits[-1:]
        return []

    def _unsteady(self, disagreement: Disagrees, baseline: BumpOracle) -> None:
        runs = [baseline.new_in(trial.reading) for trial in disagreement.series.trials]
        shown = [failure for failures in runs for failure in failures]
        coming = [each for each in shown if not all(among([each], failures) for failures in runs)]
        self.doubts.append(Doubt("unsteady", {"failure": next((e.summary for e in (*coming, *shown)), "A failure")}))

    def _as_named(self, base: Lock, failing: Trial, baseline: BumpOracle) -> Changes:
        """Goes straight to the releases of a package that the failures name. One that fails by itself is proof."""
        failures, known = baseline.new_in(failing.reading), len(self.hits)
        name = next(iter(named_by(failures, self.suspects)), "")
        axis = Rise.between(name, base, failing.setup.lock, self.suite) if name else None
        done: list[Failure] = []
        while axis and all(each.test for each in done):
            left = apart_from(baseline, done)
            ran = (each for each in self.suite.trials.finished() if each.spot[:2] == (axis.name, name))
            seen = {failure.test for each in ran for failure in left.new_in(each.reading)}
            own = [each for each in left.new_in(failing.reading) if each.test in seen or named_by([each], [name])]
            found = self._located(axis, axis.top, Hunt.for_(own, left)) if own else None
            # At the top, everything else has moved too.
            if not isinstance(found, Boundary) or found.flip.after == axis.top:
                break
            if not (more := self._walk(axis, found.flip.after, found.bad, left)):
                break
            done += more
        if axis:
            self._again(axis, [each for each in failures if named_by([each], [name])], baseline)
        return frozenset(hit.package for hit in self.hits[known:]) or frozenset([name] if done else [])

    def _by_halving(self, base: Lock, failing: Trial, baseline: BumpOracle) -> Changes:
        lock, changes = failing.setup.lock, self.suspects
        build = partial(moving, base, Setup(self.suite.scenario, lock))
        needs, failures = needs_between(base, lock), baseline.new_in(failing.reading)
        context = self.suite.context(Hunt.for_(failures, baseline, is_exact=True))

        def shown_with(applied: Changes) -> Trial:
            spot, setup = build(applied)
            return self.suite.run_whole(setup, spot)

        # The likeliest packages are tried first, which mostly spares the search among all of them.
        likely = dict.fromkeys((*named_by(failures, changes), *(hit.package for hit in self.hits)))
        guesses = (with_needs([name], needs) for name in [each for each in likely if each in changes][:_MOST_GUESSES])
        bad = (each for each in guesses if context.oracle.judge(shown_with(each).reading).verdict == "bad")
        subset = minimise(next(bad, changes), build, context, needs)
        if not subset.causes:
            self.suspects = subset.suspects
            raise OutOfTime
        cause = subset.causes[0]
        self.suspects, trial = cause.applied, shown_with(cause.applied)
        units = cause.blamed or cause.unsure[-1:]
        names = [leading(unit, base, lock) for unit in units]
        for unit, name in zip(units, names, strict=True):
            others = frozenset().union(*(each for each in (*cause.blamed, *cause.unsure) if each != unit))
            partners = frozenset(names) - {name}
            passing = mixed(base, lock, with_needs(others, needs))
            if axis := Rise.between(name, passing, trial.setup.lock, self.suite, partners):
                self._walk(axis, axis.top, trial, baseline, partners)
                self._again(axis, among(baseline.new_in(trial.reading), failures), baseline)
            elif cause.blamed:
                self._without_releases(name, cause, trial, build, subset.context, partners)
        return cause.applied

    def _walk(
        self, axis: Rise, top: int, trial: Trial, baseline: BumpOracle, partners: Changes = frozenset()
    ) -> list[Failure]:
        """Gives each failure of the trial, which ran at `top`, its first bad release. Returns those it dealt with."""
        done: list[Failure] = []
        while failures := apart_from(baseline, done).new_in(trial.reading):
            if cured := self._lift(axis, top, trial, failures):
                trial = cured
                continue
            hunt = Hunt.for_(failures, apart_from(baseline, done))
            self._located(axis, top, hunt)
            found = follow_companions(first_bad(axis, top, self.suite.context(hunt)))[-1]
            if not isinstance(found, Narrowed) or not found.bad or not self._is_steady(found):
                if found.remark("time") or getattr(found, "reason", None) == "out of time":
                    raise OutOfTime
                is_unsteady = isinstance(found, Boundary)
                facts = {"failure": failures[0].summary, "why": described(found).headline}
                self.doubts.append(Doubt("unsteady" if is_unsteady else "unexplained", facts))
                return [*done, *failures]
            own = hunt.own_in(found.bad.reading)
            counts = found.passing["good"], found.failing["bad"]
            self.hits.append(Hit(found.subject, own, found.bad, found.context, found, *counts, partners))
            if not isinstance(found, Boundary):
                raise OutOfTime
            # What fails on the last good release too broke earlier: this break hid it, or a later release mends it.
            if found.axis is axis and found.flip.before:
                done += self._walk(axis, found.flip.before, found.good, apart_from(baseline, done), partners)
            done += own
            if not all(failure.test for failure in done):
                break
        return done

    def _located(self, axis: Rise, top: int, hunt: Hunt) -> OnAxis:
        """The first release at which a hunted test fails, even beside newer companions. It is not confirmed yet."""
        if hunt.hunted != self._announced:
            self._announced = hunt.hunted
            progress.note(f"Looking for the release of {axis.subject} that breaks {_some_of(hunt.hunted)}.")
        while True:
            found = first_bad(axis, top, self.suite.context(hunt), confirms=False)
            if not isinstance(found, Boundary):
                return found
            if not self._lift(axis, found.flip.after, found.bad, hunt.own_in(found.bad.reading)):
                return found

    def _lift(self, axis: Rise, position: int, trial: Trial, failures: Sequence[Failure]) -> Trial | None:
        """A failure that the whole upgrade lacks may be an old companion's, such as a plugin that was left behind.

        If a newer one cures it, that is no break, and the releases from here on run beside the newer one.
        """
        assert self.goal
        lock, newest = trial.setup.lock, self.goal.setup.lock
        halfway = [each for each in failures if not among([each], self.goal.reading.failures)]
        moved = {move.name for move in lock.moves_to(newest) if move.before and move.after} - {axis.subject}
        pin = newest.get(axis.subject)
        names = named_by(halfway, moved) or sorted(moved.intersection(pin.needs if pin else ()))
        if not halfway or not names or position in axis.ends:
            return None
        try:
            setup = replace(trial.setup, lock=lifted(lock, names, axis.subject, newest))
        except Untestable:
            return None
        label = f"{axis.labels[position]} with a newer {', '.join(names)}"
        if not lock.moves_to(setup.lock):
            return None
        again = self.suite.run_whole(setup, Spot(axis.name, axis.subject, label))
        # A companion that stops the tests sooner has cured nothing.
        shown = self.suite.baseline.new_in(again.reading)
        known = among(shown, (*trial.reading.failures, *self.goal.reading.failures))
        is_uncovered = any("::" not in (each.test or "") for each in halfway) and bool(again.reading.tests_passed)
        if again.reading.skip or len(among(halfway, shown)) == len(halfway):
            return None
        if len(known) < len(shown) and not is_uncovered:
            return None
        axis.lift(position, setup.lock)
        return again

    def _again(self, axis: Rise, failures: Sequence[Failure], baseline: BumpOracle) -> None:
        """A test's first break may not be what stops it in the end. Then that failure has a release of its own."""
        hits = [hit for hit in self.hits if hit.release and hit.release.axis is axis]
        firsts = {each.test: hit.release.flip.after for hit in hits for each in hit.failures if hit.release}
        found_so_far = [each for hit in hits for each in hit.failures]
        left = [each for each in failures if each.test in firsts and not among([each], found_so_far)]
        while left and not self.doubts:
            low = firsts[left[0].test]
            onset = Onset.for_([each for each in left if firsts[each.test] == low], baseline)
            found = first_bad(axis, axis.top, self.suite.context(onset), good=low) if low < axis.top else None
            own = onset.failures
            if isinstance(found, Boundary) and self._is_steady(found):
                own, counts = onset.own_in(found.bad.reading), (found.passing["good"], found.failing["bad"])
                self.hits.append(Hit(axis.subject, own, found.bad, found.context, found, *counts, is_first=False))
            elif found and (found.remark("time") or getattr(found, "reason", None) == "out of time"):
                raise OutOfTime
            left = [each for each in left if each not in own and not among([each], own)]

    def _is_steady(self, found: Narrowed) -> bool:
        """Every trial that failed is evidence that the failure is steady, so it may need no repeat of its own."""
        if found.remark("follows from the code"):
            return True
        if not isinstance(found, Boundary) or not found.bad.job:
            return True
        trials, oracle = self.suite.trials, found.context.oracle
        seen = sum(oracle.judge(trial.reading).verdict == "bad" for trial in trials.finished())
        for nth in range(found.failing["bad"], found.failing["bad"] + _FAILURES_OF_A_STEADY_ONE - seen):
            repeat = trials.run(found.bad.job, found.bad.spot, nth)
            trials.report(repeat, judgement := oracle.judge(repeat.reading))
            if judgement.verdict == "good":
                return False
        return True

    def _without_releases(
        self, name: str, cause: Cause, trial: Trial, build: Build, context: Context, partners: Changes
    ) -> None:
        proof, own = prove(cause, build, context), BumpOracle.of(context).shown_in(trial.reading)
        if proof.refuted:
            self.doubts.append(Doubt("unsteady", {"failure": context.oracle.failures[0].summary}))
        else:
            self.hits.append(Hit(name, own, trial, context, None, proof.passed, proof.failed, partners))


def _some_of(tests: Collection[str]) -> str:
    return f"{min(tests)}{f' and {len(tests) - 1} more' * (len(tests) > 1)}" if tests else "the run"
