"""Runs a command as a trial's rank would run, with a toy library, and reads what was observed."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from repro import payload
from repro.runners.outcome import Outcome, Rank
from repro.scenario.model import Scenario
from repro.verdict.oracle import Oracle, Reading

STARTUP = Path(payload.__file__).with_name("startup")
# Another interpreter may be named, to try the payload on old and new Pythons.
PYTHON = os.environ.get("REPRO_TEST_PYTHON", sys.executable)


class Project:
    """`V` is the library's release: toy.V in Python, and $V in the shell."""

    def __init__(self, folder):
        self.folder = folder.resolve()
        self.root, self.libraries = self.folder / "project", self.folder / "site-packages"
        self.runs = 0
        self.library("")

    def library(self, code):
        self._write(self.libraries / "toy.py", f"import os\nV = int(os.environ['V'])\n{textwrap.dedent(code)}")

    def write(self, name, code):
        self._write(self.root / name, textwrap.dedent(code).lstrip("\n"))

    def outcome(self, release, command="python check.py", tests=()):
        self.runs += 1
        notes = self.folder / f"notes{self.runs}"
        notes.mkdir()
        self.root.mkdir(exist_ok=True)
        if tests:
            (notes / "hunted.json").write_text(json.dumps(tests))
        variables = {
            "PATH": f"{os.path.dirname(PYTHON)}:{os.defpath}",
            "PYTHONPATH": f"{STARTUP}:{self.libraries}",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTEST_PLUGINS": "_repro_pytest",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "REPRO_NOTES": str(notes),
            "REPRO_PROJECT": str(self.root),
            "V": str(release),
        }
        start = "" if any(sign in command for sign in ";|&") else "exec "
        shell = ["sh", "-c", f"export REPRO_RANK_PID=$$; {start}{command}"]
        ran = subprocess.run(shell, cwd=self.root, env=variables, capture_output=True, text=True, timeout=120)
        out, err = (text.replace(f"{self.root}/", "") for text in (ran.stdout, ran.stderr))
        noted = [json.loads(line) for file in notes.glob("*.notes") for line in file.read_text().splitlines()]
        return Outcome((Rank(0, ran.returncode, 0, out, err),), notes=tuple(sorted(noted, key=lambda note: note["at"])))

    def reading(self, release, command="python check.py", tests=()):
        return Reading.of(self.outcome(release, command, tests), Scenario(command=["sh", "-c", command]))

    def failure(self, release=1, command="python check.py"):
        (failure,) = self.reading(release, command).failures
        return failure

    def verdicts(self, releases, command="python check.py"):
        """Each release's verdict, when the last one's failure is hunted."""
        readings = [self.reading(release, command) for release in releases]
        hunt = Oracle().learning(readings[-1])
        return [hunt.judge(reading).verdict for reading in readings[:-1]]

    @staticmethod
    def _write(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def lines(failure):
    return [f"{frame.file}:{frame.line}" for frame in failure.place]
