"""A runner, an axis and an index that live in memory, so that a whole search takes milliseconds.

A package's history is a character for each release, numbered from 0:

    .  passes        X  shows the hunted failure     T  shows it if another package is at a T too
    o  fails otherwise      s  exits with 125        u  cannot be installed
"""

import itertools
import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace

from repro.axes.axis import Axis, Setup
from repro.chains import blame
from repro.engine.context import Context
from repro.engine.findings import Ends
from repro.engine.search import search
from repro.engine.trials import Options, Trials
from repro.envs.lock import Lock, Pin, Target
from repro.errors import Untestable
from repro.journal.writing import Journal
from repro.runners.inputs import inputs_of
from repro.runners.local import LocalPlace
from repro.runners.outcome import Outcome, Rank
from repro.runners.pool import AgentRunner
from repro.runners.seen import Seen
from repro.scenario.reader import validate

TARGET = Target("3.11.0", "x86_64-manylinux_2_36")
HUNTED, OTHER = "ValueError: the widget has no frobnicator", "KeyError: 'unrelated'"
_NAMES = itertools.count()


class Killed(BaseException):
    pass


def lock(**versions):
    return Lock.of(TARGET, (Pin(name, str(version)) for name, version in versions.items() if version is not None))


def versions(lock):
    return {pin.name: int(pin.version) for pin in lock.pins}


def failing(message, line=2):
    log = f'Traceback (most recent call last):\n  File "check.py", line {line}, in <module>\n    check()\n{message}\n'
    return Outcome((Rank(0, 1, stderr=log),), 0.01)


def outcome(state):
    plain = {".": Outcome((Rank(0, 0),), 0.01), "s": Outcome((Rank(0, 125),), 0.01)}
    return plain.get(state) or (failing(HUNTED) if state == "X" else failing(OTHER, 1))


class MemoryRunner(AgentRunner):
    def __init__(self, world):
        super().__init__(LocalPlace())
        self.world = world

    def identity(self, scenario):
        return "memory"

    def finds_the_same(self, job, seen, resuming):
        return True

    def capacity(self, scenario):
        return 1

    def prepare(self, job):
        if self.world.state(job.lock) == "u":
            raise Untestable("it does not build")

    def run(self, job, cancel):
        world = self.world
        if len(world.jobs) == world.killed_at:
            world.killed_at = None
            raise Killed
        world.jobs.append(job)
        world.runs[job.lock.key] += 1
        state = world.state(job.lock)
        if state == "X" and world.dice.random() >= world.rate:
            state = "."
        acted = world.act(job, state, world.runs[job.lock.key])
        return replace(outcome(acted) if isinstance(acted, str) else acted, seen=Seen("container"))

    def close(self):
        pass


class NoJournal:
    """For a run that nothing resumes."""

    def earlier_trials(self, *_):
        return []

    earlier_points = earlier_trials

    def __getattr__(self, name):
        return lambda *_: None


@dataclass
class World:
    histories: dict
    rate: float = 1
    """How often the hunted failure shows."""
    act: object = lambda job, state, nth: state
    """May turn the state of a lock's nth trial into another state, or into an outcome."""
    killed_at: int | None = None
    keys: dict = field(default_factory=dict)
    """Of the scenario."""
    dice: random.Random = field(default_factory=lambda: random.Random(0))
    jobs: list = field(default_factory=list)
    runs: Counter = field(default_factory=Counter)
    name: str = field(default_factory=lambda: f"world{next(_NAMES)}")

    def state(self, lock):
        states = "".join(self.histories[name][version] for name, version in versions(lock).items())
        return next((state for state in "usoX" if state in states), "X" if states.count("T") > 1 else ".")

    def do(self, work, is_kept=True, **options):
        """Calls `work` with the context of a new run."""
        scenario = validate({"name": self.name, "command": ["check"], **self.keys}, lambda _: "")
        journal = Journal("bisect", ["bisect"], [scenario], "local", False) if is_kept else NoJournal()
        self.trials = Trials(MemoryRunner(self), journal, Options(**options))
        try:
            return work(Context.of(scenario, self.trials))
        finally:
            self.trials.close()

    def search(self, good, bad, axis=None, beyond=0, **options):
        """The findings of a search over the package `a`, and of those that it leads to."""

        def work(context):
            points = MemoryAxis(context.scenario, "a", len(self.histories["a"]), **axis or {})
            return blame.follow_companions(search(points, Ends(good, bad, beyond), context))

        return self.do(work, **options)


@dataclass
class MemoryAxis(Axis):
    """Each of `kept`, `own_date` and `today` gives the companions' versions at a position."""

    scenario: object
    subject: str
    length: int
    name: str = "release"
    kept: object = lambda position: {}
    own_date: object = None
    today: object = None
    swaps: bool = True
    priors: object = None

    def __post_init__(self):
        self.labels = [str(position) for position in range(self.length)]

    def prior(self, position):
        return self.priors[position] if self.priors else 1

    def _with(self, position, companions):
        return Setup(self.scenario, lock(**{**companions, self.subject: position}), self.subject)

    def setup(self, position, attempt="kept"):
        return self._with(position, (self.kept if attempt == "kept" else self.own_date or self.kept)(position))

    def companions(self, one, other):
        return {move.name for move in one.moves_to(other) if move.name != self.subject and self.name != "date"}

    def swapped(self, position, other):
        if not self.swaps:
            raise Untestable("its requirements conflict")
        return self._with(position, versions(other))

    def as_of_today(self):
        return self.today and MemoryAxis(self.scenario, self.subject, self.length, kept=self.today, own_date=self.kept)


def releases_between(name, passing, failing, held, trials):
    good, bad = versions(passing).get(name), versions(failing.lock).get(name)
    if good is None or bad is None:
        return None
    axis = MemoryAxis(failing.scenario, name, max(good, bad) + 1, kept=lambda _: versions(failing.lock))
    return axis, Ends(good, bad)


def install(patch, cache):
    """Puts the memory in place of the index."""
    for name in os.environ.keys() - {"PATH", "HOME", "PYTEST_CURRENT_TEST"}:  # Each is searched for in every record.
        patch.delenv(name)
    nothing = inputs_of(validate({"model": {"type": "gpt2"}}, lambda _: ""))
    patch.setattr("repro.engine.trials.inputs_of", lambda scenario: nothing)
    patch.setattr(Pin, "origin", lambda pin: "memory")
    patch.setenv("REPRO_CACHE_DIR", str(cache))
    patch.setattr(blame, "releases_between", releases_between)
    patch.setattr(blame, "needs_between", lambda before, after: {})
