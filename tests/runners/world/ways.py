"""The ways in which a trial gets its world, and a record of a folder to compare byte for byte."""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from repro.runners.world.ability import overlay_ability
from tests.command_line import REPRO, Ran

# Whoever runs the tests becomes a user without privileges, who still owns the same files.
AS_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


def need_overlay():
    if sys.platform != "linux" or not shutil.which("unshare") or not overlay_ability().scratch_in:
        pytest.skip("this machine gives no overlay")


class Way:
    """`repro` with a home folder of its own. `user` is the overlay of someone who is not root."""

    def __init__(self, name, repro):
        self.name, self.repro = name, repro
        self.home = repro.folder.parent / "home"
        self.home.mkdir()
        self.has_overlay = name in ("overlay", "user")
        self.mounts = []
        if self.has_overlay:
            need_overlay()
        repro.variables |= {"HOME": str(self.home), "REPRO_SHARE": "", "REPRO_OVERLAY": str(int(name != "copy"))}
        repro.variables |= dict.fromkeys(("XDG_CACHE_HOME", "HF_HOME"), "")

    def __call__(self, *arguments, env=None):
        words = [*(AS_USER if self.name == "user" else []), REPRO, *map(str, arguments)]
        if self.mounts:
            mounting = "".join(f"mount --bind {shlex.join(map(str, pair))} && " for pair in self.mounts)
            words = ["unshare", "-Urm", "sh", "-c", f'{mounting}exec "$@"', "sh", *words]
        variables = os.environ | self.repro.variables | (env or {})
        done = subprocess.run(
            words, cwd=self.repro.folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        return Ran(done.returncode, done.stdout, done.stderr)

    def run(self, code, keys="", *flags, env=None):
        self.repro.write("check.py", code)
        self.repro.write("s.yaml", f"script: check.py\n{keys}")
        return self("run", "s.yaml", "--json", *flags, env=env)

    def bisect(self, code, *flags, env=None):
        self.repro.write("check.py", code)
        ends = "--package", "widget", "--good", "1.0", "--confirm", "1"
        return self("bisect", "--script", "check.py", *ends, "--json", *flags, env=env).json


def rows(answer):
    return {row["label"]: row["text"] for row in answer["evidence"]}


def state_of(*folders):
    found = {}
    for folder in folders:
        for parent, inner, files in os.walk(folder):
            for path in (os.path.join(parent, name) for name in (*inner, *files)):
                found[path] = os.lstat(path).st_mode, _content(path)
    return found


def _content(path):
    if os.path.islink(path):
        return os.readlink(path)
    if os.path.isfile(path):
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest(), os.stat(path).st_mtime_ns
    return None
