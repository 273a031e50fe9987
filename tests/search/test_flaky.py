import random
from collections.abc import Callable

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.search.flaky import Answer, Limits, Observation, Try, step

Outcome = Callable[[int], bool | None]


def run(size: int, outcome: Outcome, limits: Limits | None = None, *, width=1, setup=0) -> tuple[Answer, list, int]:
    seen: list[Observation] = []
    rounds = 0
    while isinstance(move := step(size, seen, limits or Limits(), width=width), Try):
        rounds += 1
        for position in move.positions:
            is_new = all(earlier.position != position for earlier in seen)
            seen.append(Observation(position, outcome(position), 1 + setup * is_new))
    return move, seen, rounds


def failing(culprit: int, rate: float, seed: int = 0, good_rate: float = 0.0) -> Outcome:
    dice = random.Random(seed)
    return lambda position: dice.random() < (rate if position >= culprit else good_rate)


def test_a_failure_that_always_happens_costs_no_more_than_a_confirmed_bisection():
    runs = [run(65, failing(culprit, 1.0)) for culprit in range(1, 65)]
    assert [(answer.kind, answer.after) for answer, _, _ in runs] == [("found", at) for at in range(1, 65)]
    # Two ends, six halvings and five confirming runs.
    assert sum(len(seen) for _, seen, _ in runs) / 64 <= 13


@pytest.mark.parametrize(("good_rate", "rate"), [(0, 0.3), (0.05, 0.5)])
def test_a_failure_that_sometimes_happens_is_found(good_rate, rate):
    answers = [run(33, failing(1 + seed % 32, rate, seed, good_rate))[0] for seed in range(40)]
    assert sum(answer.kind == "found" and answer.after == 1 + seed % 32 for seed, answer in enumerate(answers)) >= 38


@pytest.mark.parametrize("rate", [0.5, 1.0])
def test_ends_that_fail_alike_name_nobody(rate):
    kinds = [run(17, failing(0, rate, seed))[0].kind for seed in range(20)]
    assert kinds.count("same") >= 19


def test_luck_names_nobody_on_a_short_axis_either():
    kinds = [run(2, failing(0, 0.5, seed), Limits(trials=25))[0].kind for seed in range(100)]
    assert kinds.count("found") < 5


def test_a_bad_end_that_never_fails_is_all_that_runs():
    answer, seen, _ = run(65, lambda _: False)
    assert answer.kind == "never_failed"
    assert [one.position for one in seen] == [64] * 99


def test_skips_around_the_culprit_leave_a_range():
    fails = failing(21, 0.5)
    answer, _, _ = run(65, lambda position: None if 20 <= position <= 22 else fails(position))
    assert (answer.kind, answer.before, answer.after) == ("hidden", 19, 23)


def test_a_long_broken_stretch_is_not_tried_point_by_point():
    answer, seen, _ = run(5000, lambda position: None if 1000 <= position < 3000 else position >= 2000)
    assert (answer.kind, answer.before, answer.after) == ("hidden", 999, 3000)
    assert len(seen) < 100


def test_a_point_that_skipped_once_by_accident_is_still_named():
    skips = iter([None])
    answer, _, _ = run(9, lambda position: next(skips, True) if position == 4 else position > 4)
    assert (answer.kind, answer.after) == ("found", 4)


@pytest.mark.parametrize("end", [0, 8])
def test_an_end_that_only_skips_stops_the_search(end):
    assert run(9, lambda position: None if position == end else position >= 1)[0].kind == "untestable_end"


@pytest.mark.parametrize("limits", [Limits(trials=40), Limits(seconds=40)])
def test_a_budget_ends_with_the_likely_range(limits):
    answer, seen, _ = run(1000, failing(700, 0.5), limits)
    assert (answer.kind, len(seen)) == ("spent", 40)
    assert answer.before < 700 <= answer.after < answer.before + 600


def test_a_higher_confidence_is_reached_before_it_is_claimed():
    answer, _, _ = run(17, failing(5, 0.5), Limits(confidence=0.999))
    assert (answer.kind, answer.after) == ("found", 5)
    assert answer.confidence >= 0.999


def test_dear_environments_are_reused():
    def environments(setup):
        return sum(len({one.position for one in run(65, failing(40, 0.3, seed), setup=setup)[1]}) for seed in range(8))

    assert environments(10) < 0.6 * environments(0)


def test_four_workers_need_under_half_the_rounds():
    runs = {width: [run(65, failing(40, 0.3, seed), width=width) for seed in range(8)] for width in (1, 4)}
    assert {answer.after for answer, _, _ in runs[4]} == {40}
    assert sum(rounds for _, _, rounds in runs[4]) < sum(rounds for _, _, rounds in runs[1]) / 2


def test_the_observations_are_the_only_state():
    answer, seen, _ = run(65, failing(9, 0.5), setup=10)
    assert [step(65, seen[:count], Limits()).positions for count in range(len(seen))] == [(o.position,) for o in seen]
    assert step(65, seen, Limits()) == answer


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data(), st.integers(2, 40), st.integers(1, 4))
def test_any_observations_lead_to_a_step_on_the_axis(data, size, width):
    observation = st.builds(
        Observation, st.integers(0, size - 1), st.sampled_from([True, False, None]), st.floats(0, 9)
    )
    seen = data.draw(st.lists(observation, max_size=30)) * data.draw(st.sampled_from([1, 50]))
    move = step(size, seen, Limits(), width=width)
    if isinstance(move, Try):
        assert 1 <= len(move.positions) <= width
        assert all(0 <= position < size for position in move.positions)
    else:
        assert 0 <= move.before < move.after < size
        assert 0 <= move.confidence <= 1
