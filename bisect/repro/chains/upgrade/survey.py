"""Takes a lock that fails to its cause, and the cause to every release at which it turns a test red."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from packaging.utils import canonicalize_name

from repro.axes.axis import Setup
from repro.chains.blame import follow_companions, leading, moving
from repro.chains.bump.dossier import Doubt
from repro.chains.bump.oracle import BumpOracle
from repro.chains.bump.suite import Suite
from repro.chains.upgrade.hunts import Hunt, apart_from
from repro.chains.upgrade.releases import Rise, first_bad
from repro.describe.findings import described
from repro.engine.context import Context
from repro.engine.findings import Boundary, Narrowed
from repro.engine.minimise import Build, minimise, prove
from repro.engine.trials import OutOfTime, Trial
from repro.envs.agreement import mixed, needs_between
from repro.envs.lock import Lock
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

    @property
    def good(self) -> Trial | None:
        return self.release.good if self.release else None


@dataclass
class Survey:
    """It is filled as the search goes, so that it holds the breaks so far when time runs out."""

    suite: Suite
    doubts: list[Doubt]
    hits: list[Hit] = field(default_factory=list)
    suspects: Changes = frozenset()

    def explain(self, base: Lock, failing: Trial, baseline: BumpOracle) -> tuple[list[Hit], Changes]:
        """The breaks of one cause of what the trial adds to the baseline, and the changes that this cause takes."""
        known = len(self.hits)
        self.suspects = frozenset(move.name for move in base.moves_to(failing.setup.lock))
        applied = self._as_named(base, failing, baseline) or self._by_halving(base, failing, baseline)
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
                found = first_bad(axis, axis.top, self.suite.context(hunt), confirms=False)
                if isinstance(found, Boundary) and found.flip.before:
                    self.hits.append(Hit(name, hunt.own_in(found.bad.reading), found.bad, found.context, found))
                    return self.hits[-1:]
        return []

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
            hunt = Hunt.for_(own, left)
            found = first_bad(axis, axis.top, self.suite.context(hunt), confirms=False) if own else None
            # At the top, everything else has moved too.
            if not isinstance(found, Boundary) or found.flip.after == axis.top:
                break
            if not (more := self._walk(axis, found.flip.after, found.bad, left)):
                break
            done += more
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
            elif cause.blamed:
                self._without_releases(name, cause, trial, build, subset.context, partners)
        return cause.applied

    def _walk(
        self, axis: Rise, top: int, trial: Trial, baseline: BumpOracle, partners: Changes = frozenset()
    ) -> list[Failure]:
        """Gives each failure of the trial, which ran at `top`, its first bad release. Returns those it dealt with."""
        done: list[Failure] = []
        while failures := apart_from(baseline, done).new_in(trial.reading):
            hunt = Hunt.for_(failures, apart_from(baseline, done))
            found = follow_companions(first_bad(axis, top, self.suite.context(hunt)))[-1]
            if not isinstance(found, Narrowed) or not found.bad or not self._is_steady(found):
                if found.remark("time") or getattr(found, "reason", None) == "out of time":
                    raise OutOfTime
                is_unsteady = found.context.is_flaky or isinstance(found, Boundary)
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

    def _is_steady(self, found: Narrowed) -> bool:
        """Every trial that failed is evidence that the failure is steady, so it may need no repeat of its own."""
        if found.context.is_flaky or found.remark("follows from the code"):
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


def named_by(failures: Sequence[Failure], packages: Collection[str]) -> list[str]:
    """Those of the packages that the failures speak of, or were raised in."""

    def words() -> Iterator[str]:
        for failure in failures:
            yield from re.findall(r"[A-Za-z][\w-]+", f"{failure.type} {failure.message[:300]}")
            yield from raised_in(failure)

    return [name for name in dict.fromkeys(map(canonicalize_name, words())) if name in packages]


def raised_in(failure: Failure) -> list[str]:
    """The libraries on its stack below the user's last line, innermost first."""
    found = []
    for frame in reversed(failure.frames):
        if frame in (failure.place or ()):
            break
        found += re.findall(r"site-packages/(\w+)", frame.file)
    return [canonicalize_name(name) for name in dict.fromkeys(found)]
