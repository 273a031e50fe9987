"""A listing: what an environment holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from repro.envs.channels.wanted import Wanted
from repro.envs.lock import Pin


@dataclass(frozen=True)
class Listing:
    name: str
    """As the user typed it."""
    python: str | None = None
    pins: tuple[Pin, ...] = ()
    """Pip's packages. A version is empty where the listing gives only a path."""
    conda: Wanted | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    system: Mapping[str, str] = field(default_factory=dict)
    """What is known of all that is not rebuilt, such as the distribution or CUDA."""
    image: str | None = None
    interpreter: Path | None = None
    """Of an environment that runs on this machine."""
    records: Mapping[str, Path] = field(default_factory=dict)
    """The .dist-info of each of pip's packages, for an environment on this machine."""
    built: Mapping[str, datetime] = field(default_factory=dict)
    """When conda built the packages that have no version, as their paths tell."""
    by_path: tuple[str, ...] = ()
    """The packages that it gives by a path that this machine lacks."""
    editables: tuple[Pin, ...] = ()
    """A freeze's `-e` lines. One whose path this machine lacks has no URL."""
    folders: tuple[Path, ...] = ()
    """Its site-packages, for an environment on this machine."""
    floating: tuple[str, ...] = ()
    """Packages whose versions a date decides."""
    is_whole: bool = True
    """False where it may name only some packages, and leave their requirements to an installer."""
    with_conda: "Listing | None" = None
    """An image that conda has installed into, read as a conda environment."""
    hides_tools: bool = False
    """`pip freeze` does not print pip, and before Python 3.12 neither setuptools nor wheel."""
