"""Each rule that keeps an answer right, on the runner in memory."""

import threading
from dataclasses import replace

import pytest

from repro.describe.findings import described
from repro.engine.findings import Blame, Boundary, LocksDiffer, NoAnswer
from repro.errors import MachineTrouble
from repro.journal.result import Culprit
from repro.runners.outcome import Outcome, Rank
from tests.engine.memory import HUNTED, Killed, World, failing, outcome, versions


def culprit(findings):
    return findings[-1].culprit and (findings[-1].culprit.subject, int(findings[-1].culprit.point))


def rows(finding):
    return {row.label: row.text for row in described(finding).rows}


def topics(finding):
    return [remark.topic for remark in finding.remarks]


def test_both_ends_run_before_any_other_point():
    world = World({"a": "....XXXX"})
    assert culprit(world.search(0, 7)) == ("a", 4)
    assert {versions(job.lock)["a"] for job in world.jobs[:2]} == {0, 7}


@pytest.mark.parametrize(
    ("history", "reason"),
    [
        ("..", "passes"),
        (".s", "untestable"),
        (".u", "untestable"),
        ("XX", "good end fails alike"),
        ("oX", "good end does not pass"),
    ],
)
def test_ends_that_do_not_bracket_the_failure_name_nobody(history, reason):
    [finding] = World({"a": history}).search(0, 1)
    assert (finding.reason, finding.culprit) == (reason, None)


def test_a_bad_end_that_passes_is_tried_again_without_shortcuts():
    world = World({"a": ".."})
    world.search(0, 1)
    assert [job.start for job in world.jobs if versions(job.lock)["a"] == 1] == ["warm", "plain", "plain"]


TODAY = {"kept": lambda _: {"b": 0}, "today": lambda _: {"b": 1}}


@pytest.mark.parametrize("good", [0, None])
@pytest.mark.parametrize("flaky", [False, True])
def test_a_failure_that_both_ends_show_only_today_is_a_remark(good, flaky):
    [finding] = World({"a": "..", "b": ".X"}).search(good, 1, TODAY, flaky=flaky, confidence=0.5)
    assert finding.status == "not_reproduced" and HUNTED in rows(finding)["today"]


def test_a_failure_that_shows_only_today_is_hunted_if_the_good_end_passes_today():
    findings = World({"a": "..TT", "b": ".T"}).search(0, 3, TODAY)
    assert culprit(findings) == ("a", 2) and topics(findings[0]) == ["only today"]


def test_a_failure_that_shows_only_today_is_hunted_if_it_is_the_expected_one():
    assert culprit(World({"a": "..", "b": ".X"}, keys={"expect": HUNTED}).search(0, 1, TODAY)) == ("b", 1)


@pytest.mark.parametrize("good", [0, None])
@pytest.mark.parametrize("flaky", [False, True])
def test_a_good_end_that_passes_only_as_of_its_own_date_leads_to_the_companion(good, flaky):
    axis = {"kept": lambda _: {"b": 3, "c": 1}, "own_date": lambda _: {"b": 0, "c": 0}}
    findings = World({"a": "..", "b": "..XX", "c": ".."}).search(good, 1, axis, flaky=flaky)
    assert [type(each) for each in findings] == [LocksDiffer, Blame, Boundary] and culprit(findings) == ("b", 2)


@pytest.mark.parametrize("flaky", [False, True])
def test_with_no_good_end_it_walks_back_or_on_to_the_fix(flaky):
    assert culprit(World({"a": "...XXXXXXX"}).search(None, 9, flaky=flaky)) == ("a", 3)
    assert culprit(World({"a": "XXXXXX...."}).search(None, 0, beyond=10, flaky=flaky)) == ("a", 6)


def test_another_failure_is_a_skip():
    assert culprit(World({"a": "..ooo.XX"}).search(0, 7)) == ("a", 6)


def test_where_points_fail_otherwise_both_boundaries_are_reported():
    world = World({"a": "." * 20 + "o" * 100 + "X" * 30})
    [finding] = world.search(0, 149)
    assert len(world.runs) < 22
    details = described(finding).stage.details
    assert (finding.status, details["first_to_fail_otherwise"], details["first_hunted"]) == ("range", "20", "120")
    assert rows(finding)["skipped"] == "20 to 119: KeyError: 'unrelated'"


def test_a_message_that_varies_is_learned_at_the_first_point_that_resembles_it():
    def act(job, state, nth):
        return failing(f"OSError: run {len(world.jobs) * 7919} has no checkpoint") if state == "X" else state

    world = World({"a": "." * 8 + "X" * 56}, act=act)
    assert culprit(world.search(0, 63)) == ("a", 8) and len(world.jobs) < 17


def test_every_flip_is_listed_with_all():
    [finding] = World({"a": ".X..X"}).search(0, 4, every_point=True)
    assert described(finding).stage.flips == (("0", "1"), ("1", "2"), ("3", "4"))


def test_trouble_with_the_machine_is_no_verdict_and_is_not_kept(monkeypatch):
    monkeypatch.setattr("repro.engine.trials._TRIES_IN_TROUBLE", 1)
    full = failing("OSError: [Errno 28] No space left on device")
    world = World({"a": "..XX"}, act=lambda job, state, nth: full if len(world.jobs) == 3 else state)
    with pytest.raises(MachineTrouble):
        world.search(0, 3)
    assert culprit(world.search(0, 3)) == ("a", 2)


def test_a_point_that_fails_otherwise_gets_a_second_try_as_of_its_own_date():
    axis = {"kept": lambda at: {"b": int(at == 1)}, "own_date": lambda _: {"b": 0}}
    assert culprit(World({"a": ".XX", "b": ".o"}).search(0, 2, axis)) == ("a", 1)


