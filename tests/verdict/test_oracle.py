"""What a hunt learns from the bad end, and how `expect` and the fingerprints of format 1 match."""

from dataclasses import replace

import pytest

from repro.runners.outcome import Outcome, Rank
from repro.scenario.model import Expect, Scenario
from repro.verdict.failure import Failure
from repro.verdict.oracle import Oracle, Reading

RANDOM_ID = """
import os
def load(): raise RuntimeError(f"run {os.urandom(4).hex()} has no checkpoint, status {500 if V > 1 else 404}")
"""


def verdict(hunt, reading):
    return hunt.judge(reading).verdict


def hang(*processes):
    """Each process is a list of samples, and each sample the script's lines, outermost first."""

    def dump(sample):
        frames = "".join(f'  File "check.py", line {line} in f\n' for line in reversed(sample))
        return f'Current thread 0x1 (most recent call first):\n  File "site-packages/toy.py", line 1 in g\n{frames}'

    stack = "\n".join(f"Process {pid}:\n" + "\n".join(map(dump, each)) for pid, each in enumerate(processes))
    return Reading.of(Outcome((Rank(0, None, stack=stack),), 5, timed_out=True), Scenario(command=["true"]))


@pytest.mark.parametrize(
    "script",
    ["toy.load()", "try: toy.load()\nexcept Exception as error: print(error)\nraise SystemExit(1)"],
    ids=["raised", "printed"],
)
def test_a_repeat_of_the_bad_end_shows_what_is_chance(project, script):
    project.library(RANDOM_ID)
    project.write("check.py", f"import toy\n{script}")
    other_status, same, first, repeat = (project.reading(release) for release in (1, 2, 3, 3))
    hunt = Oracle().learning(first)
    assert verdict(hunt, same) == "skip" and hunt.resembles(same)
    hunt = hunt.learning(repeat)
    assert (verdict(hunt, same), verdict(hunt, other_status), hunt.races) == ("bad", "skip", False)
    assert hunt.learning(first) == hunt
    # The failure that an answer stores is enough to know it again.
    assert verdict(Oracle((hunt.judge(same).failure,)), repeat) == "bad"


def test_each_way_in_which_the_bad_end_fails_counts(project):
    project.write("check.py", "import toy\nassert toy.V != 1, 'lost'\nassert toy.V != 2, 'lost'\nassert toy.V != 3")
    one, two, three = (project.reading(release) for release in (1, 2, 3))
    hunt = Oracle().learning(one)
    assert not hunt.resembles(two)
    hunt = hunt.learning(two)
    assert hunt.races and [verdict(hunt, each) for each in (one, two, three)] == ["bad", "bad", "skip"]


def test_expect_picks_the_failure_and_its_place_then_counts(project):
    project.library("def load(broken):\n    if broken: raise ValueError(f'bad header {V}')")
    project.write("check.py", "import toy\ntoy.load(toy.V == 1)\ntoy.load(toy.V > 1)")
    elsewhere, same, bad_end = (project.reading(release) for release in (1, 2, 3))
    hunt = Oracle(expect=Expect(type="ValueError", message="bad header"))
    assert verdict(hunt, elsewhere) == "bad"
    assert [verdict(hunt.learning(bad_end), each) for each in (elsewhere, same)] == ["skip", "bad"]


def test_a_setting_may_change_the_numbers_but_not_the_place(project):
    project.library("def fit(broken):\n    if broken: raise ValueError(f'a batch of {V} does not fit')")
    project.write("check.py", "import toy\ntoy.fit(toy.V == 1)\ntoy.fit(toy.V > 1)")
    elsewhere, same, bad_end = (project.reading(release) for release in (1, 2, 3))
    hunt = Oracle(numbers_count=False).learning(bad_end)
    assert [verdict(hunt, each) for each in (elsewhere, same)] == ["skip", "bad"]
    assert verdict(replace(hunt, numbers_count=True), same) == "skip"


@pytest.mark.parametrize(
    "script",
    [
        "raise ValueError('status 404')",
        "import traceback\ntry: raise ValueError('status 404')\nexcept ValueError: traceback.print_exc()\nexit(1)",
        "import unittest\nclass T(unittest.TestCase):\n def test(self): raise ValueError('status 404')"
        "\nunittest.main()",
    ],
    ids=["raised", "logged", "unittest"],
)
def test_a_fingerprint_of_format_1_and_an_expect_match_as_they_did_from_the_log(project, script):
    project.write("check.py", script)
    reading = project.reading(1)
    assert verdict(Oracle((Failure("exception", "ValueError", "status 500"),)), reading) == "bad"
    assert verdict(Oracle((Failure("exception", "ValueError", "no such key"),)), reading) == "skip"
    assert verdict(Oracle(expect=Expect(kind="exception", type="ValueError")), reading) == "bad"


def test_a_hang_on_another_line_is_another_failure_even_in_a_child():
    hunt = Oracle().learning(hang([[9]], [[8, 3]]))
    assert verdict(hunt, hang([[9]], [[8, 3]])) == "bad"
    assert verdict(hunt, hang([[9]], [[8, 2]])) == verdict(hunt, hang([[7]])) == "skip"


def test_a_busy_loop_is_one_hang_wherever_it_is_caught():
    hunt = Oracle().learning(hang([[5], [6], [7]]))
    assert (verdict(hunt, hang([[7], [8]])), verdict(hunt, hang([[2]]))) == ("bad", "skip")


def test_a_hangs_place_is_what_its_repeats_share():
    hunt = Oracle().learning(hang([[9, 3]]))
    assert hunt.resembles(hang([[9, 5]]))
    hunt = hunt.learning(hang([[9, 4]]))
    assert (verdict(hunt, hang([[9, 5]])), verdict(hunt, hang([[8, 3]])), hunt.races) == ("bad", "skip", False)
