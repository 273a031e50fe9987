"""Finds the image under a trial, or pulls or makes it, and learns which Python it holds."""

import json
import os
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from docker.errors import APIError

from repro import progress
from repro.envs import cache, interpreters
from repro.envs.lock import Target
from repro.errors import BadInput, MachineTrouble
from repro.runners.docker import bootstrap
from repro.runners.docker.building import build, dockerfile
from repro.runners.docker.catalog import REPOSITORIES, Image, labels_for
from repro.runners.docker.confinement import NOBODY, confined
from repro.runners.docker.container import Container
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.public import public_base
from repro.secrets import redact

_QUESTION = """
import json, os, sys
glibc = os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else ""
own = [path for path in sys.path if path.startswith(sys.prefix + "/") and sys.prefix != sys.base_prefix]
print(json.dumps(["%d.%d.%d" % sys.version_info[:3], os.path.realpath(sys.executable), glibc or "", own]))
"""
_ASK = 'for name in "python$1" python3 python; do command -v "$name" >/dev/null && exec "$name" -c "$2"; done'
_QUESTION_SECONDS = 120
_IMAGE_NAME = re.compile(r"[a-z0-9][a-z0-9._:/-]{0,255}(?::[\w.-]{1,128})?(?:@sha256:[0-9a-f]{64})?", re.A)
_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# The manylinux tags that uv can resolve for.
_GLIBCS = (17, 28, *range(31, 41))


@dataclass(frozen=True)
class Base:
    id: str
    name: str
    python: str
    """The full version."""
    executable: PurePosixPath
    machine: str
    glibc: int | None
    """The minor version. None for musl."""
    path: str
    """The image's PATH."""
    packages: tuple[str, ...] | None = None
    """For a user's image, whose own packages stay visible: the folders of those that are in a virtual environment."""

    @property
    def target(self) -> Target:
        """The host's platform where its wheels run here too, so that both runners use the same layers."""
        if self.glibc is None:
            return Target(self.python, f"{self.machine}-unknown-linux-musl")
        machine, _, glibc = (host := interpreters.host_platform()).partition("-manylinux_2_")
        if machine == self.machine and int(glibc) <= self.glibc:
            return Target(self.python, host)
        newest = max((known for known in _GLIBCS if known <= self.glibc), default=_GLIBCS[0])
        return Target(self.python, f"{self.machine}-manylinux_2_{newest}")


