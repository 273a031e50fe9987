"""Random histories, and the truth about each. `python -m tests.engine.histories N` checks N of them."""

import random
import sys
import tempfile
from collections import Counter
from itertools import product

import pytest

from repro.axes.axis import Setup
from repro.axes.settings import SettingAxis
from repro.chains.blame import follow_companions
from repro.engine.findings import Blame, Ends
from repro.engine.search import search
from tests.engine import memory
from tests.engine.memory import Killed, MemoryAxis, World, lock, versions


def history(dice, length, states):
    """Stretches of one state."""
    text = ""
    while len(text) < length:
        text += dice.choice(states) * dice.randint(1, 1 + length // 3)
    return text[:length]


def companions(dice, world, length):
    """Each companion stays, comes, goes, or moves up or down at some points of the subject."""
    tables = {}
    for name in sorted(world.histories.keys() - {"a"}):
        choices = [*range(len(world.histories[name])), None]
        turn, before, after = dice.randrange(length), dice.choice(choices), dice.choice(choices)
        tables[name] = [before if position < turn else after for position in range(length)]
    return lambda position: {name: table[position] for name, table in tables.items()}


def steady_run(seed):
    """Searches one random world, killing it once if the dice say so. Gives the status, or `wrong`."""
    dice = random.Random(seed)
    length = dice.randint(2, 24)
    world = World({"a": history(dice, length, dice.choice(["..X", "..XXosuT"]))})
    world.histories |= {name: history(dice, 5, ".....XTo") for name in "bcd"[: dice.choice([0, 1, 1, 3])]}
    good, bad = dice.sample(range(length), 2)
    if dice.random() < 0.8:
        states = list(world.histories["a"])
        states[good], states[bad] = ".", dice.choice("XXXX.T")
        world.histories["a"] = "".join(states)
    ends = Ends(None, bad, length * (good > bad)) if dice.random() < 0.25 else Ends(good, bad)
    kind = dice.choice(["release", "commit", "nightly", "date", "setting"])
    locks = {key: companions(dice, world, length) for key in ("kept", "own_date", "today")[: dice.randint(1, 3)]}
    options = {"jobs": dice.choice([None, None, 3]), "every_point": dice.random() < 0.1}
    world.keys = {"expect": memory.HUNTED} if dice.random() < 0.2 else {}
    world.killed_at = dice.randrange(12) if dice.random() < 0.2 else None
    swaps = dice.random() < 0.9
    misleading = [10 ** dice.choice([0, 0, 0, 2, 6]) for _ in range(length)]

    def work(context):
        axis = MemoryAxis(context.scenario, "a", length, kind, **locks, swaps=swaps, priors=misleading)
        return follow_companions(search(setting_axis(axis) if kind == "setting" else axis, ends, context))

    try:
        findings = world.do(work, world.killed_at is not None, **options)
    except Killed:
        findings = world.do(work, **options)
    return findings[-1].status if findings[-1].culprit is None or is_true_flip(world, findings[-1]) else "wrong"


def setting_axis(points):
    """The real axis, over a variable that stands for the package `a`."""

    def setup_of(scenario, kept):
        position = int(scenario.env["A"])
        own = versions(points.setup(position).lock)
        others = {name: version for name, version in versions(kept).items() if name in own} if kept else {}
        return Setup(scenario, lock(**own | others | {"a": position}))

    axis = SettingAxis(points.scenario, "env.A", points.labels, setup_of)
    axis.companions = lambda one, other: SettingAxis.companions(axis, one, other) - {"a"}
    return axis


def is_true_flip(world, finding):
    """Whether moving the culprit alone, by one release, turns a pass into the failure that was hunted."""
    hunted = "X" if finding.failure.type == "ValueError" else "o"
    if isinstance(finding, Blame):
        return is_true_change(world, finding, hunted)
    name = "a" if finding.subject == "env.A" else finding.subject
    good, bad = versions(finding.good.setup.lock), versions(finding.bad.setup.lock)
    if (world.state(lock(**good)), world.state(lock(**bad)), abs(good[name] - bad[name])) != (".", hunted, 1):
        return False
    named = good if finding.ends.is_fix and not finding.remark("downgrade") else bad
    # What could not be tried apart, and what a setting's value adds, is a part of the point. The answer says so.
    is_whole_point = finding.remark("not swapped") or (finding.axis.name == "setting" and good.keys() != bad.keys())
    is_its_doing = world.histories[name][good[name]] != world.histories[name][bad[name]]
    return int(finding.culprit.point) == named[name] and bool(is_its_doing or is_whole_point)


def is_true_change(world, blame, hunted):
    """Whether, with some of the other changes made, making this one turns a pass into that failure."""
    before, after = versions(blame.good.setup.lock), versions(blame.bad.setup.lock)
    others = sorted(blame.moves.keys() - {blame.subject})
    for made in product((False, True), repeat=len(others)):
        rest = before | {name: after.get(name) for name, is_made in zip(others, made, strict=True) if is_made}
        states = world.state(lock(**rest)), world.state(lock(**rest | {blame.subject: after.get(blame.subject)}))
        if states == (".", hunted):
            return True
    return False


def flaky_run(seed, rate, is_declared):
    """Gives whether the culprit is right and its stated confidence, or None if nobody is named."""
    dice = random.Random(seed)
    length = dice.randint(4, 40)
    first_bad = dice.randrange(1, length)
    world = World({"a": "." * first_bad + "X" * (length - first_bad)}, rate=rate, dice=dice)
    finding = world.search(0, length - 1, is_kept=False, flaky=is_declared)[-1]
    return finding.culprit and (int(finding.culprit.point) == first_bad, finding.confidence)


if __name__ == "__main__":
    first, count = (0, *map(int, sys.argv[1:]))[-2:]
    statuses = Counter()
    for start in range(first, first + count, 500):
        with tempfile.TemporaryDirectory() as cache, pytest.MonkeyPatch.context() as patch:
            memory.install(patch, cache)
            seen = {seed: steady_run(seed) for seed in range(start, min(start + 500, first + count))}
        statuses.update(seen.values())
        print(dict(statuses), *(seed for seed, status in seen.items() if status == "wrong"), flush=True)
    sys.exit(statuses["wrong"] > 0)
