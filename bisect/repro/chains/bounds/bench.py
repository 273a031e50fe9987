"""The project on one Python, locked with some of its dependencies at old releases."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from packaging.requirements import Requirement

from repro.axes.axis import Setup
from repro.chains.bounds.floors import Claims, Floor, parsed
from repro.chains.bump.states.testing import runners_in, tools_for
from repro.chains.bump.suite import Suite
from repro.engine.context import Context
from repro.engine.single import Tried
from repro.engine.trials import Spot
from repro.envs import index, torch_builds, torch_index
from repro.envs.lock import Lock, Pin, Target
from repro.envs.releases import Release
from repro.envs.resolver import Resolution, preferences, resolve
from repro.envs.tools import resolve_with_working_tools
from repro.errors import Untestable
from repro.scenario.model import Scenario, requirement_name
from repro.verdict.oracle import Judgement, Oracle, Reading


@dataclass(frozen=True)
class AnyFailure(Oracle):
    """Every failure counts. A test may well skip on an old release, but a pass needs some test to have run."""

    has_tests: bool = False

    def judge(self, reading: Reading) -> Judgement:
        judgement = super().judge(reading)
        is_empty = not any("::" in test for test in reading.tests_passed)
        is_stopped = any(failure.type != "exit status 5" for failure in reading.failures)
        if self.has_tests and is_empty and not is_stopped and not reading.skip:
            return Judgement("skip", "no test ran")
        return judgement

    def learning(self, reading: Reading) -> Oracle:
        return self


@dataclass(frozen=True)
class Company:
    """What stands beside the old releases. By default the packages of their time, under today's test tools."""

    like: Lock | None = None
    """Versions to keep in place of those of that time."""
    has_old_tools: bool = False
    with_setuptools: bool = False

    @property
    def label(self) -> str:
        if self.like:
            return "with other packages"
        return (
            "with setuptools" if self.with_setuptools else "with older tools" if self.has_old_tools else "of its time"
        )


