"""`repro.bounds`."""

from typing import Unpack

from repro.api.options import Texts
from repro.api.project import OfProject, on_project
from repro.api.result import Result
from repro.chains.bounds import chain


def bounds(*names: Texts, **options: Unpack[OfProject]) -> Result:
    """Runs the tests at the floor of each direct dependency, or of the named ones, and finds the true floors."""
    return on_project("bounds", names, {}, options, chain.bounds)
