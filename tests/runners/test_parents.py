"""The warm parent: nothing leaks between its trials, and it never has the last word."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="trials are forked only on Linux")
# A stand-in under torch's name, which is what makes a script's imports worth doing ahead.
TORCH = """
import os, random
IMPORTED_BY = os.getpid()
STATE = []
try:
    import helper
except ImportError:
    helper = None
"""
WATCH = """
import torch
import json, os, random, subprocess, sys, tempfile, threading, time
import importlib.metadata
import widget

seen = {
    "forked": torch.IMPORTED_BY != os.getpid(),
    "random": random.random(),
    "leaks": [
        name for name, leaked in {
            "module": "colorsys" in sys.modules,
            "global": torch.STATE or hasattr(json, "patched"),
            "variable": "LEFT" in os.environ,
            "thread": threading.active_count() > 1,
            "file": os.path.exists("left.txt") or os.listdir(tempfile.gettempdir()),
        }.items() if leaked
    ],
    "versions": [
        widget.VERSION,
        importlib.metadata.version("widget"),
        subprocess.check_output([sys.executable, "-c", "import widget; print(widget.VERSION, end='')"], text=True),
    ],
    "helper": [torch.helper and torch.helper.VERSION, getattr(widget, "WANTS", None)],
}
with open(os.environ["SEEN"], "a") as log:
    print(json.dumps(seen), file=log)

import colorsys
torch.STATE.append(1)
json.patched = os.environ["LEFT"] = "1"
random.seed(0)
threading.Thread(target=time.sleep, args=(100,), daemon=True).start()
open("left.txt", "w").close()
tempfile.mkstemp()
assert widget.OK, "broken"
"""


def bisect(repro, *flags):
    return repro.json(
        "bisect", "--script", "check.py", "--package", "widget", "--good", "1.0", "--with", "torch", *flags
    )


def watched(repro, tmp_path):
    repro.write("check.py", WATCH)
    result = bisect(repro, "--env", f"SEEN={tmp_path / 'seen'}")
    return result, [json.loads(line) for line in (tmp_path / "seen").read_text().splitlines()]


def test_nothing_leaks_from_one_forked_trial_to_the_next(index, repro, tmp_path):
    index.add("torch", "2.5", TORCH)
    index.series("widget", ["OK = True"] * 3 + ["OK = False"] * 2)
    result, trials = watched(repro, tmp_path)
    assert result["culprit"]["point"] == "1.3"
    assert [trial["forked"] for trial in trials].count(False) == 2 and len(trials) > 8
    assert [trial["leaks"] for trial in trials] == [[]] * len(trials)
    assert len({trial["random"] for trial in trials}) == len(trials)
    assert all(len(set(trial["versions"])) == 1 for trial in trials)


def test_a_parent_serves_only_locks_that_agree_on_what_it_imported_or_missed(index, repro, tmp_path):
    index.add("torch", "2.5", TORCH)
    index.series("helper", ["", ""])
    index.add("widget", "1.0", "OK = True")
    index.add("widget", "1.1", "OK = True\nWANTS = '1.0'", requires=["helper==1.0"])
    index.add("widget", "1.2", "OK = False\nWANTS = '1.1'", requires=["helper==1.1"])
    _, trials = watched(repro, tmp_path)
    assert {tuple(trial["helper"]) for trial in trials if trial["forked"]} == {
        (None, None),
        ("1.0", "1.0"),
        ("1.1", "1.1"),
    }


def test_a_script_that_sets_variables_before_its_imports_is_not_warmed(index, repro):
    index.add("torch", "2.5", "import os\nMODE = os.environ.get('MODE')")
    index.series("widget", ["OK = True", "OK = False"])
    repro.write(
        "check.py", "import os\nos.environ['MODE'] = 'set'\nimport torch, widget\nassert torch.MODE\nassert widget.OK"
    )
    result = bisect(repro)
    assert result["culprit"]["point"] == "1.1" and "skip" not in {trial["verdict"] for trial in result["trials"]}


@pytest.mark.parametrize("hidden_from", [1, 2])
@pytest.mark.slow
def test_when_forking_hides_the_failure_the_search_is_repeated_without_it(index, repro, hidden_from):
    index.add("torch", "2.5", TORCH)
    unless_forked = "import os, torch\nOK = torch.IMPORTED_BY != os.getpid()"
    index.series(
        "widget", ["OK = True", unless_forked, unless_forked, "OK = False" if hidden_from == 1 else unless_forked]
    )
    repro.write("check.py", "import torch\nimport widget\nassert widget.OK, 'broken'")
    result = bisect(repro)
    assert result["culprit"]["point"] == "1.1"
    assert any("shortcuts changed a verdict" in row["text"] for row in result["evidence"])
