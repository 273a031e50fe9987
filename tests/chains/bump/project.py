"""A project with two states of its requirements, on the loopback index."""

import importlib.metadata
import sys

from tests.command_line import OWN_PYTHON
from tests.loopback_index import Upload, zipped

BROKEN = "raise RuntimeError('the cache is corrupt')"
IN_ORDER = """
import lib
state = {}
def test_first(): state["set"] = True
def test_second(): assert state["set"] and lib.A
"""


def pins(text):
    return "".join(f"{pin}\n" for pin in text.split())


def bump(repro, before, after, script=None, *options):
    """The JSON answer and the exit status. Without a script, the options name what to run."""
    repro.write("before/requirements.txt", pins(before))
    repro.write("after/requirements.txt", pins(after))
    program = ["--script", repro.write("check.py", script)] if script else []
    states = "--before", "before/requirements.txt", "--after", "after/requirements.txt"
    ran = repro("bump", "--json", "--python", OWN_PYTHON, "--confirm", 2, *states, *program, *options)
    return ran.json | {"exit": ran.status}


def culprits(answer):
    return [(each["package"], each["last_good"], each["first_bad"], each["group"]) for each in answer["culprits"]]


def held(answer):
    return [change["package"] for change in answer["safe"]["held"]]


def publish_pytest(index):
    """Puts the pytest that runs these tests on the index, with all that it needs."""
    for name in ("pytest", "pluggy", "iniconfig", "packaging", "pygments"):
        installed = importlib.metadata.distribution(name)
        files = {
            str(file): file.read_binary()
            for file in installed.files
            if ".." not in file.parts
            and file.suffix != ".pyc"
            and file.name not in ("INSTALLER", "REQUESTED", "RECORD")
        }
        record = next(str(file) for file in installed.files if file.name == "RECORD")
        files[record] = "".join(f"{path},,\n" for path in (*files, record))
        wheel = f"{name}-{installed.version}-py{sys.version_info.major}-none-any.whl"
        index.uploads[name] = [Upload(wheel, zipped(files), "2020-01-01", False, None)]
