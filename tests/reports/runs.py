"""Real runs of every kind on a small package, for the reports to render."""

from tests.command_line import OWN_PYTHON
from tests.repositories import Repository, project

TOKEN = "correct-horse-battery"
# What a careless library might put in a message: markup of each format, a mention, a secret and a home folder.
ODD = "<b id=odd>x</b> ``` | [link](page) @someone \x1b[31m/home/ada/data.csv"
GOOD = "def spin():\n    return 1\n"
BAD = f"import os\ndef spin():\n    raise ValueError('no spin ' + {ODD!r} + ' ' + os.environ.get('MY_TOKEN', ''))\n"
SCRIPT = "import os, demo\nprint('this is rank', os.environ.get('RANK'))\ndemo.spin()\n"
COUNTER = """
import os, pathlib, demo
with pathlib.Path(os.environ["COUNTERS"], demo.VERSION).open("a") as file:
    file.write("x")
    nth = file.tell()
"""


def scenario(repro, index, more="world_size: 2"):
    index.series("demo", [GOOD] * 5 + [BAD] * 3)
    repro.write("check.py", SCRIPT)
    keys = f"script: check.py\npython: '{OWN_PYTHON}'\nenv: {{MY_TOKEN: {TOKEN}}}\n{more}\n"
    return repro.write("spin.yaml", keys + "bisect: {package: demo, good: '1.0', bad: '1.7'}\n")


def releases(repro, index):
    return repro.json("bisect", scenario(repro, index), "--confirm", "1")


def commits(repro, index):
    history = Repository(repro.folder.parent / "demo")
    history.commit("Start", project("demo", "1.4", GOOD), tag="v1.4")
    history.commit("Add a note", {"src/demo/note.py": "NOTE = 1\n"})
    history.commit("Spin <i>faster</i> for @someone", {"src/demo/__init__.py": BAD})
    history.commit("Release", project("demo", "1.5", BAD), tag="v1.5")
    return repro.json("bisect", scenario(repro, index, ""), "--repo", history.path, "--confirm", "1")


def matrix(repro, index):
    path = scenario(repro, index, "")
    index.add("demo", "2.0", "import sys\nsys.exit(125)")
    return repro.json("matrix", path, "--vary", "demo=1.0,1.7,2.0", "--vary", "world_size=1,2")


def single(repro, index):
    return repro.json("run", scenario(repro, index))


def bump(repro, index):
    scenario(repro, index)
    repro.write("old/requirements.txt", "demo==1.3\n")
    repro.write("new/requirements.txt", "demo==1.6\n")
    files = ("--before", "old/requirements.txt", "--after", "new/requirements.txt")
    return repro.json("bump", "--script", "check.py", *files, "--python", OWN_PYTHON, "--confirm", "1")


def flaky(repro, index):
    index.series("demo", ["FLAKY = False"] * 2 + ["FLAKY = True"] * 2)
    repro.write("check.py", COUNTER + "assert not (demo.FLAKY and nth % 2), 'lost a race'\n")
    (counters := repro.folder.parent / "counters").mkdir()
    ends = ("--package", "demo", "--good", "1.0", "--bad", "1.3", "--python", OWN_PYTHON)
    return repro.json("bisect", "--script", "check.py", *ends, "--flaky", "--env", f"COUNTERS={counters}")


def metric(repro, index):
    index.series("demo", ["LOSS = 1.5"] * 2 + ["LOSS = 2.5"] * 2)
    repro.write("check.py", "import demo\nprint('loss:', demo.LOSS)\n")
    keys = f"script: check.py\nmetric: loss\npython: '{OWN_PYTHON}'\n"
    return repro.json("bisect", repro.write("loss.yaml", keys + "bisect: {package: demo, good: '1.0', bad: '1.3'}"))


def interrupted(repro, index):
    """The journal as a kill leaves it: it stops in the middle of a line."""
    releases(repro, index)
    (journal,) = repro.cache.glob("journals/*/*.jsonl")
    lines = journal.read_bytes().splitlines(keepends=True)
    third = [number for number, line in enumerate(lines) if line.startswith(b'{"record":"verdict"')][2]
    journal.write_bytes(b"".join(lines[: third + 1]) + lines[third + 1][:40])
    return {"headline": "The run has not finished. It has made 3 trials"}
