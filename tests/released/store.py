"""What release 0.1.0 wrote, kept in stored/, and the toy project on which it ran.

A stored file has a mark, such as @ROOT@, wherever the original named its machine.
"""

import hashlib
import json
import platform
import shutil
from pathlib import Path

from tests.command_line import OWN_PYTHON
from tests.loopback_index import Upload
from tests.repositories import Repository, project

HERE = Path(__file__).parent
STORED = HERE / "stored"
GOOD = "LOSS = 1.5\ndef spin():\n    return 1\n"
BAD = "LOSS = 2.5\ndef spin():\n    raise ValueError('the spindle is bent')\n"
_SCRIPT = "--script check.py --python @MINOR@"
_ENDS = "--package demo --good 1.0 --bad 1.5"
_STATES = "--before old/requirements.txt --after new/requirements.txt"
RUNS = {
    "run_passed": "run spin.yaml --at 1.0",
    "run_failed": "run spin.yaml",
    "run_skipped": "run --python @MINOR@ -- sh -c 'exit 125'",
    "releases": "bisect spin.yaml --confirm 1",
    "not_reproduced": f"bisect {_SCRIPT} --package demo --good 1.0 --bad 1.1",
    "command": f"bisect {_ENDS} --python @MINOR@ --confirm 1 -- python check.py",
    "commits": "bisect spin.yaml --good 1.2 --bad 1.3 --repo ../demo --confirm 1",
    "dates": f"bisect {_SCRIPT} --with demo --good 2022-01-02 --bad 2022-01-20 --confirm 1",
    "setting": "bisect plain.yaml --setting world_size --good 2 --bad 3 --confirm 1",
    "flaky": f"bisect {_SCRIPT} --package demo --good 1.2 --bad 1.4 --flaky --confidence 0.8",
    "metric": "bisect loss.yaml",
    "matrix": "matrix spin.yaml",
    "bump": f"bump {_SCRIPT} {_STATES} --confirm 1",
    "docker": "bisect spin.yaml --good 1.2 --bad 1.3 --confirm 1 --runner docker",
    "replay": "replay reproducer",
}
STALLS = {"releases": "1.3", "command": "1.3", "dates": "1.3", "flaky": "1.3", "matrix": "1.4", "bump": "1.3"}
"""The runs that are also stored as interrupted, with the release in whose trial that happened."""
EXPORTED = ("releases", "command", "commits", "setting", "metric", "bump")
WITHOUT_A_RUN = {
    "bad_input": "run missing.yaml",
    "cache": "cache",
    "prune": "cache prune --dry-run",
    "doctor": "doctor",
    "images": "images list",
}


def marks(repro, index):
    return {
        "@ROOT@": str(repro.folder.parent),
        "@INDEX@": index.root,
        "@PYTHON@": platform.python_version(),
        "@MINOR@": OWN_PYTHON,
    }


def filled(text, values):
    for mark, value in values.items():
        text = text.replace(mark, value)
    return text


def copy(source, target, change):
    """A file or a folder, with `change` applied to each text."""
    for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
        if file.is_file() and "__pycache__" not in file.parts:
            copied = target / file.relative_to(source)
            copied.parent.mkdir(parents=True, exist_ok=True)
            if file.suffix == ".zip":
                shutil.copyfile(file, copied)
            else:
                copied.write_text(change(file.read_text(encoding="utf-8")), encoding="utf-8")


def set_up(repro, index):
    """Lays out the project, the index and the repository. Gives the function that fills in a text's marks."""
    for wheel in sorted(STORED.glob("wheels/*.whl")):
        uploads = index.uploads.setdefault(wheel.name.partition("-")[0], [])
        uploads.append(Upload(wheel.name, wheel.read_bytes(), f"2022-01-{1 + len(uploads):02}", False, None))
    history = Repository(repro.folder.parent / "demo")
    history.commit("Start", project("demo", "1.2", f"VERSION = '1.2'\n{GOOD}", ["gear"]), tag="v1.2")
    history.commit("Spin faster (#7)", {"src/demo/__init__.py": f"VERSION = '1.2'\n{BAD}"})
    history.commit("Release", project("demo", "1.3", f"VERSION = '1.3'\n{BAD}", ["gear"]), tag="v1.3")
    values = marks(repro, index)
    copy(HERE / "project", repro.folder, lambda text: filled(text, values))
    return lambda text: filled(text, values)


def restore_journal(repro, stored, fill):
    """Puts a journal where the release kept it: in a folder named after its scenario's folder and name."""
    text = fill(stored.read_text(encoding="utf-8"))
    scenario = json.loads(text.partition("\n")[0])["body"]["scenarios"][0]
    group = hashlib.sha256(json.dumps([scenario["folder"], scenario["name"]]).encode()).hexdigest()[:20]
    path = repro.cache / "journals" / group / "20220201-120000-000000-0000.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text(text, encoding="utf-8")
    return path
