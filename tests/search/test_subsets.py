from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.search.subsets import Answer, Cause, Try, first_cause, next_step, with_needs

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
NAMES = list("abcdefgh")
names = st.sampled_from(NAMES)
graphs = st.dictionaries(names, st.sets(names, max_size=2), max_size=5)
culprit_sets = st.lists(st.frozensets(names, min_size=1, max_size=3), min_size=1, max_size=3)


def search(changes, verdict, needs=None, step=next_step):
    observed = {}
    while isinstance(found := step(changes, observed, needs), Try):
        assert found.applied not in observed
        assert with_needs(found.applied, needs or {}) == found.applied
        observed[found.applied] = verdict(found.applied)
    return found, observed


def failing_with(*culprits):
    return lambda applied: "bad" if any(set(culprit) <= applied for culprit in culprits) else "good"


def blamed(answer):
    return sorted(sorted("".join(sorted(unit)) for unit in cause.blamed) for cause in answer.causes)


@pytest.mark.parametrize("culprit", range(40))
def test_one_culprit_among_forty_takes_at_most_ten_trials_with_both_ends_and_the_rest(culprit):
    changes = [f"p{number}" for number in range(40)]
    answer, observed = search(changes, failing_with([changes[culprit]]))
    assert blamed(answer) == [[changes[culprit]]]
    assert answer.rest_passes and len(answer.rest) == 39
    assert len(observed) + 2 <= 10


def test_independent_culprits_are_separate_causes():
    answer, _ = search(NAMES, failing_with("b", "g"))
    assert blamed(answer) == [["b"], ["g"]]
    assert answer.rest == set("acdefh")


def test_of_a_pair_that_fails_only_together_the_cheaper_one_is_held_back():
    answer, _ = search(NAMES, failing_with("bg"), {"a": "b", "c": "b"})
    assert blamed(answer) == [["b", "g"]]
    assert answer.rest == set("abcdefh")


def test_what_a_culprit_needs_is_carried_but_not_blamed():
    cause, _ = search(NAMES, failing_with("c"), {"c": "fh", "h": "c"}, first_cause)
    assert cause == Cause(frozenset("cfh"), (frozenset("ch"),))


def test_a_change_that_fails_in_another_way_is_not_blamed_and_the_rest_is_not_called_safe():
    answer, _ = search(NAMES, lambda applied: "bad" if "f" in applied else "skip" if "b" in applied else "good")
    assert blamed(answer) == [["f"]]
    assert not answer.rest_passes


def test_changes_that_cannot_be_tested_apart_are_not_blamed():
    def verdict(applied):
        return {0: "good", 1: "skip", 2: "bad"}[len(applied & set("cf"))]

    answer, _ = search(NAMES, verdict)
    assert answer.causes == (Cause(frozenset("cf"), (), (frozenset("c"), frozenset("f"))),)


def test_no_changes_have_no_cause():
    assert next_step([], {}) == Answer((), frozenset(), True)


@seeded
@given(culprit_sets, graphs)
def test_causes_are_minimal_and_the_rest_is_as_large_as_a_full_scan_finds(culprits, needs):
    verdict = failing_with(*culprits)
    answer, _ = search(NAMES, verdict, needs)
    every = [frozenset(part) for size in range(9) for part in combinations(NAMES, size)]
    possible = [part for part in every if with_needs(part, needs) == part]
    for cause in answer.causes:
        assert verdict(cause.applied) == "bad" and cause.blamed and not cause.unsure
        assert all(verdict(part) == "good" for part in possible if part < cause.applied)
    assert answer.rest_passes
    assert len(answer.rest) == max(len(part) for part in possible if verdict(part) == "good")


@seeded
@given(graphs, st.randoms(use_true_random=False))
def test_whatever_the_verdicts_the_search_ends_and_claims_only_what_it_saw(needs, random):
    answer, observed = search(NAMES, lambda _: random.choice(["good", "bad", "skip"]), needs)
    seen = {**observed, frozenset(): "good", frozenset(NAMES): "bad"}
    for cause in answer.causes:
        assert seen[cause.applied] == "bad"
        assert all(seen[cause.applied - unit] == "good" for unit in cause.blamed)
        assert all(seen[cause.applied - unit] == "skip" for unit in cause.unsure)
    assert seen[answer.rest] == ("good" if answer.rest_passes else "skip")


@seeded
@given(names, names, names)
def test_an_undeclared_need_never_puts_the_blame_on_a_bystander(culprit, needy, needed):
    def verdict(applied):
        return "skip" if needy in applied and needed not in applied else failing_with(culprit)(applied)

    cause, _ = search(NAMES, verdict, step=first_cause)
    assert cause.blamed == (frozenset(culprit),)