class Bases:
    """A run keeps the image that a name first stood for. Methods may be called from any thread."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.catalog = daemon.catalog()
        self._guard = threading.RLock()
        self._ours: dict[tuple[str, str | None], Base] = {}
        self._users: dict[tuple[str, str | None], Base] = {}

    def for_python(self, python: str, pinned: str | None = None) -> Base:
        """`pinned` is a row's public base. If it has a digest and can be had, no other will do."""
        pinned = pinned if pinned and "@" in pinned else None
        with self._guard:
            alike = (base for (_, pin), base in self._ours.items() if base.python == python and pin == pinned)
            if (python, pinned) not in self._ours:
                self._ours[python, pinned] = next(alike, None) or self._described(self._obtained(python, pinned))
            return self._ours[python, pinned]

    def for_target(self, target: Target, pinned: str | None = None) -> Base:
        """A lock that was made elsewhere may name another patch release."""
        return self.for_python(target.python if self.catalog.bases(target.python) else target.minor, pinned)

    def of_user(self, name: str, python: str | None) -> Base:
        with self._guard:
            if (name, python) not in self._users:
                base = self._asked(name, self._present(name), python)
                if python and not f"{base.python}.".startswith(f"{python}."):
                    raise BadInput(
                        f"The image {name} has Python {base.python}, and the scenario asks for {python}.",
                        "Remove `python`, or name another image.",
                    )
                self._users[name, python] = base
            return self._users[name, python]

    def _obtained(self, python: str, pinned: str | None) -> Image:
        known, system, public = self.catalog.bases(python), self.catalog.system, public_base(python)
        if pinned:
            try:
                return next((each for each in known if each.label("origin") == pinned), None) or self._from(pinned)
            except MachineTrouble:
                if not known and not system:
                    raise
                progress.note(f"{pinned} cannot be pulled, so this machine's base for Python {python} stands in.")
        if known:
            return known[0]
        if system and not self.daemon.inspect(public):
            return self._noted(bootstrap.python_image(self.daemon, system, python))
        try:
            return self._from(public)
        except MachineTrouble as trouble:
            raise MachineTrouble(
                f"There is no base image for Python {python}. {trouble.cause}",
                f"Build one without a registry: `repro images bootstrap --python {python}`. Or use --runner local.",
            ) from None

    def _from(self, public: str) -> Image:
        found, recipe = self._asked(public, self._present(public), None), dockerfile("public")
        tag = f"{REPOSITORIES['base']}:{found.python}-{cache.digest(found.id, public, recipe)[:12]}"
        glibc = f"2.{found.glibc}" if found.glibc else ""
        labels = labels_for("base", python=found.python, executable=str(found.executable), glibc=glibc, origin=public)
        with progress.Activity(f"making the base image for Python {found.python}"):
            return self._noted(build(self.daemon, tag, recipe, found.id, (), labels))

    def _noted(self, image: Image) -> Image:
        self.catalog = self.daemon.catalog()
        return image

    def _present(self, name: str) -> dict[str, Any]:
        if not _IMAGE_NAME.fullmatch(name) or ".." in name:
            raise BadInput(f"{name!r} is not the name of an image.", "Write one like `python:3.11-slim`.")
        if found := self.daemon.inspect(name):
            return found
        if cache.index_only():
            raise MachineTrouble(
                f"{name} is not on this machine, and REPRO_INDEX_ONLY rules a registry out.",
                "Check the name, or get the image with `docker pull` or `docker load`.",
            )
        with progress.Activity(f"pulling {name}"), self.daemon.asking(f"pull {name}"):
            try:
                errors = [
                    step["error"] for step in self.daemon.api.pull(name, stream=True, decode=True) if "error" in step
                ]
            except APIError as error:
                errors = [str(error.explanation)]
        if found := self.daemon.inspect(name):
            return found
        reason = redact(" ".join(" ".join(errors).split())).rstrip(".")
        raise MachineTrouble(f"{name} cannot be pulled: {reason}.", "Check the name, the network and `docker login`.")

    def _described(self, image: Image) -> Base:
        facts = self.daemon.inspect(image.id)
        if facts is None:
            raise MachineTrouble(f"The image {image.tag} has just been removed.", "Run the same command again.")
        return _base(image.tag, facts, image.label("python"), image.label("executable"), image.label("glibc"), None)

    def _asked(self, name: str, facts: dict[str, Any], python: str | None) -> Base:
        minor = ".".join((python or "3").split(".")[:2])
        answer = cache.area("images") / f"{cache.digest(facts['Id'], minor, _QUESTION)}.json"
        if not answer.exists():
            cache.write_whole(answer, self._answer(name, facts["Id"], minor))
        version, executable, glibc, packages = json.loads(answer.read_bytes())
        if [int(number) for number in version.split(".")] < [3, interpreters.OLDEST_MINOR]:
            raise BadInput(f"The image {name} has Python {version}.", "Name one with Python 3.6 or later.")
        return _base(name, facts, version, executable, glibc, tuple(packages))

    def _answer(self, name: str, image: str, minor: str) -> str:
        command = ["/bin/sh", "-c", _ASK, "sh", minor, _QUESTION]
        container = Container(self.daemon, confined(image, command, (NOBODY, NOBODY), {}, {}))
        watchdog = threading.Timer(_QUESTION_SECONDS, container.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            for line in container.lines():
                with suppress(ValueError, TypeError):
                    if re.fullmatch(r"\d+\.\d+\.\d+", (words := json.loads(line))[0]) and len(words) == 4:
                        return os.fsdecode(line)
        finally:
            watchdog.cancel()
            container.wait_until_gone()
        raise BadInput(
            f"The image {name} has no Python 3 that a user other than root can run.",
            "Name one with `python3` on its PATH.",
        )


def _base(name: str, facts: dict[str, Any], python: str, executable: str, glibc: str, packages: Any) -> Base:
    variables = dict(entry.partition("=")[::2] for entry in facts["Config"].get("Env") or ())
    minor = re.search(r"\b2\.(\d+)", glibc)
    machine = _MACHINES.get(facts["Architecture"], facts["Architecture"])
    path = variables.get("PATH") or _DEFAULT_PATH
    return Base(facts["Id"], name, python, PurePosixPath(executable), machine, minor and int(minor[1]), path, packages)
