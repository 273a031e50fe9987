"""Finds the image under a trial, or pulls or makes it, and learns which Python it holds."""

import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from docker.utils import parse_repository_tag
from packaging.utils import canonicalize_name

from repro import progress
from repro.envs import cache, holdings, interpreters, scope
from repro.envs.holdings import Held
from repro.envs.lock import Target
from repro.errors import BadInput, MachineTrouble
from repro.runners.docker.choosing import platforms
from repro.runners.docker.choosing.platforms import ARM, INTEL
from repro.runners.docker.daemon import FAILURES, Daemon, machine_named, refusal
from repro.runners.docker.images import bootstrap
from repro.runners.docker.images.asking import Question, ask
from repro.runners.docker.images.building import build, dockerfile
from repro.runners.docker.images.catalog import REPOSITORIES, Image, labels_for
from repro.runners.docker.images.deriving import derive
from repro.runners.docker.images.public import public_base
from repro.runners.docker.images.pulling import check_name, pull
from repro.scenario.model import Scenario

OWN_BASE = REPOSITORIES["base"]
_PLATFORMS = {INTEL: "linux/amd64", ARM: "linux/arm64"}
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
    """For a user's image, whose own packages stay visible: the folders of those that are not the system's."""
    variables: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Those that the image sets."""
    sees_system: bool = False
    """Whether the packages of the interpreter itself are visible. A virtual environment in the image may hide them."""
    held: tuple[Held, ...] = field(default=(), compare=False)
    asked_for: str | None = field(default=None, compare=False)
    """The version that chose among the image's Pythons."""

    @property
    def target(self) -> Target:
        # A user's name for an image may come to stand for another, in which sources must be built again.
        image = OWN_BASE if self.packages is None else f"{self.name} {self.id.removeprefix('sha256:')[:12]}"
        return Target(self.python, self._platform(), image)

    def _platform(self) -> str:
        """The host's where its wheels run here too, so that both runners use the same layers."""
        if self.glibc is None:
            return f"{self.machine}-unknown-linux-musl"
        machine, _, glibc = (host := interpreters.host_platform()).partition("-manylinux_2_")
        if machine == self.machine and int(glibc) <= self.glibc:
            return host
        newest = max((known for known in _GLIBCS if known <= self.glibc), default=_GLIBCS[0])
        return f"{self.machine}-manylinux_2_{newest}"


