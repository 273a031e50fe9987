"""The package whose repository a report was filed in."""

import os
import re
from contextlib import suppress
from pathlib import Path

from repro.errors import BadInput
from repro.scenario.names import package_name
from repro.scenario.scripts.imports import distribution_of
from repro.scenario.text import parse_toml, read_text

_ISSUE = re.compile(r"/([\w.-]+)/(?:issues|pull)/\d")


def package_of(source: str, folder: Path) -> str | None:
    """By the issue's address, by the project in this folder, or by the workflow's repository."""
    if not os.path.exists(source) and (issue := _ISSUE.search(source)):
        return _by_name(issue[1])
    with suppress(BadInput, ValueError, KeyError, TypeError):
        return package_name(parse_toml(read_text(folder / "pyproject.toml", 1))["project"]["name"])
    return _by_name(os.environ.get("GITHUB_REPOSITORY", "").rpartition("/")[2])


def _by_name(repository: str) -> str | None:
    """As python-tabulate holds tabulate, and jinja jinja2."""
    name = package_name(repository)
    spellings = (name, re.sub(r"^python-|-py(?:thon)?$", "", name), f"{name}2")
    return next(filter(None, (distribution_of(each.replace("-", "_")) for each in spellings)), name or None)
