"""`repro.upgrade`."""

from functools import partial
from typing import Unpack

from repro.api.options import Texts
from repro.api.project import OfProject, on_project
from repro.api.result import Result
from repro.chains.upgrade import chain


def upgrade(*names: Texts, latest: bool = False, **options: Unpack[OfProject]) -> Result:
    """Lists every break up to the newest releases, of all packages or these, and the newest set that passes."""
    return on_project("upgrade", names, {"latest": latest}, options, partial(chain.upgrade, latest=latest))
