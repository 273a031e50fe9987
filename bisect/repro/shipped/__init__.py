"""Finds the scenarios and image definitions that come with the package."""

from pathlib import Path
from typing import Literal


def folder(name: Literal["scenarios", "images"]) -> Path:
    """The copy inside a wheel, or the checkout's own folder in an editable install."""
    here = Path(__file__).parent
    return here / name if (here / name).is_dir() else here.parents[2] / name
