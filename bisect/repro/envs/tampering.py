"""Keeps trials and shells from changing the host's Python, and keeps what they changed in the cache from later ones."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from repro import progress
from repro.envs import cache
from repro.envs.damage import checks
from repro.envs.uv import UvFailed

ADVICE = "repro installs the packages itself, so leave that step out and name what is missing with --with"
_NOT_UNPACKED_WHOLE = re.compile(r"^\W*(?:error: )?Failed to (?:install|read)\b", re.M)
# Without it, PATH would lead on to the host's pip, which installs into the user's own Python.
PIP = f"""\
import glob, os, sys
if sys.argv[1:2] not in (["list"], ["freeze"]):
    sys.stderr.write("pip does not run here: {ADVICE}\\n")
    sys.exit(125)
for path in sorted(glob.glob(os.path.join(sys.prefix, "lib/*/site-packages/*.dist-info")), key=str.lower):
    print("==".join(os.path.basename(path)[: -len(".dist-info")].split("-", 1)))
"""


def discard_if_changed(folders: Iterable[Path]) -> bool:
    """Says whether files were changed or packages added. What a library only added to its own folder is removed."""
    is_changed = False
    for folder in dict.fromkeys(folders):
        with cache.exclusive(folder), cache.disk_errors():
            difference = checks.check(folder, keep_new_bytecode=True)
            if difference.lost:
                cache.discard(folder)
        is_changed |= bool(difference.lost) or any(path.endswith("-info") for path in difference.foreign)
    return is_changed


def is_whole_python(executable: Path) -> bool:
    """True of any Python but a fetched one that is damaged, which is removed. One is sealed when it is first seen."""
    store = cache.root() / "pythons"
    try:
        name = executable.resolve().relative_to(store.resolve()).parts[0]
    except ValueError:
        return True
    return cache.is_whole(store / name, vouch=lambda _: True)


def install_unspoiled(draft: Path, install: Callable[..., object]) -> None:
    """Calls `install`, and then again with uv's options for a new download if uv's cache gave it a damaged file.

    The damaged file stays in uv's cache: it may be a user's edit, in an environment of their own that links to it too.
    """
    try:
        install()
        if checks.accept_install(draft):
            return
    except UvFailed as failure:
        if not _NOT_UNPACKED_WHOLE.search(failure.output):
            raise
        for record in draft.glob("*.dist-info"):  # uv would read them, to undo the half that it installed.
            cache.discard(record)
    install("--reinstall", "--no-cache")
    if checks.accept_install(draft):  # Otherwise the wheel itself disagrees with its RECORD.
        names = " ".join(sorted(record.name.partition("-")[0] for record in draft.glob("*.dist-info")))
        progress.note(f"uv's cache has a changed file, and was not used. To mend it: uv cache clean {names}")
