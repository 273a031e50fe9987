"""The ways to bisect without `repro`: a shell loop, `git bisect run`, and two tools from PyPI."""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from timing import Timed, time_command

from repro.envs import index, interpreters
from repro.envs.uv import binary

# Both ends, then halves. It confirms nothing, and takes any failure for the one that it hunts.
_LOOP = """
versions=("$@"); low=0; high=$(($# - 1))
./try.sh "${versions[$low]}"; ./try.sh "${versions[$high]}"
while [ $((high - low)) -gt 1 ]; do
  middle=$(((low + high) / 2))
  if ./try.sh "${versions[$middle]}"; then low=$middle; else high=$middle; fi
done
echo "first bad: ${versions[$high]}"
"""


@dataclass(frozen=True)
class Case:
    package: str
    good: str
    bad: str
    script: Path
    python: str = "3.10"
    requirements: tuple[str, ...] = ()

    @property
    def versions(self) -> list[str]:
        low, high = (index.parse_version(end) for end in (self.good, self.bad))
        assert low and high
        return [
            str(each.version) for each in index.regular(index.releases(self.package)) if low <= each.version <= high
        ]


class ByHand:
    """One virtual environment, in which uv swaps the release and the script spawns its ranks."""

    def __init__(self, case: Case, folder: Path) -> None:
        self.case = case
        self.folder = folder
        folder.mkdir(parents=True)
        self.python = folder / "venv/bin/python"
        self.install = shlex.join([binary(), "pip", "install", "--quiet", "--python", str(self.python)])
        self._script("try.sh", f'{self.install} "{case.package}==$1" || exit 125\n{self._check}')
        self._script("affected.sh", './try.sh "$1"; [ $? -eq 1 ]', counted=False)

    def set_up(self) -> float:
        """The seconds to make the environment and to compile what an import of its packages needs."""
        case = self.case
        names = [re.split(r"\W", text)[0] for text in case.requirements]
        steps = [
            shlex.join(
                [binary(), "venv", "--quiet", "--clear", "--python", str(interpreters.find(case.python).path), "venv"]
            ),
            f"{self.install} {shlex.join([f'{case.package}=={case.bad}', *case.requirements])}",
            *([shlex.join([str(self.python), "-c", f"import {', '.join(names)}"])] if names else []),
        ]
        return time_command(["bash", "-ec", "\n".join(steps)], self.folder)[0]

    def download(self) -> None:
        """Fills uv's cache with every release, so that neither side is timed on the network."""
        self.set_up()
        steps = (f"{self.install} {self.case.package}=={each}" for each in self.case.versions)
        time_command(["bash", "-c", "; ".join(steps)], self.folder)

    def loop(self) -> Timed:
        return self._timed(["bash", "-c", _LOOP, "loop", *self.case.versions], r"first bad: (\S+)")

    def bisecter(self, tools: Path) -> Timed:
        command = shlex.quote(str(tools / "bin/bisecter"))
        steps = f"{command} reset; {command} start {','.join(self.case.versions)} && {command} run ./try.sh"
        return self._timed(["bash", "-c", steps], r"(?s).*\s'?(\d+(?:\.\d+)+)")

    def version_bisect(self, tools: Path) -> Timed:
        """It takes no ends, and searches the package's whole history."""
        command = [tools / "bin/pypi-version-bisect", "range", self.case.package, "--delay", "0"]
        return self._timed([*command, "--check-cmd", "./affected.sh {version}"], r"(?i)first.affected\W+([\w.]+)")

    def git_bisect(self, repository: Path, good: str, bad: str) -> Timed:
        """The checkout is made beforehand, and is put on the path and not installed, which is the fastest way."""
        checkout = self.folder / "checkout"
        if not checkout.exists():
            subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", repository, checkout], check=True)
        subprocess.run(["git", "-C", checkout, "checkout", "--quiet", "--detach", bad], check=True)
        self._script("commit.sh", f"export PYTHONPATH={shlex.quote(str(checkout / 'src'))}\n{self._check}")
        steps = f"cd checkout && git bisect start {bad} {good} && git bisect run ../commit.sh; git bisect reset"
        return self._timed(["bash", "-c", steps], r"(\w{40}) is the first '?bad'? commit")

    @property
    def _check(self) -> str:
        return shlex.join([str(self.python), str(self.case.script)]) + " >/dev/null 2>&1"

    def _script(self, name: str, body: str, counted: bool = True) -> None:
        count = f"echo >> {shlex.quote(str(self.folder / 'trials'))}\n" * counted
        (self.folder / name).write_text(f"#!/bin/bash\n{count}{body}\n")
        (self.folder / name).chmod(0o755)

    def _timed(self, command: list[object], answer: str) -> Timed:
        (self.folder / "trials").write_text("")
        seconds, output = time_command(command, self.folder)
        found = re.search(answer, output)
        return Timed(seconds, len((self.folder / "trials").read_text()), found[1] if found else "none")


def install_tools(folder: Path) -> Path:
    subprocess.run([binary(), "venv", "--quiet", "--python", sys.executable, folder], check=True)
    packages = ["bisecter==1.0", "pypi-version-bisect==0.1.0"]
    subprocess.run([binary(), "pip", "install", "--quiet", "--python", folder / "bin/python", *packages], check=True)
    return folder
