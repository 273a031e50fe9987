import pytest

from tests.command_line import OWN_PYTHON

# The nth run of a version always has the same outcome, so that these tests cannot be flaky themselves.
DICE = """
import os, pathlib, random

def unlucky(rate, *versions):
    counter = pathlib.Path(os.environ["COUNTERS"], "-".join(versions))
    with counter.open("a") as file:
        file.write("x")
        nth = file.tell()
    return random.Random(f"{versions} {nth}").random() < rate
"""
SCRIPT = """
import demo
from dice import unlucky

if unlucky(demo.RATE, demo.VERSION):
    raise RuntimeError("lost a race")
"""


@pytest.fixture
def bisect(repro, tmp_path):
    repro.write("dice.py", DICE)
    repro.write("check.py", SCRIPT)
    (tmp_path / "counters").mkdir()
    common = ["--package", "demo", "--python", OWN_PYTHON, "--env", f"COUNTERS={tmp_path / 'counters'}"]

    def run(*arguments):
        script = () if "--" in arguments else ("--script", "check.py")
        return repro.json("bisect", *script, *common, *arguments)

    return run


def publish(index, rates):
    index.series("demo", ["raise ImportError('broken')" if rate is None else f"RATE = {rate}" for rate in rates])


def rows(result):
    return {row["label"]: row["text"] for row in result["evidence"]}


def test_a_flaky_failure_is_found_and_the_same_command_runs_nothing_again(bisect, index):
    publish(index, [0] * 3 + [0.6] * 2)
    result = bisect("--good", "1.0", "--flaky")
    assert result["culprit"] == {"subject": "demo", "point": "1.3"}
    [stage] = result["stages"]
    assert 0.95 <= stage["confidence"] < 1
    assert stage["rates"]["good"]["failures"] == 0 < stage["rates"]["bad"]["failures"]
    assert max(stage["probabilities"], key=stage["probabilities"].get) == "1.3"
    assert result["failure"]["summary"] == "RuntimeError: lost a race"
    again = bisect("--good", "1.0", "--flaky")
    assert again["culprit"] == result["culprit"]
    assert all(trial["cached"] for trial in again["trials"])


@pytest.mark.slow
def test_a_point_that_disagrees_with_itself_switches_the_search(bisect, index):
    publish(index, [0] * 2 + [0.6] * 4)
    result = bisect("--good", "1.0")
    assert result["culprit"]["point"] == "1.2"
    assert "is flaky" in rows(result)["flaky"]


@pytest.mark.slow
def test_ends_that_fail_alike_name_nobody(bisect, index):
    publish(index, [1] * 3)
    result = bisect("--good", "1.0", "--flaky")
    assert (result["status"], result["culprit"]) == ("no_good_end", None)
    assert "about as often" in result["headline"]


@pytest.mark.slow
def test_a_bad_end_that_never_fails_is_not_reproduced(bisect, index):
    publish(index, [0] * 2)
    result = bisect("--good", "1.0", "--flaky", "--confidence", "0.5", "--jobs", "2")
    assert (result["status"], len(result["trials"])) == ("not_reproduced", 23)


@pytest.mark.slow
def test_skips_leave_a_range(bisect, index):
    publish(index, [0, 0, None, 0.7, 0.7])
    result = bisect("--good", "1.0", "--flaky")
    assert (result["status"], result["stages"][0]["candidates"]) == ("range", ["1.2", "1.3"])
    assert "ImportError: broken" in rows(result)["skipped"]


@pytest.mark.slow
def test_a_budget_gives_the_likely_range_and_a_higher_one_goes_on(bisect, index):
    publish(index, [0] * 9 + [1] * 7)
    short = bisect("--good", "1.0", "--flaky", "--max-trials", "7")
    assert (short["status"], short["culprit"], len(short["trials"])) == ("range", None, 7)
    assert "1.9" in short["stages"][0]["candidates"]
    result = bisect("--good", "1.0", "--flaky")
    assert result["culprit"]["point"] == "1.9"
    assert sum(trial["cached"] for trial in result["trials"]) >= 6


@pytest.mark.slow
def test_with_no_good_end_it_walks_back_and_then_on_to_the_fix(bisect, index):
    publish(index, [0, 0, 0.7, 0.7, 0.7, 0])
    result = bisect("--bad", "1.3", "--flaky", "--find-fix")
    assert [(stage["find"], stage["after"]) for stage in result["stages"]] == [("regression", "1.2"), ("fix", "1.5")]


@pytest.mark.slow
def test_a_flaky_companion_is_not_cleared_by_one_lucky_run(bisect, index, repro):
    index.series("engine", ["RATE = 0", "RATE = 0.5"])
    index.add("demo", "1.0", requires=["engine<1.1"], date="2022-02-01")
    index.add("demo", "1.1", requires=["engine"], date="2022-02-02")
    repro.write(
        "check.py",
        """
        import demo, engine
        from dice import unlucky

        assert not unlucky(engine.RATE, demo.VERSION, engine.VERSION)
        """,
    )
    assert bisect("--good", "1.0", "--flaky")["culprit"] == {"subject": "engine", "point": "1.1"}


@pytest.mark.slow
@pytest.mark.index
def test_a_test_that_was_red_already_does_not_hide_the_flaky_one(real_repro, tmp_path):
    real_repro.write("dice.py", DICE)
    real_repro.write(
        "test_it.py",
        """
        import os
        from dice import unlucky

        def test_red():
            assert False

        def test_race():
            assert not unlucky(0.6 * (os.environ["WORKERS"] == "3"), os.environ["WORKERS"], "workers")
        """,
    )
    (tmp_path / "counters").mkdir()
    result = real_repro.json(
        *("bisect", "--setting", "env.WORKERS", "--good", "1", "--bad", "3", "--flaky", "--python", OWN_PYTHON),
        *("--with", "pytest==8.3.5", "--env", f"COUNTERS={tmp_path / 'counters'}", "--", "pytest", "test_it.py"),
    )
    assert (result["culprit"]["point"], result["failure"]["test"]) == ("3", "test_it.py::test_race")
