"""Asks conda's channels through rattler: the builds of a package, and a set of packages that agree."""

import asyncio
import functools
import os
import re
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

import rattler
from rattler.exceptions import InvalidMatchSpecError, SolverError

from repro import progress
from repro.envs import cache, interpreters, scope
from repro.envs.channels.wanted import subdir_of, without_login
from repro.envs.lock import CondaPackage
from repro.errors import MachineTrouble, Untestable
from repro.secrets import redact

T = TypeVar("T")
_FORGE = "conda-forge"
_ANACONDA = "https://repo.anaconda.com/"


@dataclass(frozen=True)
class Channels:
    addresses: tuple[str, ...]
    platform: str
    """As a target has it."""

    @classmethod
    def named(cls, names: Iterable[str], platform: str) -> "Channels":
        found = [address_of(name) for name in names if name and name != "nodefaults"]
        return cls(tuple(dict.fromkeys(found or [address_of(_FORGE)])), platform)

    def builds(self, *names: str) -> dict[str, list[CondaPackage]]:
        """Of each package, in the order of versions and build numbers."""
        found: dict[str, list[CondaPackage]] = {name: [] for name in names}
        known = scope.once(("conda builds", self), dict[str, list[CondaPackage]])
        if missing := [name for name in names if name not in known]:
            with progress.Activity("asking conda's channels"):
                lists = ask(lambda: self._gateway.query(self.addresses, self._subdirs, missing, recursive=False))
            records = (record for records in lists for record in records)
            for record in sorted(records, key=lambda each: (each.version, not each.track_features, each.build_number)):
                found[record.name.normalized].append(package_of(record))
            known |= {name: found[name] for name in missing}
        return {name: known[name] for name in names}

    def solve(
        self, specs: Iterable[str], preferred: Iterable[CondaPackage] = (), as_of: datetime | None = None
    ) -> tuple[CondaPackage, ...]:
        """Raises Untestable."""
        records = ask(
            lambda: rattler.solve(
                self.addresses,
                list(specs),
                gateway=self._gateway,
                platforms=self._subdirs,
                locked_packages=[record_of(package) for package in preferred],
                virtual_packages=self._system,
                channel_priority=rattler.ChannelPriority.Flexible,
                exclude_newer=as_of,
            )
        )
        return tuple(sorted(map(package_of, records), key=lambda package: package.name))

    @property
    def _gateway(self) -> rattler.Gateway:
        return scope.once("conda", lambda: rattler.Gateway(cache.area("conda") / "repodata", client=client()))

    @property
    def _subdirs(self) -> list[rattler.Subdir]:
        return [rattler.Subdir(subdir_of(self.platform)), rattler.Subdir("noarch")]

    @property
    def _system(self) -> Sequence[rattler.GenericVirtualPackage | rattler.VirtualPackage]:
        if self.platform == interpreters.host_platform():
            return rattler.VirtualPackage.detect()
        glibc = ".".join(self.platform.split("_")[-2:])
        return [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(at), rattler.BuildString("0"))
            for name, at in (("__unix", "0"), ("__linux", "4.18"), ("__glibc", glibc))
        ]


def address_of(channel: str) -> str:
    """REPRO_CONDA_CHANNEL stands for conda-forge, and under REPRO_INDEX_ONLY for every channel on the network."""
    forge = os.environ.get("REPRO_CONDA_CHANNEL") or _FORGE
    name = re.sub(r"^https://conda\.anaconda\.org/", "", channel).rstrip("/")
    if name in (_FORGE, without_login(forge).rstrip("/")):
        return forge
    if cache.index_only() and not name.startswith(("file:", "/")):
        scope.notice(scope.Fallback("channel", name))
        return forge
    name = "pkgs/main" if name in ("defaults", "main") else name
    return _ANACONDA + name if name.startswith("pkgs/") else name


def client() -> rattler.Client:
    """With the logins that pixi, mamba and netrc keep."""
    return rattler.Client.authenticated_client()


def ask(call: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """In a thread of its own, since the caller's may have an event loop. Raises Untestable or MachineTrouble."""
    try:
        with scope.Pool(1) as pool:
            return pool.submit(lambda: asyncio.run(call())).result()
    except (SolverError, InvalidMatchSpecError) as error:
        why = " ".join(re.sub(r"[│├└─]", " ", str(error)).split())
        raise Untestable(f"its conda packages cannot be resolved: {redact(why)[:600]}") from None
    except Exception as error:  # rattler's errors have no base class of their own.
        raise MachineTrouble(
            f"A conda channel did not deliver: {redact(without_login(str(error)))}",
            "Check the channel's name and the network, or set REPRO_CONDA_CHANNEL to a mirror of conda-forge.",
        ) from None


def package_of(record: rattler.RepoDataRecord) -> CondaPackage:
    noarch = "python" if record.noarch.python else "generic" if record.noarch.generic else ""
    return CondaPackage(
        record.name.normalized, str(record.version), str(record.build), without_login(record.url),
        (record.sha256 or b"").hex(), noarch, tuple(record.depends), tuple(record.constrains),
    )  # fmt: skip


def record_of(package: CondaPackage) -> rattler.RepoDataRecord:
    """The mirror's login, which no lock holds, goes back in."""
    _, subdir, file = package.url.rsplit("/", 2)
    mirror = os.environ.get("REPRO_CONDA_CHANNEL", "").rstrip("/")
    channel = mirror if without_login(mirror) == package.channel else package.channel
    kind: Any = package.noarch or None
    sha256 = bytes.fromhex(package.sha256) or None
    record = rattler.PackageRecord(
        package.name, package.version, rattler.BuildString(package.build), 0, subdir, noarch=kind,
        depends=list(package.depends), constrains=list(package.constrains), sha256=sha256,
    )  # fmt: skip
    return rattler.RepoDataRecord(record, file, f"{channel}/{subdir}/{file}", f"{package.channel}/")


def name_in(spec: str) -> str:
    return re.split(r"[\s<>=!~\[]", spec, maxsplit=1)[0]


@functools.lru_cache(maxsize=1 << 16)
def meets(package: CondaPackage, spec: str) -> bool:
    try:
        return rattler.MatchSpec(spec).matches(record_of(package))
    except InvalidMatchSpecError:
        return False
