"""Tells the packages that a project's tests use from the linters and documentation tools in the same group.

Those have floors of their own, on jinja2 or packaging say, which would keep old releases from being tested.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from repro.chains.bump.suite import Suite
from repro.envs.layers import layers_of
from repro.envs.metadata import Distribution
from repro.scenario.model import requirement_name

_NOT_CODE = ("doc", "docs", "build", "node_modules", "__pycache__")
# A name counts where it is imported, or quoted as in `importorskip("yaml")` and `["ruff", "check"]`.
_USE = re.compile(r"""\b(?:from|import) +([\w, ]+)|["']([\w-]+)["'.+:]""")


def unused_in(suite: Suite) -> frozenset[str]:
    """By the project's source. If its tests then fail with today's packages, the others are installed after all."""
    texts = (" ".join(each) for text in _sources(suite.locks.locker.request.directory) for each in _USE.findall(text))
    said = (*texts, *(suite.scenario.command or ()), *map(requirement_name, suite.scenario.packages))
    words = {word for text in said for word in re.findall(r"[\w-]+", text)}
    unused = set()
    for name, layer in layers_of(suite.before).items():
        found = Distribution.find(layer, name)
        is_plugin = "pytest" in name or (found and "Framework :: Pytest" in found.field("Classifier"))
        if found and not is_plugin and words.isdisjoint([name, *found.modules(), *found.scripts(), name.split("-")[0]]):
            unused.add(name)
    return frozenset(unused)


def _sources(directory: Path) -> Iterator[str]:
    for folder, below, files in os.walk(directory):
        kept = (name for name in below if not name.startswith(".") and name not in _NOT_CODE)
        below[:] = [name for name in kept if not Path(folder, name, "pyvenv.cfg").exists()]
        for name in (each for each in files if each.endswith(".py") and each not in ("setup.py", "noxfile.py")):
            with suppress(OSError):
                yield Path(folder, name).read_text(encoding="utf-8", errors="replace")
