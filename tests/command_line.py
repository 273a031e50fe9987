"""Runs the installed `repro` command, as a user would."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

REPRO = str(Path(sys.executable).with_name("repro"))
OWN_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
CHECKOUT = Path(__file__).parents[1]


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def __repr__(self):
        return f"exit status {self.status}\n{self.out}\n{self.err}"


class CommandLine:
    """A project folder, and `repro` run inside it."""

    def __init__(self, folder, variables):
        self.folder = folder
        self.variables = variables
        self.cache = Path(variables["REPRO_CACHE_DIR"])
        folder.mkdir(exist_ok=True)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def start(self, *arguments, env=None, **popen):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = os.environ | self.variables | (env or {})
        return subprocess.Popen(
            [REPRO, *map(str, arguments)], cwd=self.folder, env=environment, text=True, **pipes | popen
        )

    def __call__(self, *arguments, env=None, timeout=900):
        with self.start(*arguments, env=env) as process:
            try:
                out, err = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert "Traceback (most recent call last)" not in err, err
        return Ran(process.returncode, out, err)

    def json(self, *arguments, **how):
        split = arguments.index("--") if "--" in arguments else len(arguments)
        return self(*arguments[:split], "--json", *arguments[split:], **how).json
