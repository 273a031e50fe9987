"""The search over positions, against a linear scan."""

import math
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from repro.search.positions import MOST_SKIPS, Steering, flips, next_in_walk, next_position, trials_allowed

middles = st.lists(st.sampled_from(["good", "bad", "skip"]), max_size=MOST_SKIPS)
ends = st.sampled_from([("good", "bad"), ("bad", "good")])


def bisected(truth, width=1, closed=(), cost=None):
    high = len(truth) - 1
    seen = {0: truth[0], high: truth[high]}
    while True:
        picks = []
        while len(picks) < width and (pick := next_position(seen, 0, high, closed, picks, cost)) is not None:
            picks.append(pick)
        if not picks:
            return flips(seen, 0, high)[0], seen
        assert not set(picks) & (set(seen) | set(closed))
        seen |= {pick: truth[pick] for pick in picks}


def scanned(truth):
    tested = [position for position, verdict in enumerate(truth) if verdict != "skip"]
    return [(before, after) for before, after in pairwise(tested) if truth[before] != truth[after]]


@settings(max_examples=500)
@given(ends, middles, st.integers(1, 5), st.randoms())
def test_the_answer_is_always_a_flip_that_a_linear_scan_finds(ends, middle, width, random):
    truth = [ends[0], *middle, ends[1]]
    closed = {position for position, verdict in enumerate(truth) if verdict == "skip" and random.random() < 0.3}
    costs = [random.choice([0, 60]) for _ in truth]
    flip, _ = bisected(truth, width, closed, costs.__getitem__)
    assert (flip.before, flip.after) in scanned(truth)
    assert truth[flip.before] == ends[0]
    assert flip.is_exact == (flip.after - flip.before == 1)


@given(st.integers(1, 300), st.integers(1, 300), st.sets(st.integers(1, 600), max_size=MOST_SKIPS))
def test_a_single_flip_is_the_one_that_is_found(good, bad, skips):
    truth = ["good"] * good + ["bad"] * bad
    truth[1:-1] = ["skip" if position in skips else truth[position] for position in range(1, len(truth) - 1)]
    flip, _ = bisected(truth)
    assert [(flip.before, flip.after)] == scanned(truth)


@given(st.integers(1, 3000), st.integers(1, 3000))
def test_without_skips_it_takes_no_more_trials_than_halving(good, bad):
    _, seen = bisected(["good"] * good + ["bad"] * bad)
    assert len(seen) - 2 <= math.ceil(math.log2(good + bad - 1))


def test_a_long_run_of_skips_ends_in_its_exact_range_without_trying_them_all():
    flip, seen = bisected(["good"] * 300 + ["skip"] * 1000 + ["bad"] * 200)
    assert (flip.before, flip.after) == (299, 1300)
    assert len(seen) < 3 * MOST_SKIPS


def test_a_cached_point_is_preferred_only_near_the_middle():
    ends = {0: "good", 12: "bad"}
    assert next_position(ends, 0, 12, cost=lambda position: 0 if position == 5 else 60) == 5
    assert next_position(ends, 0, 12, cost=lambda position: 0 if position == 1 else 60) == 6


def walked(truth, start, end):
    seen = {start: "bad"}
    while (position := next_in_walk(seen, start, end)) is not None:
        assert position not in seen
        seen[position] = truth[position]
    return list(seen)[1:]


def test_the_walk_doubles_its_steps():
    assert walked(["good"] * 10 + ["bad"] * 11, 20, 0) == [19, 18, 16, 12, 4]
    assert walked(["bad"] * 6, 0, 5) == [1, 2, 4, 5]


def test_the_walk_finds_good_points_between_the_failures_and_a_tail_of_skips():
    truth = ["skip"] * 20 + ["good"] * 3 + ["bad"] * 10
    assert truth[walked(truth, 32, 0)[-1]] == "good"


def steered(count, first_bad, weights):
    """The number of trials that finds the flip among so many candidates."""
    seen = {0: "good", count: "bad"}
    while True:
        steering = weights and Steering(dict(enumerate(weights, 1)), trials_allowed(count) + 2 - len(seen))
        if (pick := next_position(seen, 0, count, steering=steering)) is None:
            assert flips(seen, 0, count)[0].candidates == range(first_bad, first_bad + 1)
            return len(seen) - 2
        seen[pick] = "bad" if pick >= first_bad else "good"


@given(st.lists(st.sampled_from([1e-6, 1, 1, 1e3, 1e9]), min_size=1, max_size=70))
def test_misleading_weights_cost_at_most_two_trials_more_than_halving(weights):
    for first_bad in range(1, len(weights) + 1):
        assert steered(len(weights), first_bad, weights) <= steered(len(weights), first_bad, None) + 2


def test_a_right_suspect_takes_two_trials_wherever_it_stands():
    for count in (5, 64, 100, 127):
        for first_bad in range(1, count + 1):
            assert steered(count, first_bad, [1e4 if at == first_bad else 1 for at in range(1, count + 1)]) <= 2
