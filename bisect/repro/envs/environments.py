"""Links a lock's layers into an ordinary virtual environment, which subprocesses and metadata see too."""

import os
import shlex
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath

from repro.envs import cache, tampering
from repro.envs.layers import layers_of
from repro.envs.lock import PYTHON, Lock
from repro.envs.metadata import Distribution

# The second line is a command to the shell and a string to Python, so the script works wherever it is mounted.
_SHEBANG = "#!/bin/sh\n'''exec' \"${0%/*}/python\" \"$0\" \"$@\"\n' '''\n"
_SCRIPT = "import sys\nfrom {module} import {first}\nif __name__ == '__main__':\n    sys.exit({function}())\n"
# A trial starts its probe through PYTHONPATH. This finds it for `python -I`, or after `PYTHONPATH=src pytest`.
_FINDS_THE_PROBE = 'import os, sys; p = os.getenv("REPRO_STARTUP"); p and p not in sys.path and sys.path.insert(0, p)\n'
# Older versions sharing the cache would take one of these environments for a changed one of theirs.
_LAYOUT = 3
_CONDA = "(conda)"
# It is sourced before the agent starts, as `conda activate` would source the packages' own scripts.
ACTIVATION = "repro-activate"
_ACTIVATES = """export CONDA_PREFIX={prefix}
for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do [ ! -f "$script" ] || . "$script"; done
"""


@dataclass(frozen=True)
class Environment:
    path: Path
    """In the cache's `envs`. Its links into `layers` are relative, so the two can be mounted side by side."""
    lock: Lock
    layers: Mapping[str, Path]
    """Each package's layer."""

    @property
    def site_packages(self) -> PurePath:
        """Relative to `path`."""
        return PurePath("lib", f"python{self.lock.target.minor}", "site-packages")

    def discard_if_changed(self) -> bool:
        """Whether a trial or a shell changed it. What they changed is made again when it is next asked for."""
        return tampering.discard_if_changed((self.path, *self.layers.values()))

    def modules_of(self, package: str) -> list[str]:
        found = Distribution.find(self.layers[package], package) if package in self.layers else None
        return found.modules() if found else []

    def provider(self, module: str) -> frozenset[str]:
        """The names of the layers that supply a top-level module."""
        return frozenset(self._providers.get(module, ()))

    @cached_property
    def startup_hooks(self) -> frozenset[str]:
        """The names of the .pth files, which run when the interpreter starts."""
        entries = os.listdir(self.path / self.site_packages)
        return frozenset(entry.partition(".")[0] for entry in entries if entry.endswith(".pth"))

    @cached_property
    def _providers(self) -> Mapping[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for layer in set(self.layers.values()):
            for entry in os.listdir(layer):
                found[entry.partition(".")[0]].append(layer.name)
        return found


def environment_of(
    lock: Lock, python: PurePath, system_packages: bool = False, layers_at: PurePath | None = None
) -> Environment:
    """`python` and `layers_at` are as the environment sees them where it will run, which may be inside a container."""
    layers = layers_of(lock)
    folders, under = list(dict.fromkeys(layers.values())), []
    if lock.target.conda:
        from repro.envs.channels.prefixes import prefix_of

        layers[_CONDA] = prefix_of(lock.target, layers_at)
        under, runs_at = [layers[_CONDA]], (layers_at or cache.area("layers")) / layers[_CONDA].name
        if lock.target.get(PYTHON):
            python, system_packages = runs_at / "bin" / "python", True
    names = [folder.name for folder in (*under, *folders)]
    name = cache.digest(names, python, lock.target.python, system_packages, _LAYOUT)
    environment = Environment(cache.area("envs") / name, lock, layers)

    def build(draft: Path) -> None:
        _link(folders, draft / environment.site_packages, top=True)
        (draft / environment.site_packages / "_repro.pth").write_text(_FINDS_THE_PROBE)
        _write_commands([*under, *folders], draft / "bin", ("pip", "pip3", f"pip{lock.target.minor}"))
        for prefix in under:
            _link_beside(prefix, draft)
            (draft / ACTIVATION).write_text(activation_of(runs_at))
        for alias in ("python", "python3", f"python{lock.target.minor}"):
            (draft / "bin" / alias).unlink(missing_ok=True)
            (draft / "bin" / alias).symlink_to(python)
        shared = str(system_packages).lower()
        settings = f"home = {python.parent}\ninclude-system-site-packages = {shared}\nversion = {lock.target.python}\n"
        (draft / "pyvenv.cfg").write_text(settings)

    cache.build_once(environment.path, build)
    return environment


def activation_of(prefix: PurePath) -> str:
    """Shell text for a conda environment."""
    return _ACTIVATES.format(prefix=shlex.quote(str(prefix)))


def _link_beside(prefix: Path, environment: Path) -> None:
    """Conda's packages look for their libraries and their data under sys.prefix."""
    entries = [path for path in prefix.iterdir() if path.name not in ("bin", "lib", "conda-meta")]
    for path in (*entries, *(path for path in prefix.glob("lib/*") if not path.name.startswith("python3"))):
        link = environment / path.relative_to(prefix)
        link.symlink_to(os.path.relpath(path, link.parent))


def _link(sources: list[Path], destination: Path, top: bool = False) -> None:
    """A folder that several layers share, such as a namespace package, is merged entry by entry."""
    destination.mkdir(parents=True)
    entries: dict[str, list[Path]] = defaultdict(list)
    for source in sources:
        for name in os.listdir(source):
            if name != "__pycache__" and not (top and (name == "bin" or name.startswith("."))):
                entries[name].append(source / name)
    for name, paths in entries.items():
        if len(paths) > 1 and all(path.is_dir() for path in paths):
            _link(paths, destination / name)
        else:
            (destination / name).symlink_to(os.path.relpath(paths[-1], destination))


def _write_commands(layers: list[Path], folder: Path, pips: tuple[str, ...]) -> None:
    folder.mkdir()
    scripts: dict[str, bytes | Path] = dict.fromkeys(pips, (_SHEBANG + tampering.PIP).encode())
    for layer in layers:
        for file in filter(Path.is_file, layer.glob("bin/*")):
            with file.open("rb") as opened:
                first = opened.readline(500)
                is_python = first.startswith(b"#!") and b"python" in first
                scripts[file.name] = b"#!/usr/bin/env python\n" + opened.read() if is_python else file
        for distribution in map(Distribution, layer.glob("*.dist-info")):
            for name, entry in distribution.scripts().items():
                module, _, function = (part.strip() for part in entry.partition(":"))
                body = _SCRIPT.format(module=module, first=function.partition(".")[0], function=function)
                scripts[name] = (_SHEBANG + body).encode()
    for name, script in scripts.items():
        if isinstance(script, Path):
            (folder / name).symlink_to(os.path.relpath(script, folder))
        else:
            (folder / name).write_bytes(script)
            (folder / name).chmod(0o755)
