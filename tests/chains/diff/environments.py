"""Virtual environments of toy packages, and what a diff between two sides answers."""

import hashlib
import os
import subprocess
import sys

from uv import find_uv_bin

BROKEN = "raise RuntimeError('the cache is corrupt')"
FOUND = [("toy-lib", "1.2", "1.3")]


def uv(repro, *arguments):
    variables = os.environ | repro.variables
    done = subprocess.run([find_uv_bin(), *map(str, arguments)], cwd=repro.folder, env=variables, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def venv(repro, name, pins="", python=sys.executable):
    """In the project's folder, unless the name is absolute."""
    uv(repro, "venv", "--python", python, name)
    if pins:
        uv(repro, "pip", "install", "--link-mode=copy", "--no-deps", "--python", name, *pins.split())
    return repro.folder / name


def site_packages(folder):
    return next(folder.glob("lib/python3*/site-packages"))


def snapshot(folder):
    """Every entry with its time and its bytes."""
    entries = {path: path.lstat() for path in (folder, *folder.rglob("*"))}
    files = {path for path in entries if path.is_file() and not path.is_symlink()}
    return {
        path: (facts.st_mode, facts.st_mtime_ns, path in files and hashlib.sha256(path.read_bytes()).digest())
        for path, facts in entries.items()
    }


def diff(repro, good, bad, script=None, *options, **how):
    """The JSON answer and the exit status. Without a script, the options name what to run."""
    program = ["--script", repro.write("check.py", script)] if script else []
    ran = repro("diff", good, bad, "--json", "--confirm", 2, *program, *options, **how)
    return ran.json | {"exit": ran.status}


def culprits(answer):
    assert "culprits" in answer, answer
    return [(each["package"], each["last_good"], each["first_bad"]) for each in answer["culprits"]]


def said(answer):
    return "\n".join(f"{row['label']}: {row['text']}" for row in answer["evidence"])


def stored(repro):
    """All that the cache keeps of its runs."""
    return "".join(path.read_text() for path in repro.cache.glob("journals/*/*.jsonl"))