@dataclass
class Bench:
    suite: Suite
    scenario: Scenario
    target: Target
    floors: list[Floor]
    running: tuple[str, ...]
    tools: tuple[str, ...]
    built: tuple[Pin, ...]
    """The project itself, and other folders."""
    control: Lock
    """As near to the present state as this Python allows."""
    raised: Mapping[str, str]
    """The lowest passing releases found so far, which every later lock keeps to."""
    spare: tuple[str, ...] = ()
    """Tools that the tests seem not to use."""

    @classmethod
    def on(cls, minor: str, claims: Claims, suite: Suite, unused: Collection[str]) -> "Bench":
        """Raises Untestable."""
        scenario, present = suite.scenario.model_copy(update={"python": minor}), suite.before
        target = suite.trials.runner.target(minor, scenario)
        locker = replace(claims.locker, target=target)
        setting = locker.setting(claims.side)
        built = (*(pin for pin in present.pins if pin.url), *(each.pin for each in setting.installed))
        forced = locker.request.forced
        replaced = set(map(requirement_name, forced))
        running = (*(str(each) for each in claims.running(target) if each.name not in replaced), *forced)
        listed = (*setting.state.requirements, *setting.needed(target, locker.request.selection))
        taken = {*map(requirement_name, running), *(pin.name for pin in built)}
        tools = [
            str(each) for each in (*parsed(listed), *_for_tests(suite)) if requirement_name(str(each)) not in taken
        ]
        bench = cls(
            suite, scenario, target, claims.floors(minor), running, tuple(dict.fromkeys(tools)), built, present, {}
        )
        bench.spare = tuple(text for text in bench.tools if requirement_name(text) in unused)
        bench.take(tuple(text for text in bench.tools if text not in bench.spare))
        return bench

    def take(self, tools: tuple[str, ...]) -> None:
        """Raises Untestable."""
        self.tools, present = tools, Company(self.suite.before)
        try:
            self.control = self.lock({}, present)
        except Untestable:  # One may need a newer Python. Whether the tests can do without it is then seen.
            self.tools = tuple(text for text in tools if self.can_resolve([_bare(text)]))
            self.control = self.lock({}, present)

    def widen(self) -> bool:
        """Installs the spare tools too, if there are any."""
        spare, self.spare = self.spare, ()
        with suppress(Untestable):
            self.take((*self.tools, *spare))
        return bool(spare)

    @property
    def context(self) -> Context:
        oracle = AnyFailure(has_tests=any("::" in test for test in self.suite.baseline.green))
        return Context(self.scenario, self.suite.trials, oracle, may_turn_flaky=False)

    def tried(self, spot: Spot, make: Callable[[], Setup]) -> Tried:
        """A lock that cannot be made is a skip."""
        trials = self.suite.trials
        try:
            trial = trials.run(trials.job(make()), spot)
        except Untestable as obstacle:
            trial = trials.untestable(spot, obstacle.cause)
        trials.report(trial, judgement := self.context.oracle.judge(trial.reading))
        return Tried(trial, judgement)

    def tried_control(self) -> Tried:
        spot = Spot("package", "", f"the present state on Python {self.target.minor}")
        return self.tried(spot, partial(Setup, self.scenario, self.control))

    def can_resolve(self, texts: Sequence[str]) -> bool:
        with suppress(Untestable):
            return bool(resolve(self._asking((*self.running, *texts), None, None)))
        return False

    def lock(self, pins: Mapping[str, Release], company: Company) -> Lock:
        """Raises Untestable."""
        dates = [release.date for release in pins.values() if release.date]
        as_of = index.cutoff_after(max(dates)) if dates and not company.like else None
        exact = tuple(f"{name}=={release.version}" for name, release in sorted(pins.items()))
        has_setuptools = company.with_setuptools or bool(company.like and company.like.get("setuptools"))
        asked = (*self.running, *exact, *["setuptools"] * has_setuptools)
        try:
            own = resolve(self._asking((*asked, *self._younger(pins, as_of)), as_of, company.like))
        except Untestable:
            own = resolve(self._asking(asked, as_of, company.like))
        lock = self._with_tools(own, asked, as_of if company.has_old_tools else None, company.like or self.control)
        lock = replace(lock, base=self.suite.before.base).with_pins(*self.built)
        return torch_builds.fitted(lock, self.suite.locks.locker.device, asked)

    def _younger(self, pins: Mapping[str, Release], as_of: datetime | None) -> list[str]:
        """A dependency whose floor did not exist yet stands at that floor, which is nearest to the time."""
        found = []
        for floor in (each for each in self.floors if as_of and each.name not in pins):
            lowest = index.parse_version(self.raised.get(floor.name, "0"))
            first = next(
                (each for each in floor.installable(self.target) if not lowest or each.version >= lowest), None
            )
            found += [f"{floor.name}=={first.version}"] if first and first.date and as_of and first.date > as_of else []
        return found

    def _with_tools(self, own: Lock, asked: tuple[str, ...], as_of: datetime | None, like: Lock) -> Lock:
        """The tools give way first: pytest's own floor for a package is not the project's."""
        bare, kept = tuple(map(_bare, self.tools)), preferences(own)
        preferred = (own if as_of else like.with_pins(*own.pins)).without(*(pin.name for pin in self.built))
        *strict, last = dict.fromkeys([(*self.tools, *kept), (*bare, *kept), bare])
        for tools in strict if self.tools else ():
            with suppress(Untestable):
                return resolve_with_working_tools(self._asking((*asked, *tools), as_of, preferred))
        return resolve_with_working_tools(self._asking((*asked, *last), as_of, preferred)) if self.tools else own

    def _asking(self, texts: Sequence[str], as_of: datetime | None, like: Lock | None) -> Resolution:
        exact = {requirement_name(text) for text in texts if "==" in text}
        raised = tuple(f"{name}>={version}" for name, version in sorted(self.raised.items()) if name not in exact)
        provided = tuple(sorted({pin.name for pin in self.built}))
        return Resolution(self.target, tuple(texts), as_of, preferences(like) if like else (), raised, provided)


def _for_tests(suite: Suite) -> list[Requirement]:
    """What the command needs beyond the project's own file. The pins of a list belong to the present state."""
    scenario, new = suite.scenario, suite.locks.new
    assert new is not None
    command, lists = scenario.command or (), parsed(new.state.requirements)
    added = tools_for(command, suite.locks.locker.request.directory) if suite.locks.added_tools else runners_in(command)
    names = (_bare(str(each)) for each in lists if not each.url and not torch_index.is_gpu_library(each.name))
    return parsed((*names, *sorted(added), *scenario.packages))


def _bare(text: str) -> str:
    requirement = Requirement(text)
    return requirement.name + (f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else "")
