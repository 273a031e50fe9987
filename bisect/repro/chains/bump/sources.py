"""Installs the project itself, and the other folders that it requires, from a copy of the new source."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro import progress
from repro.envs import cache
from repro.envs.layers import target_options
from repro.envs.lock import Pin, Target
from repro.envs.lockfiles.state import Local
from repro.envs.metadata import Distribution
from repro.envs.uv import UvFailed, run_uv
from repro.errors import Untestable
from repro.runners.project import project_of
from repro.scenario.model import Scenario


@dataclass(frozen=True)
class Installed:
    pin: Pin
    requirements: tuple[Requirement, ...]
    """Those that the state does not hold already."""
    importable: Path | None
    """The folder of the source that holds every module of the package, if building it only copied files."""


def install(local: Local, folder: Path, scenario: Scenario, target: Target) -> Installed:
    """`folder` is where its path starts. Raises Untestable."""
    path = (folder / local.path).resolve()
    if not path.exists():
        raise Untestable(f"the required path {local.path} is missing from {folder}")
    if path.is_dir() and not any((path / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise Untestable(f"{path.name} has no pyproject.toml and no setup.py")
    around = scenario.project if scenario.project and path.is_relative_to(scenario.project) else str(path)
    located = scenario.model_copy(update={"folder": path, "project": around, "script": None})
    project = project_of(located) if path.is_dir() else None
    content = (project.digest or os.urandom(8).hex()) if project else (str(path), path.stat().st_mtime_ns)
    name = f"local-{cache.digest(content, target.minor, target.platform)}"

    def build(draft: Path) -> None:
        with tempfile.TemporaryDirectory(dir=cache.area("builds")) as copy, progress.Activity(f"building {path.name}"):
            if project:
                _lend_history(project.root, Path(copy))
                project.copy_to(Path(copy))
            source = Path(copy, path.relative_to(project.root)) if project else path
            try:
                run_uv(
                    ["pip", "install", "-q", "--no-deps", "--target", str(draft), *target_options(target), str(source)]
                )
            except UvFailed as failure:
                raise Untestable(f"{path.name} does not build: {failure.reason.replace(copy, '.')}") from None
        (draft / ".lock").unlink(missing_ok=True)

    layer = cache.build_once(cache.area("layers") / name, build)
    distribution = Distribution(next(layer.glob("*.dist-info")))
    package, version = (distribution.field(key)[0] for key in ("Name", "Version"))
    try:
        requirements = [] if local.declared else distribution.requirements(target, frozenset(local.extras))
    except InvalidRequirement as error:
        raise Untestable(f"the requirements of {package} cannot be read: {error}") from None
    return Installed(Pin(canonicalize_name(package), version, tree=name), tuple(requirements), _source_of(layer, path))


def _lend_history(root: Path, copy: Path) -> None:
    """Many builds take their version from git's tags."""
    if (root / ".git").exists() and shutil.which("git"):
        clone = ["git", "clone", "--quiet", "--shared", "--no-checkout", str(root), str(copy)]
        if subprocess.run(clone, capture_output=True).returncode == 0:
            subprocess.run(["git", "-C", str(copy), "read-tree", "HEAD"], capture_output=True)


def _source_of(layer: Path, path: Path) -> Path | None:
    modules = [file.relative_to(layer) for file in layer.rglob("*") if file.suffix in (".py", ".so")]
    modules = [module for module in modules if module.parts[0] != "bin"]
    folders = (path / "src", path) if modules else ()
    return next((folder for folder in folders if all((folder / module).is_file() for module in modules)), None)
