"""Finds a Python on this machine, or fetches it: uv's builds first, then conda-forge's."""

import functools
import os
import platform
import re
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from repro import progress
from repro.envs import cache, tampering
from repro.envs.lock import Target
from repro.envs.uv import UvFailed, run_uv
from repro.errors import MachineTrouble

OLDEST_MINOR = 6
_OLDEST_FROM_UV = 8
_QUESTION = (
    "import sys, zlib, _ctypes, _ssl;"
    "print(sys.implementation.name + sys.abiflags.replace('m', ''), '%d.%d.%d' % sys.version_info[:3], sys.executable)"
)
_finding = threading.Lock()


@dataclass(frozen=True)
class Interpreter:
    path: Path
    version: str

    @property
    def target(self) -> Target:
        return Target(self.version, host_platform())


@functools.cache
def host_platform() -> str:
    machine = {"arm64": "aarch64", "amd64": "x86_64"}.get(platform.machine().lower(), platform.machine())
    if sys.platform == "darwin":
        return f"{machine}-apple-darwin"
    with suppress(ValueError, OSError):
        if glibc := re.match(r"glibc 2\.(\d+)", os.confstr("CS_GNU_LIBC_VERSION") or ""):
            return f"{machine}-manylinux_2_{glibc[1]}"
    return f"{machine}-unknown-linux-musl"


def find(version: str) -> Interpreter:
    """A Python of this minor or full version."""
    with _finding:
        return installed(version) or _fetch(version)


def for_target(target: Target) -> Interpreter:
    """A Python of this machine that can build and compile for the target, whose patch version may differ."""
    return installed(target.python) or find(target.minor)


def installed(version: str) -> Interpreter | None:
    minor = ".".join(version.split(".")[:2])
    for path in _candidates(minor):
        found = _ask(path) if tampering.is_whole_python(path) else None
        if found and f"{found.version}.".startswith(f"{version}."):
            return found
    return None


def _candidates(minor: str) -> Iterator[Path]:
    """In an order that does not change from run to run, since the patch version is part of a lock."""
    name, home = f"python{minor}", Path.home()
    if minor == f"{sys.version_info.major}.{sys.version_info.minor}":
        yield Path(sys.executable).resolve()
    for folder in os.get_exec_path():
        # A shim is slow, and fails for every version but the selected one.
        if not folder.endswith("shims") and os.access(f"{folder}/{name}", os.X_OK):
            yield Path(folder, name).resolve()
    data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local/share")
    stores = (
        (Path(os.environ.get("PYENV_ROOT") or home / ".pyenv") / "versions", f"{minor}*"),
        (Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or data / "uv/python"), f"cpython-{minor}*"),
        (Path(os.environ.get("RUNNER_TOOL_CACHE") or "/opt/hostedtoolcache") / "Python", f"{minor}.*/*"),
        (data / "mise/installs/python", f"{minor}*"),
        (home / ".asdf/installs/python", f"{minor}*"),
        (cache.root() / "pythons", f"cpython-{minor}*"),
    )
    for store, pattern in stores:
        with suppress(OSError):
            found = [
                path for path in store.glob(f"{pattern}/bin/{name}") if not (path.parents[1] / ".unfinished").exists()
            ]
            yield from sorted(found, key=_age, reverse=True)


def _age(path: Path) -> tuple[bool, list[int]]:
    """One that was fetched by its minor version was the newest then, and outranks the patches fetched since."""
    return bool(re.fullmatch(r"cpython-3\.\d+-conda", path.parents[1].name)), [
        int(n) for n in re.findall(r"\d+", str(path))
    ]


@functools.cache
def _ask(path: Path) -> Interpreter | None:
    try:
        answer = subprocess.run([path, "-ISc", _QUESTION], capture_output=True, text=True, timeout=60, input="")
    except (OSError, subprocess.TimeoutExpired):
        return None
    words = answer.stdout.strip().split(" ", 2)
    return Interpreter(Path(words[2]).resolve(), words[1]) if len(words) == 3 and words[0] == "cpython" else None


def _fetch(version: str) -> Interpreter:
    with progress.Activity(f"fetching Python {version}"), cache.exclusive(cache.area("pythons")):
        if not installed(version) and not cache.index_only() and int(version.split(".")[1]) >= _OLDEST_FROM_UV:
            with suppress(UvFailed, MachineTrouble):
                run_uv(["python", "install", "--no-bin", "--install-dir", str(cache.area("pythons")), version])
            _ask.cache_clear()
        if not installed(version):
            from repro.envs.conda import install_python

            install_python(version, cache.area("pythons") / f"cpython-{version}-conda")
            _ask.cache_clear()
    if found := installed(version):
        return found
    raise MachineTrouble(f"The Python {version} that was fetched does not run here.", "Install one and put it on PATH.")
