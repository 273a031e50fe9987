"""Keeps the installers that a trial may run away from the host's Python, and notices when one changed the cache."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from repro.envs import cache

ADVICE = "repro installs the packages itself, so leave that step out and name what is missing with --with"
# Without it, PATH would lead on to the host's pip, which installs into the user's own Python.
PIP = f"""\
import glob, os, sys
if sys.argv[1:2] not in (["list"], ["freeze"]):
    sys.stderr.write("pip does not run here: {ADVICE}\\n")
    sys.exit(125)
for path in sorted(glob.glob(os.path.join(sys.prefix, "lib/*/site-packages/*.dist-info")), key=str.lower):
    print("==".join(os.path.basename(path)[: -len(".dist-info")].split("-", 1)))
"""
_SEAL = "packages.txt"


def seal(environment: Path, site_packages: Path) -> None:
    """Records the packages of an environment that is being built."""
    (environment / _SEAL).write_text("\n".join(_packages(site_packages)), encoding="utf-8")


def discard_if_changed(environment: Path, site_packages: Path, layers: Iterable[Path]) -> bool:
    """Says whether packages came or went since the seal. Installers follow links, so the layers they reached go too."""
    sealed: list[str] | None = None
    with suppress(FileNotFoundError):
        sealed = (environment / _SEAL).read_text(encoding="utf-8").split()
    found = _packages(site_packages)
    if found == sealed:
        return False
    reached = set(sealed or ()) - set(found)
    for name in set(found) - set(sealed or found):
        with suppress(OSError):
            files = (site_packages / name.lstrip("?") / "RECORD").read_text(encoding="utf-8", errors="replace")
            reached.update(re.findall(r"^[^/,]+", files, re.M))
    for layer in set(layers):
        entries = set(os.listdir(layer)) if layer.is_dir() else set()
        if entries & reached or (reached and not any(entry.endswith("-info") for entry in entries)):
            _discard(layer)
    _discard(environment)
    return True


def _packages(site_packages: Path) -> list[str]:
    """Those that are still links to whole layers, and any others under a mark."""
    records = sorted(site_packages.glob("*.dist-info"))
    return [each.name if each.is_symlink() and (each / "METADATA").exists() else f"?{each.name}" for each in records]


def _discard(path: Path) -> None:
    with suppress(FileNotFoundError):
        os.rename(path, draft := cache.draft_of(path))
        shutil.rmtree(draft, ignore_errors=True)
