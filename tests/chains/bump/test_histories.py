"""Over random bumps, every culprit is a true flip, the safe set passes, and no breaking bump is cleared."""

import random
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from repro.chains.bump import chain, culprits, isolating
from repro.chains.bump.request import BumpRequest
from repro.runners.outcome import Outcome, Rank
from tests.engine import memory
from tests.engine.memory import Killed, World, lock, versions

TESTS = ("t.py::a", "t.py::b", "t.py::c")


def install(patch, cache):
    memory.install(patch, cache)
    patch.setattr(chain, "using_indexes_of", lambda request: nullcontext())
    patch.setattr(chain, "locks_of", lambda scenario, request, trials: request.sides.locks(scenario))
    patch.setattr(isolating, "needs_between", lambda before, after: {})
    patch.setattr(culprits, "disagreements", lambda lock: set())


@pytest.fixture(autouse=True)
def in_memory(monkeypatch, tmp_path):
    install(monkeypatch, tmp_path)


def answer_of(world, old, new):
    def locks(scenario):
        plain = {"changed": frozenset(), "unbuilt": "", "new": None, "added_tools": []}
        asked = dict.fromkeys(("can_bring", "names"), lambda _: False) | {"place_to_limit": lambda _: None}
        return SimpleNamespace(scenario=scenario, before=lock(**old), after=lock(**new), **plain, **asked)

    def work(context):
        request = BumpRequest((context.scenario,), SimpleNamespace(locks=locks, unread=()), Path())
        result = chain.bump(request, context.trials)
        return {**result.details, "status": result.status}

    with suppress(Killed):
        return world.do(work, confirm=2)
    return world.do(work, confirm=2)


def steady_run(seed):
    """The status of one random bump of a script, or `wrong`."""
    dice, histories, old, new = random.Random(seed), {}, {}, {}
    for name in "abcdef"[: dice.randint(1, 6)]:
        length, fault = dice.randint(2, 7), dice.choice("....XXTTo")
        first = dice.randint(1, length - 1)
        history = ["." if at < first else fault for at in range(length)]
        history[1:-1] = [dice.choice([state] * 8 + ["s", "u"]) for state in history[1:-1]]
        way = dice.choice([(0, length - 1)] * 5 + [(length - 1, 0), (None, length - 1), (0, None)])
        histories[name] = "".join(reversed(history) if way == (length - 1, 0) else history)
        old[name], new[name] = way
    world = World(histories, killed_at=dice.choice([None, dice.randint(0, 15)]))
    answer = answer_of(world, old, new)

    def state(packages):
        return world.state(lock(**packages))

    is_right = (answer["status"] == "passed") == (state(new) == ".") and answer["status"] != "preexisting"
    for culprit in answer["culprits"]:
        history = histories[culprit["package"]]
        is_right &= culprit["to"] is not None and history[int(culprit["first_bad"] or culprit["to"])] in "XTo"
        is_right &= culprit["last_good"] is None or history[int(culprit["last_good"])] == "."
        is_right &= not culprit["first_bad"] or abs(int(culprit["first_bad"]) - int(culprit["last_good"])) == 1
    if answer["safe"]:
        safe = {name: int(version) for name, _, version in (pin.partition("==") for pin in answer["safe"]["pins"])}
        let_in = {each["package"]: int(each["last_good"]) for each in answer["culprits"] if not each["stays"]}
        is_right &= state(safe) == state(safe | let_in) == "."
    return answer["status"] if is_right else "wrong"


def test_a_script_never_gets_a_wrong_culprit_or_a_false_acquittal():
    statuses = {seed: steady_run(seed) for seed in range(80)}
    assert [seed for seed, status in statuses.items() if status == "wrong"] == []
    assert list(statuses.values()).count("found") > 30


@pytest.mark.parametrize("seed", range(15))
def test_each_test_gets_the_release_from_which_it_fails_skips_or_is_missing(seed):
    dice = random.Random(seed)
    starts = {test: (dice.choice("ab"), dice.randint(1, 7)) for test in TESTS}

    def act(job, _state, _nth):
        at, notes, passed, not_run = versions(job.lock), [], ["t.py::fine"], []
        for test in job.tests or TESTS:
            name, first = starts[test]
            way = random.Random(f"{seed}{test}{at[name]}").choice(["KeyError", "OSError", "skipped", "missing"])
            if at[name] < first:
                passed.append(test)
            elif way == "skipped":
                not_run.append([test, way, "why"])
            elif way != "missing":
                notes.append({"kind": "test_failed", "rank": 0, "test": test, "crash": f"{way}: no", "text": ""})
        ran = {"kind": "tests_passed", "rank": 0, "tests": passed, "not_run": not_run}
        return Outcome((Rank(0, int(bool(notes))),), 0.01, notes=(*notes, ran))

    answer = answer_of(World(dict.fromkeys("ab", "." * 7), act=act), {"a": 0, "b": 0}, {"a": 6, "b": 6})
    found = {
        test: (each["package"], int(each["first_bad"] or -1)) for each in answer["breaks"] for test in each["tests"]
    }
    assert found == {test: start for test, start in starts.items() if start[1] < 7}
