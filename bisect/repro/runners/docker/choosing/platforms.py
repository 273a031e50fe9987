"""Decides whether a daemon on an Arm processor should run a scenario as linux/amd64."""

import os
import re
from collections.abc import Iterator

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from repro.envs import cache
from repro.envs.builds import run_build
from repro.envs.index_settings import index_settings
from repro.envs.lock import Target
from repro.envs.uv import UvFailed
from repro.runners.docker.daemon import machine_named
from repro.runners.docker.images.public import glibc_of
from repro.scenario.model import Scenario, requirement_name

ARM, INTEL = "aarch64", "x86_64"
_ONLY_AN_SDIST = re.compile(r"Wheels are required for `([\w.-]+)`")
_NO_WHEEL = re.compile(r"([\w.-]+(?:==\S+)?)\S* has no (?:usable wheels|wheels with a matching)")


def machine_asked_for() -> str | None:
    """The processor that DOCKER_DEFAULT_PLATFORM names, which the `docker` command obeys too."""
    parts = os.environ.get("DOCKER_DEFAULT_PLATFORM", "").strip().split("/")
    return machine_named(parts[1]) if len(parts) > 1 else None


def lacking_arm_wheel(python: str, scenario: Scenario) -> str | None:
    """A package that the scenario needs at one of its ends, and that has a wheel for x86_64 but none for Arm.

    The answer is kept, so that a run resumes on the platform that it started on.
    """
    sets = list(_requirement_sets(scenario))
    kept = cache.area("images") / f"{cache.digest(python, sets, index_settings().key)}.platform"
    if (package := cache.read_note(kept)) is None:
        cache.write_note(kept, package := next(filter(None, (_lacking(python, each) for each in sets if each)), ""))
    return str(package) or None


def _requirement_sets(scenario: Scenario) -> Iterator[list[str]]:
    named = [text for text in scenario.requirements if not Requirement(text).url]
    if not scenario.bisect.package:
        yield named
        return
    subject = canonicalize_name(scenario.bisect.package)
    ends = [f"{subject}=={end}" for end in (scenario.bisect.good, scenario.bisect.bad) if end and _is_version(end)]
    for end in ends:
        yield [*(text for text in named if requirement_name(text) != subject), end]
    if len(ends) < 2:
        yield [*named, subject]


def _is_version(text: str) -> bool:
    try:
        Version(text)
    except InvalidVersion:
        return False
    return True


def _lacking(python: str, requirements: list[str]) -> str | None:
    """uv is asked for wheels alone. Packages that either platform would build are left out as it names them."""
    built: set[str] = set()
    while on_arm := _complaint(python, ARM, requirements, built):
        on_intel = _complaint(python, INTEL, requirements, built)
        if on_intel is None:
            return found[1] if (found := _NO_WHEEL.search(on_arm)) else "a package"
        if not (more := set(_ONLY_AN_SDIST.findall(on_intel)) - built):
            break
        built |= more
    return None


def _complaint(python: str, machine: str, requirements: list[str], left_out: set[str]) -> str | None:
    target = Target(python if python.count(".") > 1 else f"{python}.99", f"{machine}-manylinux_2_{glibc_of(python)}")
    with cache.temporary_folder("locks") as folder:
        cache.write_whole(excluded := folder / "excluded.txt", "\n".join(sorted(left_out)))
        command = ["pip", "compile", "-", "--quiet", "--only-binary", ":all:", "--excludes", str(excluded)]
        try:
            run_build(target, command, stdin="\n".join(requirements))
        except UvFailed as failure:
            return failure.output
    return None
