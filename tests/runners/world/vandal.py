"""A script that writes, truncates, renames and deletes at random, and prints a digest of what it then sees.

Its arguments are a seed, and the folders in which it need not succeed.
"""

import contextlib
import hashlib
import os
import random
import shutil
import sqlite3
import subprocess
import sys

UNTOUCHED = (".git", ".gitmodules", "__pycache__", "links", "vandal.py")
chance = random.Random(sys.argv[1])


def entries(folder):
    for name in sorted(set(os.listdir(folder)) - set(UNTOUCHED)):
        yield os.path.join(folder, name)


def pick(folder):
    """A walk down from the top, so that a crowded folder does not get every blow."""
    path = chance.choice([*entries(folder), os.path.join(folder, f"new{chance.randrange(10**6)}")])
    return pick(path) if os.path.isdir(path) and chance.random() < 0.8 else path


def write(path, mode):
    with open(path, mode) as file:
        file.write(b"spoilt %d" % chance.randrange(10**6))


def in_shell(code):
    return lambda path: subprocess.check_call(["sh", "-c", code, "sh", path])


def replace(path):
    draft = os.path.join(os.environ["TMPDIR"], "draft")
    write(draft, "wb")
    os.replace(draft, path)


def make_database(path):
    os.truncate(path, 0)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("pragma user_version = 1")
    os.truncate(path, 16)


ON_ANY = [lambda path: os.rename(path, path + "'"), in_shell('mv "$1" "$1+"')]
ON_FOLDERS = [*ON_ANY, *ON_ANY, shutil.rmtree, in_shell('rm -r "$1" && mkdir "$1"')]
ON_FILES = [
    *ON_ANY,
    *(lambda path, mode=mode: write(path, mode) for mode in ("wb", "ab", "r+b")),
    *(lambda path: os.truncate(path, 3), os.remove, replace, make_database),
    *(in_shell('echo shell >> "$1"'), in_shell(': > "$1"')),
]


def strike(path):
    if not os.path.exists(path):
        return write(path, "wb")
    return chance.choice(ON_FOLDERS if os.path.isdir(path) else ON_FILES)(path)


def digest(folder, total):
    for path in entries(folder):
        total.update(os.fsencode(path))
        if os.path.isdir(path):
            digest(path, total)
        else:
            with open(path, "rb") as file:
                total.update(file.read())
    return total.hexdigest()


for link in entries("links"):
    if os.path.basename(link).startswith("in"):
        write(os.path.join(link, "through") if os.path.isdir(link) else link, "ab")
for _ in range(40):
    strike(pick("."))
seen = digest(".", hashlib.sha256())
# These are not the same in every world. Only Python is stopped where there is no overlay, so no shell goes there.
for place in (*entries("links"), os.path.expanduser("~"), *sys.argv[2:]):
    for _ in range(12):
        with contextlib.suppress(OSError):
            path = pick(place) if os.path.isdir(place) else place
            chance.choice([shutil.rmtree, os.remove, replace, ON_ANY[0], *ON_FILES[2:6]])(path)
sys.exit("saw " + seen)
