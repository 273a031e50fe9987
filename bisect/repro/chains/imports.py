"""Installs what the user's own code imports, where that is a well-known package, and tries again."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from repro import progress
from repro.engine.findings import Finding, NoAnswer
from repro.engine.request import Request
from repro.envs import index
from repro.envs.scope import Fallback, notice
from repro.scenario.model import requirement_name
from repro.scenario.overrides import with_requirements

T = TypeVar("T")


def installing(request: Request, attempt: Callable[[Request], T], lacked: Callable[[T], str | None]) -> T:
    """The last attempt. Each has one package more than the one before."""
    while package := lacked(result := attempt(request)):
        if package in map(requirement_name, request.scenario.packages) or not index.releases(package):
            break
        if (relation := _relation(package, request)) == "own":  # The index's release is not the user's code.
            break
        if relation == "required":
            notice(Fallback("not the project's", package))
        progress.note(f"The script needs {package}, so it is installed too.")
        notice(Fallback("own import", package))
        request = replace(request, scenario=with_requirements(request.scenario, [package]))
    return result


def _relation(package: str, request: Request) -> str | None:
    from repro.envs.lockfiles.projects import relation_of

    return None if request.scenario.with_project else relation_of(package, request.scenario)


def lacked_by_the_ends(findings: list[Finding]) -> str | None:
    first = findings[0]
    return str(first.facts["lacks"]) if isinstance(first, NoAnswer) and "lacks" in first.facts else None
