"""What a file or an environment asks of conda's channels."""

import re
from dataclasses import dataclass

from repro.envs.lock import PYTHON
from repro.secrets import HIDDEN

_SPEC = re.compile(
    r"(?:(?P<channel>\S+)::)?(?P<name>[A-Za-z0-9_][\w.-]*)\s*"
    r"(?:\[(?P<keys>[^\]]*)\]|(?P<version>[<>=!~\d*](?:[^=\s]|(?<=[<>=!~])=|(?<=[,|])=)*)(?:[=\s]+(?P<build>[\w.*+]+))?)?"
)
_FILE = re.compile(r"(.+)/([\w-]+)/([^/]+)-([^-/]+)-([^-/]+)(?:\.conda|\.tar\.bz2)(?:#\S*)?")
_LOGIN = re.compile(r"(?<=://)[^/\s@]+@|/t/[^/]+(?=/)")


@dataclass(frozen=True)
class Spec:
    name: str
    version: str = ""
    """As conda spells it: `=1.26` for any 1.26, `==1.26.4`, or a range."""
    build: str = ""
    channel: str = ""
    """A name or an address, without a login."""

    def __str__(self) -> str:
        version = re.sub(r"^=([^=*,|]+)$", r"\1.*", self.version)
        return f"{self.name} {version or '*'} {self.build}".strip()

    @property
    def exact(self) -> str | None:
        """The version, if it is spelt as one."""
        return found[1] if (found := re.fullmatch(r"={0,2}([\w.!+]+)", self.version)) else None

    @classmethod
    def parse(cls, text: str) -> "Spec | None":
        """From `conda-forge::numpy=1.26.4=py311_0`, `numpy >=1.20`, or a package's address."""
        if file := _FILE.fullmatch(text):
            return cls(file[3].lower(), f"=={file[4]}", file[5], without_login(file[1]))
        found = _SPEC.fullmatch(re.sub(r"\s*([,|])\s*|(?<=[<>=])\s+", lambda each: each[1] or "", text.strip()))
        if found is None:
            return None
        keys = dict(re.findall(r"""(\w+)=['"]?([^'"]*?)['"]?(?=,\w+=|$)""", found["keys"] or ""))
        channel = re.sub(r"/(?:noarch|(?:linux|osx|win)-\w+)$", "", without_login(found["channel"] or ""))
        version, build = found["version"] or keys.get("version", ""), found["build"] or keys.get("build", "")
        return cls(found["name"].lower(), version, build, channel)


@dataclass(frozen=True)
class Wanted:
    name: str
    """What messages call it."""
    specs: tuple[Spec, ...]
    channels: tuple[str, ...] = ()
    is_whole: bool = False
    """Whether it lists an environment that existed, with every package at its version."""
    platform: str | None = None
    """Where it was made, if it shows that: osx-arm64, or just osx."""

    @property
    def python(self) -> str | None:
        """The version that it names."""
        named = (re.fullmatch(r"={0,2}(3\.\d+(?:\.\d+)?)\.?\*?", s.version) for s in self.specs if s.name == PYTHON)
        return next((found[1] for found in named if found), None)


def without_login(address: str) -> str:
    """anaconda.org takes a token as a part of the path."""
    return _LOGIN.sub("", address.replace(f"{HIDDEN}@", ""))


def subdir_of(platform: str) -> str:
    """Conda's name for a target's platform."""
    machine, is_mac = platform.partition("-")[0], "darwin" in platform
    processor = {"x86_64": "64", "aarch64": "arm64" if is_mac else "aarch64"}.get(machine, machine)
    return f"{'osx' if is_mac else 'linux'}-{processor}"
