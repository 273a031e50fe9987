"""A release on the index, and which Pythons can install it."""

import functools
import re
from dataclasses import dataclass
from datetime import UTC, datetime

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from repro.envs.lock import Target
from repro.envs.pages import File

MINORS = tuple(f"3.{minor}" for minor in range(6, 20))
_LEGACY_GLIBC = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[File, ...]

    @property
    def yanked(self) -> bool:
        return all(file.yanked for file in self.files)

    @property
    def date(self) -> datetime | None:
        """When its first file was uploaded. Many an index does not say."""
        times = [file.uploaded for file in self.files if file.uploaded]
        return datetime.fromtimestamp(min(times), UTC) if times else None

    @property
    def has_any_wheel(self) -> bool:
        return any(file.name.endswith(".whl") for file in self.files)

    def wheels(self, target: Target) -> list[File]:
        return [file for file in self._allowed(target) if file.name.endswith(".whl") and _fits(file.name, target)]

    def obstacle(self, target: Target) -> str | None:
        """Why it cannot be installed for the target, where the index alone shows that."""
        if any(not file.name.endswith(".whl") for file in self._allowed(target)) or self.wheels(target):
            return None
        if not self._allowed(target):
            return f"it requires Python {self.files[0].requires_python}, not {target.minor}"
        covered = [minor for minor in MINORS if self.wheels(Target(f"{minor}.99", target.platform))]
        if not covered:
            return f"it has no wheel for {target.platform}, and no sdist"
        return f"it has no wheel for Python {target.minor}; Python {', '.join(covered)} would cover it"

    def _allowed(self, target: Target) -> list[File]:
        return [file for file in self.files if allows_python(file.requires_python, target.python)]


@functools.cache
def allows_python(requires_python: str | None, python: str) -> bool:
    """Upper bounds are ignored, as uv ignores them."""
    try:
        bounds = SpecifierSet(re.sub(r"(>=?\s*[\d.]+)\.\*", r"\1", requires_python or ""))
    except InvalidSpecifier:
        return True
    return all(bound.contains(python) for bound in bounds if not bound.operator.startswith("<"))


def _fits(wheel: str, target: Target) -> bool:
    return _tags_fit("-".join(wheel[:-4].split("-")[-3:]), target.minor, target.platform)


@functools.cache
def _tags_fit(tags: str, minor: str, platform: str) -> bool:
    if tags.count("-") != 2:
        return False
    pythons, abis, platforms = (part.split(".") for part in tags.split("-"))
    own = int(minor.split(".")[1])
    older = range(2, own + 1)
    python_fits = (
        (f"cp3{own}" in pythons and {f"cp3{own}", f"cp3{own}m", "none"} & set(abis))
        or ("abi3" in abis and any(f"cp3{n}" in pythons for n in older))
        or ("none" in abis and any(name in pythons for name in ("py3", *(f"py3{n}" for n in older))))
    )
    return bool(python_fits) and any(_platform_fits(name, platform) for name in platforms)


def _platform_fits(tag: str, platform: str) -> bool:
    machine, _, system = platform.partition("-")
    if tag == "any":
        return True
    if system == "apple-darwin":
        endings = ("universal2", "arm64") if machine == "aarch64" else ("universal2", "x86_64", "intel")
        return tag.startswith("macosx") and tag.endswith(endings)
    kind = tag.removesuffix(f"_{machine}")
    if kind in (tag, "linux"):
        return kind == "linux"
    if "musl" in system:
        return kind.startswith("musllinux")
    modern = re.fullmatch(r"manylinux_2_(\d+)", kind)
    needed = int(modern[1]) if modern else _LEGACY_GLIBC.get(kind)
    return needed is not None and needed <= int(system.rpartition("_")[2])