MOVES_ALONG = {"kept": lambda at: {"b": 2 * at}}


@pytest.mark.parametrize("flaky", [False, True])
def test_the_cross_check_names_a_companion_that_is_the_cause_and_clears_one_that_is_not(flaky):
    assert culprit(World({"a": "..", "b": ".XX"}).search(0, 1, MOVES_ALONG, flaky=flaky)) == ("b", 1)
    findings = World({"a": ".X", "b": "..."}).search(0, 1, MOVES_ALONG, flaky=flaky)
    assert culprit(findings) == ("a", 1) and topics(findings[0]) == ["swapped"]


def test_a_companion_that_cannot_be_swapped_is_named_in_the_answer():
    [finding] = World({"a": ".X", "b": "..."}).search(0, 1, MOVES_ALONG | {"swaps": False})
    assert rows(finding)["swapped"].startswith("b moved too")


def test_the_culprit_of_a_companions_downgrade_is_a_release_that_fails():
    findings = World({"a": "..", "b": "XX.."}).search(0, 1, {"kept": lambda at: {"b": 3 - 3 * at}})
    assert culprit(findings) == ("b", 1)
    assert described(findings[-1]).headline == "b 1 is the newest release that fails (2 passes)"


ADDED = {"kept": lambda at: {"b": 0} if at else {}}


def test_a_companion_whose_confirmation_refutes_it_is_not_named():
    def act(job, state, nth):
        return "." if versions(job.lock) == {"a": 0, "b": 0} and nth > 1 else state

    findings = World({"a": "..", "b": "X"}, act=act).search(0, 1, ADDED)
    assert (findings[-1].status, findings[-1].culprit) == ("inconclusive", None)
    assert "did not hold" in described(findings[-1]).headline


def test_confirm_counts_for_a_package_that_was_added():
    world = World({"a": "..", "b": "X"})
    assert world.search(0, 1, ADDED, confirm=20)[-1].culprit == Culprit("b", "0")
    assert sum(versions(job.lock) == {"a": 0, "b": 0} for job in world.jobs) == 8


def test_the_good_side_passes_five_times_and_the_bad_one_fails_twice_each_once_afresh():
    world = World({"a": "..XX"})
    [finding] = world.search(0, 3)
    assert (finding.passing, finding.failing) == ({"good": 5}, {"bad": 2})
    assert sorted(versions(job.lock)["a"] for job in world.jobs if job.start == "fresh") == [1, 2]


def test_slow_trials_get_fewer_repeats():
    world = World({"a": ".X"}, act=lambda job, state, nth: replace(outcome(state), seconds=200))
    assert world.search(0, 1)[0].passing == {"good": 3}


def test_many_repeats_do_not_get_a_thread_each():
    threads = []
    World({"a": ".X"}, act=lambda job, state, nth: threads.append(threading.active_count()) or state).search(
        0, 1, confirm=300
    )
    assert max(threads) < 100


def test_if_a_fresh_process_disagrees_the_search_runs_again_without_shortcuts():
    def act(job, state, nth):
        is_warm = job.start == "warm"
        return replace(outcome("." if is_warm and versions(job.lock)["a"] == 2 else state), shortcut=is_warm)

    findings = World({"a": "..XX"}, act=act).search(0, 3)
    assert culprit(findings) == ("a", 2) and topics(findings[0]) == ["without shortcuts"]


def test_a_point_that_disagrees_with_itself_is_weighed_as_flaky():
    world = World({"a": "...XXX"}, act=lambda job, state, nth: state if nth % 2 else ".")
    findings = world.search(0, 5)
    assert culprit(findings) == ("a", 3) and "flaky" in topics(findings[0]) and findings[0].confidence < 1


def test_a_run_of_lucky_passes_does_not_make_the_bad_end_the_culprit():
    def act(job, state, nth):
        """Until the search has ended, only the bad end fails."""
        is_lucky = len(world.jobs) <= 12 and versions(job.lock)["a"] < 31
        return "." if is_lucky or (len(world.jobs) > 12 and nth % 3) else state

    world = World({"a": "." * 4 + "X" * 28}, act=act)
    findings = world.search(0, 31)
    assert culprit(findings) == ("a", 4) and "flaky" in topics(findings[0])


def test_a_subject_that_came_from_elsewhere_is_a_skip():
    foreign = Outcome((Rank(0, 0),), notes=({"kind": "foreign", "module": "a", "origin": "vendored/a.py"},))
    [finding] = World({"a": ".X"}, act=lambda job, state, nth: foreign).search(0, 1)
    assert isinstance(finding, NoAnswer) and "vendored/a.py" in described(finding).headline


def test_a_run_that_was_killed_repeats_no_trial_and_a_changed_input_repeats_all():
    whole, killed = World({"a": "." * 9 + "X" * 9}), World({"a": "." * 9 + "X" * 9}, killed_at=4)
    whole.search(0, 17)
    with pytest.raises(Killed):
        killed.search(0, 17)
    assert culprit(killed.search(0, 17)) == ("a", 9) and len(killed.jobs) == len(whole.jobs)
    killed.keys = {"env": {"A": "1"}}
    killed.search(0, 17)
    assert len(killed.jobs) == 2 * len(whole.jobs)


def test_a_number_is_searched_like_a_failure_and_leads_to_a_companion_too():
    def act(job, state, nth):
        return Outcome((Rank(0, 0, stdout=f"score: {2 if state == 'X' else 1}"),))

    world = World({"a": "..", "b": ".XX"}, act=act, keys={"metric": "score"})
    assert culprit(world.search(0, 1, MOVES_ALONG)) == ("b", 1)
