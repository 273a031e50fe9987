"""The search for a change in output, on the runner in memory. Each release is given by what it prints."""

import itertools
import random

import pytest

from repro.describe.findings import described
from repro.runners.outcome import Outcome, Rank
from tests.engine import memory
from tests.engine.memory import HUNTED, World, failing, versions


@pytest.fixture(autouse=True)
def in_memory(monkeypatch, tmp_path):
    memory.install(monkeypatch, tmp_path)


def world_of(printed, **compare):
    """An entry is a text, an outcome, or a function of the lock's versions that gives either."""
    clock = itertools.count(1)

    def act(job, state, nth):
        entry = printed[versions(job.lock)["a"]]
        entry = entry(versions(job.lock)) if callable(entry) else entry
        began = {"kind": "began", "rank": 0, "at": next(clock)}
        ranks = entry.ranks if isinstance(entry, Outcome) else (Rank(0, 0, stdout=f"{entry}\n"),)
        return Outcome(ranks, 0.01, notes=(began,))

    return World({"a": "." * len(printed), "b": "...."}, act=act, keys={"compare": compare or True})


def search(printed, good=0, axis=None, flaky=False, **compare):
    return world_of(printed, **compare).search(good, len(printed) - 1, axis, is_kept=False, flaky=flaky)[-1]


def named(finding):
    return finding.culprit and int(finding.culprit.point)


def rows(finding):
    return {row.label: row.text for row in described(finding).rows}


def crashing(text):
    (rank,) = failing(HUNTED).ranks
    return Outcome((Rank(0, 1, stdout=f"{text}\n", stderr=rank.stderr),))


TWO_CHANGES = ["x is red\ny is up"] * 2 + ["x is red\ny is down"] * 2 + ["x is blue\ny is down"] * 2


def test_the_first_difference_is_hunted_and_the_other_is_listed():
    found = search(TWO_CHANGES)
    assert named(found) == 4 and "y is down" in rows(found)["others"]


@pytest.mark.parametrize("hints", [{"actual": "y is down"}, {"expected": "y is up"}, {"actual": "y is up"}])
def test_a_hint_picks_the_difference_even_the_wrong_way_round(hints):
    assert named(search(TWO_CHANGES, **hints)) == 2


def test_the_ends_outrank_a_hint_that_fits_nothing_unless_it_is_strict():
    found = search(TWO_CHANGES, actual="42")
    assert named(found) == 4 and "no difference is the one" in rows(found)["note"]
    assert search(TWO_CHANGES, actual="42", strict=True).status == "not_reproduced"


@pytest.mark.parametrize("hints", [{"actual": "y is down"}, {"expected": "y is up"}])
def test_a_walk_passes_other_changes_on_its_way_to_the_hinted_one(hints):
    assert named(search(TWO_CHANGES, None, **hints)) == 2


def test_a_walk_without_a_hint_finds_the_latest_change():
    assert named(search([*"aaaabbcc"], None)) == 6


def test_a_walk_says_when_the_reported_output_was_always_there_or_is_not_there():
    assert search(["wrong"] * 5, None, actual="wrong").status == "no_good_end"
    assert search(["old", "right"], None, expected="right", actual="wrong").status == "not_reproduced"
    assert search(["same"] * 5, None).status == "not_reproduced"


def test_numpys_new_repr_in_mere_text_does_not_hide_a_changed_value():
    printed = ["[1.5, True]\n[2]"] * 2 + [f"[np.float64(1.5), np.True_]\n[np.int64({n})]" for n in (2, 2, 3, 3)]
    assert named(search(printed)) == 4
    assert "only their text" in rows(found := search(printed[:4]))["note"] and named(found) == 2


def test_a_third_value_gives_a_range():
    found = search([*"aabbcc"])
    assert (found.status, found.flip.before, found.flip.after) == ("range", 1, 4)


def test_a_float_belongs_to_the_side_that_it_is_near():
    assert named(search(["0.0020", "0.0023", "0.0031", "0.31", "0.32"])) == 3


def test_floats_within_the_tolerance_are_only_mentioned():
    printed = ["0.3", "0.30000000000000004"]
    assert "tolerance=0" in rows(search(printed))["note"]
    assert named(search(printed, tolerance=0)) == named(search(printed, expected=printed[0], actual=printed[1])) == 1


def test_an_exception_at_the_bad_end_is_hunted_unless_a_hint_names_the_output():
    printed = ["red", "blue", "blue", crashing("blue")]
    assert (search(printed).failure.kind, named(search(printed))) == ("exception", 3)
    assert named(search(printed, actual="blue")) == 1


def test_output_before_an_exception_that_both_ends_have_is_compared():
    assert named(search([crashing("red")] * 2 + [crashing("blue")] * 2)) == 2


def test_output_that_a_crash_cuts_short_is_no_verdict():
    assert search(["a\nb", "a\nb", crashing("a"), "a"]).status == "range"
    assert search([crashing("a"), "a\nb"]).status == "no_good_end"


def test_a_companion_that_changes_the_output_is_named():
    printed = [lambda lock: "new" if lock["b"] > 1 else "old"] * 4
    found = search(printed, axis={"kept": lambda at: {"b": 3 * (at > 1)}})
    assert (found.culprit.subject, named(found)) == ("b", 2)
    found = search(printed, axis={"kept": lambda _: {"b": 3}, "own_date": lambda _: {"b": 0}}, actual="new")
    assert (found.culprit.subject, named(found)) == ("b", 2)


@pytest.mark.parametrize("period", range(1, 9))
def test_a_slow_clock_names_nobody(period):
    ticks = itertools.count()
    assert search([lambda _: f"day {next(ticks) // period}"] * 4).status == "not_reproduced"


def test_coins_name_nobody_and_hide_nothing():
    for seed in range(12):
        dice = random.Random(seed)

        def tossing(word, dice=dice):
            return lambda _: "\n".join([*(f"coin {nth} {dice.choice('ht')}" for nth in range(4)), word])

        assert search([tossing("a")] * 2).status == "not_reproduced"
        assert named(search([tossing(word) for word in "aab"])) == 2


def test_a_point_that_disagrees_with_itself_makes_the_difference_noise():
    turns = itertools.cycle("ab")
    assert search(["a", lambda _: next(turns), "b"]).status == "not_reproduced"


def test_output_that_varies_only_at_the_bad_end_is_pointed_out():
    turns = itertools.count()
    assert "add --flaky" in rows(search(["right", lambda _: f"wrong{next(turns)}"]))["note"]


def test_a_clock_is_noise_and_no_float_within_the_tolerance():
    ticks = itertools.count()
    assert "note" not in rows(search([lambda _: 1.7e9 + next(ticks) / 7] * 2))


def test_output_that_is_sometimes_wrong_is_found_with_flaky():
    dice = random.Random(0)
    printed = ["right"] * 2 + [lambda _: dice.choice(["right", "wrong"])] * 2
    assert named(search(printed, flaky=True)) == 2
