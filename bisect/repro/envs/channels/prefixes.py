"""Installs a target's conda packages as one layer, a prefix, under the layers of pip's packages."""

import functools
import json
import re
from importlib.metadata import distributions
from pathlib import Path, PurePath

import rattler
from packaging.utils import canonicalize_name

from repro import progress
from repro.envs import cache
from repro.envs.channels.records import ask, client, record_of
from repro.envs.channels.wanted import subdir_of
from repro.envs.lock import Pin, Target

_RECORD = re.compile(r"/python[\d.]+/site-packages/([^/-]+)-[^/]+\.(?:dist|egg)-info(?:/|$)")


def prefix_of(target: Target, layers_at: PurePath | None = None) -> Path:
    """Its files name their own place, so one that runs where the layers are mounted at `layers_at` is another."""
    layers = layers_at or cache.area("layers")
    name = f"conda-py{target.minor}-{cache.digest([(each.url, each.sha256) for each in target.conda], layers)}"

    def install(draft: Path) -> None:
        records = [record_of(package) for package in target.conda]
        with progress.Activity(f"installing {len(records)} conda packages"):
            # A package's link scripts are its own code, which must not run outside a trial.
            ask(
                lambda: rattler.install(
                    records,
                    draft,
                    cache_dir=cache.area("conda") / "packages",
                    platform=rattler.Subdir(subdir_of(target.platform)),
                    execute_link_scripts=False,
                    show_progress=False,
                    client=client(),
                    alternative_target_prefix=layers / name,
                )
            )

    return cache.build_once(cache.area("layers") / name, install)


def python_packages(target: Target) -> dict[str, Pin]:
    """By the names that pip has for them, which only their files tell."""
    return _packages_in(prefix_of(target) / f"lib/python{target.minor}/site-packages")


def conda_names(target: Target) -> dict[str, str]:
    """For each of those names, the conda package that installed it: pytorch for torch."""
    return _installers_in(prefix_of(target))


@functools.lru_cache(maxsize=64)
def _installers_in(prefix: Path) -> dict[str, str]:
    records = (json.loads(path.read_bytes()) for path in prefix.glob("conda-meta/*.json"))
    found = ((_RECORD.search(file), record["name"]) for record in records for file in record.get("files", ()))
    return {canonicalize_name(match[1]): name for match, name in found if match}


@functools.lru_cache(maxsize=64)
def _packages_in(folder: Path) -> dict[str, Pin]:
    fields = (each.metadata for each in distributions(path=[str(folder)]))
    pins = (Pin(canonicalize_name(each["Name"]), each["Version"]) for each in fields if "Name" in each)
    return {pin.name: pin for pin in pins}
