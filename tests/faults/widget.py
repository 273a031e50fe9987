"""A small regression with a known answer, for the faults to happen to."""

import json

PASS = "def check(): pass"
FAIL = "def check(): raise ValueError('the widget has no frobnicator')"
CULPRIT = {"subject": "widget", "point": "1.5"}
BISECT = ("bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--bad", "1.8", "--json")
RUN = ("run", "--script", "check.py", "--package", "widget", "--at", "1.0", "--json")
# A layer that lacks any of its parts would fail in another way.
_PARTS = {f"widget/part{number}.py": "" for number in range(40)}
_CHECK = f"import widget, {', '.join(name[:-3].replace('/', '.') for name in _PARTS)}\nwidget.check()\n"


def publish(index, repro, prelude=""):
    index.add("gear", "1.0")
    index.series("widget", [PASS] * 5 + [FAIL] * 4, files=_PARTS, requires=["gear"])
    repro.write("check.py", prelude + _CHECK)


def recorded_trials(cache):
    """The ids of the trials whose records are whole."""
    lines = (line for path in cache.glob("journals/*/*.jsonl") for line in path.read_bytes().splitlines(keepends=True))
    return {json.loads(line)["id"] for line in lines if line.startswith(b'{"record":"trial"') and line.endswith(b"}\n")}


def assert_right(ran):
    assert ran.status == 0, ran
    assert (ran.json["status"], ran.json["culprit"]) == ("found", CULPRIT), ran
    assert all(trial["verdict"] == ("good" if trial["point"] < "1.5" else "bad") for trial in ran.json["trials"]), ran
