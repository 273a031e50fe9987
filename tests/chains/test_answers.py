"""Each kind of answer, as text and as JSON, against its record in answers/. Delete a record to write it anew."""

import json
import re
from pathlib import Path

import pytest

from tests.command_line import OWN_PYTHON

RECORDS = Path(__file__).with_name("answers")
CODES = {
    ".": "def check(): pass",
    "X": "def check(): raise ValueError('the widget has no frobnicator')",
    "o": "def check(): raise KeyError('unrelated')",
    "s": "raise SystemExit(125)",
    "h": "import helper\ndef check(): helper.check()",
    **{str(digit): f"def check(): print('score:', {digit})" for digit in range(1, 10)},
}
BISECT = "bisect s.yaml --package widget"
# The releases of widget, a character each, then the scenario's further keys and the command.
KINDS = {
    "found": ("..XX", "", f"{BISECT} --good 1.0"),
    "range": (".ssX", "", f"{BISECT} --good 1.0"),
    "two_boundaries": (".ooX", "", f"{BISECT} --good 1.0"),
    "walk": ("..X", "", BISECT),
    "fix": ("XX.", "", f"{BISECT} --good 1.2 --bad 1.0"),
    "find_fix": (".X.", "", f"{BISECT} --good 1.0 --bad 1.1 --find-fix"),
    "no_fix": (".XX", "", f"{BISECT} --good 1.0 --bad 1.1 --find-fix"),
    "flips": (".X.X", "", f"{BISECT} --good 1.0 --all"),
    "passes": ("..", "", f"{BISECT} --good 1.0"),
    "swapped_ends": ("X.", "", f"{BISECT} --good 1.0"),
    "fails_otherwise": (".o", "expect: ValueError", f"{BISECT} --good 1.0"),
    "untestable": (".s", "", f"{BISECT} --good 1.0"),
    "good_fails_alike": ("XX", "", f"{BISECT} --good 1.0"),
    "good_fails_otherwise": ("oX", "", f"{BISECT} --good 1.0"),
    "none_passes": ("XX", "", BISECT),
    "companion": ("hh", "", f"{BISECT} --good 1.0"),
    "dates": (".X", "packages: [widget]", "bisect s.yaml --good 2022-01-01 --bad 2022-06-01"),
    "setting": (".", "packages: [widget]\nenv: {FAIL: 3}", "bisect s.yaml --setting env.FAIL --good 1"),
    "metric": ("448", "metric: score", f"{BISECT} --good 1.0"),
    "metric_same": ("44", "metric: score", f"{BISECT} --good 1.0"),
    "flaky_alike": ("XX", "", f"{BISECT} --good 1.0 --flaky --confidence 0.5"),
    "run_passes": (".", "", "run s.yaml --package widget"),
    "run_fails": ("X", "", "run s.yaml --package widget"),
    "matrix": (".X", "", "matrix s.yaml --vary widget=1.0,1.1"),
}


def steady(text):
    """Without times, the Python, and the failure's place and log, which their own tests check."""
    text = re.sub(r"; [\d.]+ s.*?(?=\"|$)|, in \w.*\.py:\d+\)?", "", text, flags=re.M)
    return re.sub(r"Python 3[\d.]+", "Python", text)


def holds(whole, part):
    """Later releases may add keys and rows."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and holds(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        rest = iter(whole)
        return all(any(holds(each, wanted) for each in rest) for wanted in part)
    return whole == part


@pytest.mark.parametrize("kind", KINDS)
def test_the_answer_reads_as_recorded(index, repro, kind):
    history, keys, command = KINDS[kind]
    index.series("helper", [CODES["."], CODES["X"]])
    for minor, code in enumerate(history):
        index.add(
            "widget", f"1.{minor}", CODES[code], requires=[f"helper=={'1.*' if minor else '1.0'}"] * (code == "h")
        )
    repro.write("check.py", "import os, widget\nwidget.check()\nassert os.environ.get('FAIL') != '3', 'too many'\n")
    repro.write("s.yaml", f"script: check.py\npython: '{OWN_PYTHON}'\n{keys}")
    answer = repro.json(*command.split())
    for part in (answer, answer["failure"] or {}, *answer.get("cells", ())):
        for key in {"trials", "output", "where", "run", "trial", "seconds"} & part.keys():
            del part[key]
    lines = [" ".join(line.split()) for line in steady(repro(*command.split()).out).splitlines()]
    seen = {"text": [line for line in lines if line and line[0] != "|"], "json": json.loads(steady(json.dumps(answer)))}
    record = RECORDS / f"{kind}.json"
    if not record.exists():
        record.write_text(json.dumps(seen, indent=1) + "\n")
        pytest.fail(f"{record.name} was written. Read it, and commit it if it is right.")
    assert holds(seen, json.loads(record.read_text())), json.dumps(seen, indent=1)
