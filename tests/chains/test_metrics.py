import pytest

from tests.command_line import OWN_PYTHON


@pytest.fixture
def hunt(repro, index):
    def prepare(metric, values, script="print('score:', demo.VALUE)"):
        index.series("demo", ["raise OSError('broken')" if value is None else f"VALUE = {value}" for value in values])
        repro.write("check.py", f"import demo\n{script}\n")
        keys = f"script: check.py\npython: '{OWN_PYTHON}'\nmetric: {metric}\nbisect: {{package: demo}}\n"
        repro.write("scenario.yaml", keys)
        return lambda *arguments: repro.json("bisect", "scenario.yaml", *arguments)

    return prepare


def test_a_printed_number_that_fell_is_found_with_its_size(hunt):
    result = hunt("score", [0.9] * 5 + [0.72] * 3)("--good", "1.0")
    assert result["headline"] == "demo 1.5 is the release that lowers score by 20%"
    assert (result["culprit"]["point"], result["failure"]["summary"]) == ("1.5", "score: 0.9 -> 0.72 (-20%)")
    assert all((trial["verdict"] == "bad") == (trial["point"] >= "1.5") for trial in result["trials"])
    assert len(result["trials"]) <= 9


@pytest.mark.slow
def test_a_change_in_several_steps_shows_each(hunt):
    result = hunt("score", [10, 10, 13, 13, 13, 20, 20])("--good", "1.0")
    assert result["culprit"]["point"] == "1.5"
    steps = result["stages"][0]["metric"]["steps"]
    assert [(step["after"], round(step["to"])) for step in steps] == [("1.2", 13), ("1.5", 20)]
    assert any("several steps" in row["text"] for row in result["evidence"])


@pytest.mark.slow
def test_a_threshold_finds_its_own_good_end_and_the_fix_and_judges_a_single_run(hunt, repro):
    result = hunt("{name: score, threshold: 12}", [10, 11, 13, 20, 20, 9])("--bad", "1.3", "--find-fix")
    assert [(stage["find"], stage["after"]) for stage in result["stages"]] == [("regression", "1.2"), ("fix", "1.5")]
    assert [repro("run", "scenario.yaml", "--at", point).status for point in ("1.1", "1.2")] == [0, 1]


def test_ends_that_do_not_differ_name_nobody(hunt):
    result = hunt("score", [3, 3, 3])("--good", "1.0")
    assert (result["status"], result["culprit"]) == ("not_reproduced", None)


def test_a_release_that_crashes_leaves_a_range(hunt):
    result = hunt("score", [1, 1, None, 2])("--good", "1.0")
    assert (result["status"], result["stages"][0]["candidates"]) == ("range", ["1.2", "1.3"])


def test_a_number_that_is_not_printed_or_has_no_reference_says_what_to_do(hunt, repro):
    result = hunt("scoer", [1, 2])("--good", "1.0")
    assert result["status"] == "inconclusive"
    assert "reads like `scoer: 1.5`" in result["headline"]
    refused = repro("bisect", "scenario.yaml")
    assert refused.status == 2
    assert "threshold" in refused.err


@pytest.mark.slow
def test_a_noisy_time_is_compared_in_pairs_and_resumes(hunt, tmp_path):
    script = (
        f"import random\nlog = open({str(tmp_path / 'runs')!r}, 'a')\nlog.write('x')\nnth = log.tell()\n"
        "load = 1 + nth // 15 % 2\n"
        "print('step_time:', demo.VALUE * load * random.Random(nth).uniform(0.98, 1.02))"
    )
    bisect = hunt("step_time", [1, 1, 1.2, 1.2], script)
    short = bisect("--good", "1.0", "--max-trials", "10")
    assert (short["status"], short["culprit"]) == ("inconclusive", None)
    result = bisect("--good", "1.0")
    assert result["culprit"]["point"] == "1.2"
    assert [trial["cached"] for trial in result["trials"][:11]] == [True] * 10 + [False]
    [step] = result["stages"][0]["metric"]["steps"]
    assert step["low"] < 1.2 * step["from"] < step["high"]


@pytest.mark.slow
def test_a_companion_that_moved_the_number_is_named(hunt, index):
    bisect = hunt("score", [], "import engine\nprint('score:', engine.VALUE)")
    index.series("engine", ["VALUE = 1", "VALUE = 2"])
    index.add("demo", "1.0", requires=["engine<1.1"], date="2022-02-01")
    index.add("demo", "1.1", requires=["engine"], date="2022-02-02")
    assert bisect("--good", "1.0")["culprit"] == {"subject": "engine", "point": "1.1"}
