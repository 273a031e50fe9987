import math
import random
from collections.abc import Callable

import pytest

from repro.search.flaky import Limits
from repro.search.metrics import Answer, Goal, search
from repro.search.sampling import Reading
from repro.search.shifts import shift

Number = Callable[[int], float | None]
TIMED = Goal(timed=True, least=0.02)


def run(number: Number, goal: Goal | None = None, limits: Limits | None = None, size: int = 65) -> tuple[Answer, list]:
    runs = search(size, goal or Goal(), limits or Limits())
    asked = [next(runs)]
    try:
        while True:
            asked.append(runs.send(Reading(number(asked[-1]))))
    except StopIteration as stop:
        return stop.value, asked


def stairs(steps: dict[int, float], start: float = 100.0) -> Number:
    return lambda position: start + sum(rise for at, rise in steps.items() if position >= at)


def on_a_busy_machine(number: Number, seed: int, noise: float = 0.04) -> Number:
    """Jitter, rare stalls, and a load that comes and goes and is far larger than the change."""
    dice = random.Random(seed)
    load = 1.0

    def read(position: int) -> float | None:
        nonlocal load
        if dice.random() < 0.05:
            load = dice.choice([1.0, 1.5, 2.0])
        value = number(position)
        return value and value * load * dice.lognormvariate(0, noise) * (3 if dice.random() < 0.03 else 1)

    return read


@pytest.mark.parametrize("culprit", [1, 2, 23, 63, 64])
@pytest.mark.parametrize(("start", "rise"), [(100, 20), (100, -20), (0, 3), (-5, 1), (2, -4)])
def test_a_steady_number_costs_little_more_than_plain_bisection(culprit, start, rise):
    answer, asked = run(stairs({culprit: rise}, start))
    assert (answer.kind, answer.after, answer.steady) == ("found", culprit, True)
    [step] = answer.steps
    assert (step.old, step.new) == pytest.approx((start, start + rise))
    assert len(asked) <= 4 + 6 + 2


def test_a_given_threshold_names_the_step_that_crosses_it_and_a_learned_one_the_largest():
    number = stairs({10: 6, 30: 4, 50: 10.5})
    assert run(number, Goal(threshold=108))[0].after == 30
    answer, _ = run(number)
    assert answer.after == 50
    assert [step.after for step in answer.steps] == [10, 30, 50]


def test_a_gradual_drift_has_no_culprit():
    answer, _ = run(lambda position: 100.0 + position)
    assert answer.kind == "gradual"


@pytest.mark.parametrize(
    ("number", "goal", "kind"),
    [
        (stairs({}), Goal(), "same"),
        (stairs({}, 0), Goal(), "same"),
        (stairs({9: 0.5}), Goal(least=0.02), "same"),
        (stairs({9: -20}), Goal(worse="higher"), "better"),
        (stairs({9: 20}), Goal(threshold=130), "under"),
        (stairs({9: 20}), Goal(threshold=90), "over"),
        (stairs({}), Goal(threshold=90, worse="higher"), "over"),
        (stairs({9: 20}), Goal(threshold=110, worse="lower"), "over"),
        (lambda position: None if position else 1.0, Goal(), "untestable"),
        (lambda position: math.nan if position else 1.0, Goal(), "untestable"),
    ],
)
def test_ends_that_leave_nothing_to_search_say_why_at_once(number, goal, kind):
    answer, asked = run(number, goal)
    assert answer.kind == kind
    assert len(asked) <= 6


@pytest.mark.parametrize("goal", [Goal(), TIMED])
def test_skips_around_the_step_leave_a_range(goal):
    answer, _ = run(lambda position: None if 20 <= position <= 22 else stairs({21: 20})(position), goal)
    assert (answer.kind, answer.before, answer.after) == ("hidden", 19, 23)


def test_a_busy_machine_does_not_fool_the_search_and_the_interval_holds_the_size():
    covered = found = 0
    for seed in range(30):
        culprit = 1 + seed * 2
        answer, _ = run(on_a_busy_machine(stairs({culprit: 20}), seed), TIMED)
        if answer.kind == "found":
            found += 1
            assert answer.after == culprit
            [step] = answer.steps
            covered += step.low / step.old <= 1.2 <= step.high / step.old
    assert found >= 29
    assert covered >= 28


def test_noisy_ends_that_do_not_differ_get_no_culprit():
    kinds = {run(on_a_busy_machine(stairs({}), seed), TIMED)[0].kind for seed in range(20)}
    assert not kinds & {"found", "hidden"}


def test_a_noisy_change_in_two_steps_shows_both():
    answer, _ = run(on_a_busy_machine(stairs({12: 20, 40: 40}), seed=1, noise=0.02), TIMED)
    assert answer.after == 40
    assert [step.after for step in answer.steps] == [12, 40]


def test_a_number_that_only_looked_steady_is_searched_again_in_pairs():
    runs = 0

    def number(position):
        nonlocal runs
        runs += 1
        return stairs({50: 20})(position) * (1 if runs <= 4 else 1.5)

    answer, _ = run(number)
    assert (answer.kind, answer.after, answer.steady) == ("found", 50, False)


def test_a_budget_ends_with_the_likely_range():
    answer, asked = run(on_a_busy_machine(stairs({40: 20}), seed=3, noise=0.01), TIMED, Limits(trials=40))
    assert answer.kind == "spent"
    assert answer.before < 40 <= answer.after
    assert len(asked) == 40


def test_the_same_readings_lead_to_the_same_runs():
    assert run(on_a_busy_machine(stairs({7: 20}), 5), TIMED) == run(on_a_busy_machine(stairs({7: 20}), 5), TIMED)


def test_two_points_are_enough():
    assert run(on_a_busy_machine(stairs({1: 20}), 0), TIMED, size=2)[0].kind == "found"


def test_the_interval_follows_wilcoxons_table():
    # Of ten pairs, a rank sum of 8 or less is significant at 5%, so the interval drops 8 means from each side.
    values = [2.0**power for power in range(10)]
    means = sorted((a + b) / 2 for index, a in enumerate(values) for b in values[index:])
    found = shift(values, 0.05)
    assert (found.low, found.high) == (means[8], means[-9])
    assert not shift(values[:5], 0.05).is_clear


@pytest.mark.parametrize(("left", "culprit"), [(0, 60), (500, 10)])
def test_a_spike_is_blamed_only_if_some_of_it_stays(left, culprit):
    answer, _ = run(stairs({10: 900, 50: left - 900, 60: 100}))
    assert (answer.kind, answer.after) == ("found", culprit)
