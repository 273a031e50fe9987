"""Builds a package that is given by a folder, a wheel or an sdist of this machine, from a copy of it as it is now."""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repro import progress
from repro.envs import cache, scope
from repro.envs.builds import run_build
from repro.envs.index_settings import local_path
from repro.envs.local_files import Sources
from repro.envs.lock import Pin, Target
from repro.envs.metadata import Distribution, applies
from repro.envs.uv import UvFailed
from repro.errors import Untestable


@dataclass(frozen=True)
class Split:
    """Requirements with the local packages taken out, and what those require put in."""

    pins: tuple[Pin, ...]
    requirements: tuple[str, ...]


def built(path: Path, target: Target) -> Pin:
    """Its layer is `pin.tree`. One run builds it once, whatever is edited meanwhile. Raises Untestable."""
    path = path.resolve()
    return scope.once(("local package", path, target), lambda: _built(path, target))


def distribution_of(pin: Pin) -> Distribution:
    """What a pin from `built` says about itself."""
    assert pin.tree is not None
    return Distribution(next((cache.area("layers") / pin.tree).glob("*.dist-info")))


def split(requirements: Iterable[str], target: Target) -> Split:
    """Raises Untestable."""
    pins: dict[str, Pin] = {}
    others, done, waiting = [], set(), list(requirements)
    while waiting:
        text = waiting.pop(0)
        requirement = Requirement(text)
        if (path := _path_of(requirement)) is None:
            others.append(text)
        elif (path, frozenset(requirement.extras)) not in done and applies(requirement, target):
            done.add((path, frozenset(requirement.extras)))
            pin = built(path, target)
            if pin.name != canonicalize_name(requirement.name):
                raise Untestable(f"{path} holds the package {pin.name}, not {requirement.name}")
            needed = _required_by(pin, path, frozenset(requirement.extras), target)
            names = {canonicalize_name(each.name) for each in needed} | set(pins.get(pin.name, pin).needs)
            pins[pin.name] = replace(pin, needs=tuple(sorted(names - {pin.name})))
            waiting += map(str, needed)
    return Split(tuple(pins.values()), tuple(others))


def _path_of(requirement: Requirement) -> Path | None:
    if not requirement.url or not (path := local_path(requirement.url)):
        return None
    return (path / "".join(parse_qs(urlsplit(requirement.url).fragment).get("subdirectory", ()))).resolve()


def _built(path: Path, target: Target) -> Pin:
    if not path.exists():
        raise Untestable(f"the required path {path} is missing")
    if path.is_dir() and not any((path / name).is_file() for name in ("pyproject.toml", "setup.py")):
        raise Untestable(f"{path.name} has no pyproject.toml and no setup.py")
    sources = Sources.at(path)
    name = f"local-{cache.digest(sources.digest, target.minor, target.platform, target.image)}"
    cache.build_once(cache.area("layers") / name, lambda draft: _build(path, sources, target, draft))
    distribution = distribution_of(Pin("", "", tree=name))
    return Pin(canonicalize_name(distribution.field("Name")[0]), distribution.field("Version")[0], tree=name)


def _build(path: Path, sources: Sources, target: Target, draft: Path) -> None:
    with cache.temporary_folder("builds") as scratch, progress.Activity(f"building {path.name}"):
        copy = scratch / sources.root.name
        copy.mkdir(exist_ok=True)
        sources.copy_to(copy)
        source = copy / path.relative_to(sources.root)
        command = ["pip", "install", "--quiet", "--no-deps", "--target", str(draft), str(source)]
        try:
            run_build(target, command, sources=[copy])
        except UvFailed as failure:
            reason = failure.reason.replace(str(copy), str(sources.root))
            raise Untestable(f"{path.name} does not build: {reason}") from None
    (draft / ".lock").unlink(missing_ok=True)


def _required_by(pin: Pin, path: Path, extras: frozenset[str], target: Target) -> list[Requirement]:
    try:
        needed = distribution_of(pin).requirements(target, extras)
    except InvalidRequirement as error:
        raise Untestable(f"the requirements of {pin.name} cannot be read: {str(error).splitlines()[0]}") from None
    places = {pin.name: path.as_uri(), **dict(_declared_sources(path))}
    for requirement in needed:
        if url := places.get(canonicalize_name(requirement.name)):
            requirement.url, requirement.specifier = url, SpecifierSet()
    return needed


def _declared_sources(path: Path) -> Iterator[tuple[str, str]]:
    """Where `[tool.uv.sources]` says that its requirements are. The built package does not say."""
    root = next((up for up in (path, *path.parents) if "workspace" in _uv_table(up)), path)
    for folder in dict.fromkeys((root, path)):
        for name, source in _uv_table(folder).get("sources", {}).items():
            if isinstance(source, dict) and (url := _url_of(canonicalize_name(name), source, folder, root)):
                yield canonicalize_name(name), url


def _url_of(name: str, source: dict[str, Any], folder: Path, root: Path) -> str | None:
    if "path" in source:
        return str((folder / source["path"]).resolve().as_uri())
    if source.get("workspace"):
        patterns = _uv_table(root).get("workspace", {}).get("members", ())
        members = (root, *(member for pattern in patterns for member in root.glob(pattern)))
        named = (
            each for each in members if canonicalize_name(_project(each).get("project", {}).get("name", "")) == name
        )
        return next((member.as_uri() for member in named), None)
    revision = source.get("rev") or source.get("tag") or source.get("branch")
    url = f"git+{source['git']}{f'@{revision}' if revision else ''}" if "git" in source else source.get("url")
    return f"{url}#subdirectory={source['subdirectory']}" if url and "subdirectory" in source else url


def _uv_table(folder: Path) -> dict[str, Any]:
    table: dict[str, Any] = _project(folder).get("tool", {}).get("uv", {})
    return table


def _project(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        return tomllib.loads((folder / "pyproject.toml").read_text(encoding="utf-8-sig"))
    return {}
