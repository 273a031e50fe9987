"""What a user's image holds: its Python, packages, variables and system. Reading it changes nothing in it."""

import re
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from repro.envs.holdings import Held
from repro.envs.lock import Target
from repro.errors import ReproError
from repro.runners.docker.bases import Bases
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.pulling import check_name
from repro.scenario.private import shown_variables

# These describe the image's own layout or its build, and would mean nothing, or do harm, on another.
_OF_ITS_LAYOUT = re.compile(
    r"(?:LD_LIBRARY_|LIBRARY_|PKG_CONFIG_|CMAKE_PREFIX_|CUDA_|C|MAN)?PATH|HOME|HOSTNAME|USER|SHELL|BASH_ENV|LD_PRELOAD"
    r"|PYTHON(?:PATH|HOME|USERBASE)|VIRTUAL_ENV"
    r"|(?:CONDA|MAMBA|PYENV)_\w+|PYTHON_(?:\w+_)?(?:VERSION|SHA256|URL)|GPG_KEY|DEBIAN_FRONTEND|NV_\w+|NVARCH"
    r"|NVIDIA_REQUIRE_\w+|CUDA_(?:VERSION|HOME)"
)


class CondaRecord(NamedTuple):
    name: str
    version: str
    build: str
    channel: str
    subdir: str


@dataclass(frozen=True)
class Contents:
    name: str
    id: str
    target: Target
    """For locks that run on this image."""
    packages: tuple[Held, ...]
    conda: tuple[CondaRecord, ...]
    variables: Mapping[str, str] = field(repr=False)
    """With their logins. Only `shown` is fit for a journal or a report."""
    system: Mapping[str, str]
    """The distribution, the C library, CUDA and the processor, and then the system's packages."""

    @property
    def portable(self) -> dict[str, str]:
        """The variables that would mean the same on another image."""
        return {name: value for name, value in self.variables.items() if not _OF_ITS_LAYOUT.fullmatch(name)}

    def shown(self, variable: str) -> str | None:
        return shown_variables(self.variables).get(variable)


def is_image(text: str) -> bool:
    """Whether this machine's daemon has an image of that name now."""
    try:
        check_name(text)
        with closing((daemon := Daemon()).api):
            return daemon.inspect(text) is not None
    except ReproError:
        return False


def read_image(name: str, python: str | None = None) -> Contents:
    """Pulls it if need be. `python` chooses among several that it holds."""
    with closing((daemon := Daemon()).api):
        bases = Bases(daemon)
        base = bases.of_user(name, python)
        answer = bases.ask(base, "contents")
    library = "musl" if base.glibc is None else f"glibc 2.{base.glibc}"
    facts = {**answer["system"], "C library": library, "processor": base.machine}
    system = {key: value for key, value in facts.items() if value} | answer["system packages"]
    conda = tuple(CondaRecord(*row) for row in answer["conda"] if row[0])
    return Contents(name, base.id, base.target, base.held, conda, base.variables, system)