class Bases:
    """A run keeps the image that a name first stood for. Methods may be called from any thread."""

    def __init__(self, daemon: Daemon) -> None:
        self.daemon = daemon
        self.catalog = daemon.catalog()
        self._guard = threading.RLock()
        self._ours: dict[tuple[str, tuple[str | None, str]], Base] = {}
        self._said: set[str] = set()
        self._users: dict[tuple[str, str | None], Base] = {}

    def for_python(self, python: str, pinned: str | None = None, machine: str | None = None) -> Base:
        """`pinned` is a row's public base. If it has a digest and can be had, no other will do."""
        variant = (pinned if pinned and "@" in pinned else None), self._emulated(machine)
        with self._guard:
            alike = (base for (_, kind), base in self._ours.items() if base.python == python and kind == variant)
            if (python, variant) not in self._ours:
                self._ours[python, variant] = next(alike, None) or self._described(self._obtained(python, *variant))
            return self._ours[python, variant]

    def for_scenario(self, python: str, scenario: Scenario) -> Base:
        """On Arm, as on a Mac, that is linux/amd64 where a release has no wheel for Arm."""
        if scenario.image:
            return self.of_user(scenario.image, scenario.python)
        asked = platforms.machine_asked_for()
        if not asked and self.daemon.machine == ARM and (package := platforms.lacking_arm_wheel(python, scenario)):
            try:
                base = self.for_python(python, machine=INTEL)
                self._say_once(f"{package} has no wheel for linux/arm64, so trials run as linux/amd64, emulated.")
                scope.notice(scope.Fallback("amd64", package))
                return base
            except MachineTrouble as trouble:
                self._say_once(
                    f"{package} has no wheel for linux/arm64, and linux/amd64 is not at hand. {trouble.cause}"
                )
        return self.for_python(python, machine=asked)

    def for_target(self, target: Target, pinned: str | None = None) -> Base:
        """A lock that was made elsewhere may name another patch release, and another system or processor."""
        machine: str | None = target.platform.partition("-")[0]
        if machine != platforms.machine_asked_for() and (machine != INTEL or "linux" not in target.platform):
            machine = None
        is_known = self.catalog.bases(target.python, self._emulated(machine))
        return self.for_python(target.python if is_known else target.minor, pinned, machine)

    def named_by(self, target: Target) -> Base:
        """The image in which the target's sources are built."""
        name = (target.image or OWN_BASE).split()[0]
        return self.for_target(target) if name == OWN_BASE else self.of_user(name, target.minor)

    def of_user(self, name: str, python: str | None) -> Base:
        with self._guard:
            if (name, python) not in self._users:
                base = self._asked(name, self._present(name), python)
                if python and not f"{base.python}.".startswith(f"{python}."):
                    raise BadInput(
                        f"The image {name} has Python {base.python}, and the scenario asks for {python}.",
                        "Remove `python`, or name another image.",
                    )
                base = replace(base, held=_held(self.ask(base, "contents")["packages"]))
                holdings.keep(base.target, base.held)
                self._users[name, python] = base
            return self._users[name, python]

    def ask(self, base: Base, question: Question) -> Any:
        """The answer of the Python that trials on this image get."""
        if (facts := self.daemon.inspect(base.id)) is None:
            raise MachineTrouble(f"The image {base.name} has just been removed.", "Run the same command again.")
        return ask(self.daemon, base.name, facts, question, base.asked_for, None)

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            progress.note(text)

    def _emulated(self, machine: str | None) -> str:
        return machine if machine and machine != self.daemon.machine else ""

    def _obtained(self, python: str, pinned: str | None, emulated: str) -> Image:
        known, public = self.catalog.bases(python, emulated), public_base(python)
        system = None if emulated else self.catalog.system
        if pinned:
            try:
                own = (each for each in known if each.label("origin") == pinned)
                return next(own, None) or self._from(pinned, emulated)
            except MachineTrouble:
                if not known and not system:
                    raise
                progress.note(f"{pinned} cannot be pulled, so this machine's base for Python {python} stands in.")
        if known:
            return known[0]
        if system and not self.daemon.inspect(public):
            return self._noted(bootstrap.python_image(self.daemon, system, python))
        try:
            return self._from(public, emulated)
        except MachineTrouble as trouble:
            if emulated:
                raise
            raise MachineTrouble(
                f"There is no base image for Python {python}. {trouble.cause}",
                f"Build one without a registry: `repro images bootstrap --python {python}`. Or use --runner local.",
            ) from None

    def _from(self, public: str, emulated: str) -> Image:
        platform, recipe = _PLATFORMS.get(emulated, f"linux/{emulated}") if emulated else None, dockerfile("public")
        with cache.exclusive(Path(public)), self._lent(public, platform) as facts:
            found = self._asked(public, facts, None, platform)
            key = cache.digest(found.id, public, recipe, *filter(None, [emulated]))
            tag, glibc = f"{OWN_BASE}:{found.python}-{key[:12]}", f"2.{found.glibc}" if found.glibc else ""
            described = {"python": found.python, "executable": str(found.executable), "glibc": glibc}
            labels = labels_for("base", **described, origin=public, emulated=emulated)
            with progress.Activity(f"making the base image for Python {found.python}"):
                if not platform:
                    return self._noted(build(self.daemon, tag, recipe, found.id, (), labels))
                said = derive(self.daemon, found.id, recipe.partition("\nRUN ")[2], tag, labels, platform=platform)
        if image := self.daemon.catalog().tagged(tag):
            return self._noted(image)
        raise refusal(f"make {tag}", " ".join(said or ()))

    @contextmanager
    def _lent(self, name: str, platform: str | None) -> Iterator[dict[str, Any]]:
        """The image for this platform. A pull for another platform moves the name, so it is put back afterwards."""
        check_name(name)
        before = self.daemon.inspect(name)
        wanted = machine_named(platform.partition("/")[2]) if platform else self.daemon.machine
        if before and machine_named(before["Architecture"]) == wanted:
            yield before
            return
        facts = self._pulled(name, platform or (before and _PLATFORMS.get(wanted)) or None)
        try:
            yield facts
        finally:
            with suppress(*FAILURES):
                if before and before["Id"] != facts["Id"] and "@" not in name:
                    self.daemon.api.tag(before["Id"], *parse_repository_tag(name))
                elif platform and not before:
                    self.daemon.api.remove_image(name, noprune=True)

    def _noted(self, image: Image) -> Image:
        self.catalog = self.daemon.catalog()
        return image

    def _present(self, name: str) -> dict[str, Any]:
        """A user's image. Many are published for x86_64 alone."""
        check_name(name)
        try:
            return self.daemon.inspect(name) or self._pulled(name, _PLATFORMS.get(platforms.machine_asked_for() or ""))
        except MachineTrouble as trouble:
            if self.daemon.machine != ARM or not re.search(r"no match(?:ing manifest| for platform)", trouble.cause):
                raise
        return self._pulled(name, _PLATFORMS[INTEL])

    def _pulled(self, name: str, platform: str | None) -> dict[str, Any]:
        why = pull(self.daemon, name, platform)
        if not why and (found := self.daemon.inspect(name)):
            return found
        raise MachineTrouble(
            f"{name}{f' for {platform}' if platform else ''} is not on this machine, and cannot be pulled: {why}.",
            "Check the name, the network and `docker login`. Or get it with `docker load`.",
        )

    def _described(self, image: Image) -> Base:
        facts = self.daemon.inspect(image.id)
        if facts is None:
            raise MachineTrouble(f"The image {image.tag} has just been removed.", "Run the same command again.")
        return _base(image.tag, facts, image.label("python"), image.label("executable"), image.label("glibc"), None)

    def _asked(self, name: str, facts: dict[str, Any], python: str | None, platform: str | None = None) -> Base:
        version, executable, glibc, folders, sees_system = ask(self.daemon, name, facts, "python", python, platform)
        if [int(number) for number in version.split(".")] < [3, interpreters.OLDEST_MINOR]:
            raise BadInput(f"The image {name} has Python {version}.", "Name one with Python 3.6 or later.")
        base = _base(name, facts, version, executable, glibc, tuple(folders))
        return replace(base, sees_system=sees_system, asked_for=python)


def _held(rows: list[dict[str, Any]]) -> tuple[Held, ...]:
    """Of several by one name, the first is the one that Python imports."""
    named = {canonicalize_name(row["name"]): row for row in reversed(rows) if row["name"] and row["version"]}
    return tuple(
        Held(**row | {"name": name, "requires": tuple(row["requires"]), "modules": tuple(row["modules"])})
        for name, row in sorted(named.items())
    )


def _base(name: str, facts: dict[str, Any], python: str, executable: str, glibc: str, packages: Any) -> Base:
    variables = dict(entry.partition("=")[::2] for entry in facts["Config"].get("Env") or ())
    minor = re.search(r"\b2\.(\d+)", glibc)
    machine = machine_named(facts["Architecture"])
    path = variables.get("PATH") or _DEFAULT_PATH
    version = minor and int(minor[1])
    return Base(facts["Id"], name, python, PurePosixPath(executable), machine, version, path, packages, variables)
