"""An exported reproducer's files: what `repro export` writes and `repro replay` reads."""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from repro.envs import cache
from repro.envs.lock import Pin
from repro.envs.resolver import exact_version
from repro.errors import BadInput
from repro.payload.reproducer import with_secrets
from repro.scenario.model import Scenario
from repro.scenario.reader import load_scenario
from repro.scenario.text import read_text
from repro.scenario.values import PythonVersion
from repro.verdict.failure import Failure

MANIFEST = "reproducer.json"
FORMAT = 1
SideName = Literal["good", "bad"]
_LIMIT_MB = 20
_AGAIN = "Write it again with `repro export`."
_Name = Annotated[str, Field(pattern=r"^\w[\w.+!-]*$")]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Side(_Part):
    label: str
    axis: str
    subject: str
    point: str
    python: PythonVersion
    platform: str
    changed: dict[str, Any] = {}
    """The keys in which its scenario differs from the file's. None removes one."""
    needs: dict[str, tuple[str, ...]] = {}
    """What each pin requires of the others."""
    torch_index: dict[str, Annotated[str, Field(pattern=r"^\w+(/\w+)?$")]] = {}
    """The pins that come from PyTorch's index, each with its part."""
    built: dict[_Name, _Name] = {}
    """The version of each package that no index has. It is in built/SIDE/NAME.zip."""
    number: float | None = None
    """The median of its metric, where a number was hunted."""
    job: dict[str, Any] = {}
    """What run.py starts. It cannot read YAML."""


class Manifest(_Part):
    format: int = FORMAT
    scenario: Annotated[str, Field(pattern=r"^[^/]")]
    """The scenario file, relative to the folder."""
    failure: Failure | None = None
    tries: int = Field(1, ge=1, le=1000)
    """How often the bad side may need to run before it fails."""
    sides: dict[SideName, Side] = Field(min_length=1)


@dataclass(frozen=True)
class Reproducer:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Reproducer":
        path = folder / MANIFEST
        if not path.is_file():
            raise BadInput(f"{folder} holds no {MANIFEST}.", "Name a folder that `repro export` wrote.")
        text = read_text(path, _LIMIT_MB)
        written = re.search(r'"format": ?(\d{1,9})', text[:200])
        if written and int(written[1]) > FORMAT:
            raise BadInput(f"{path} was written by a newer repro.", "Upgrade repro-bisect, or follow its README.md.")
        try:
            return cls(folder, Manifest.model_validate_json(text))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise BadInput(f"{path} is damaged: {place and f'{place}: '}{first['msg']}.", _AGAIN) from None

    def scenario(self, name: SideName) -> Scenario:
        path = self.folder / self.manifest.scenario
        if not path.is_file():
            raise BadInput(f"{path} is missing.", _AGAIN)
        scenario = load_scenario(path, self.manifest.sides[name].changed)
        key, words = ("command", scenario.command) if scenario.command else ("args", scenario.args)
        return scenario.model_copy(update={key: tuple(with_secrets(words))}) if words else scenario

    def pins(self, name: SideName) -> list[Pin]:
        """From the lock file that the README installs, so that an edit to it counts here too."""
        side, path = self.manifest.sides[name], self.folder / f"{name}.txt"
        pins = [self._built(name, package, version) for package, version in side.built.items()]
        for line in re.sub(r"\\[ \t]*\n", " ", read_text(path, _LIMIT_MB)).splitlines():
            text, *hashes = (part.strip() for part in re.split(r"(?:^|\s)#", line)[0].split("--hash="))
            if text and not text.startswith("--find-links"):
                pins.append(_pin(text, tuple(hashes), side, path))
        return pins

    def _built(self, name: SideName, package: str, version: str) -> Pin:
        path = self.folder / "built" / name / f"{package}.zip"
        try:
            tree = f"{package}-{version}-{hashlib.sha256(path.read_bytes()).hexdigest()[:20]}"
            with zipfile.ZipFile(path) as archive:
                cache.build_once(cache.area("layers") / tree, archive.extractall)
        except (FileNotFoundError, zipfile.BadZipFile):
            raise BadInput(f"{path} is missing or damaged.", _AGAIN) from None
        return Pin(package, version, tree=tree, needs=self.manifest.sides[name].needs.get(package, ()))


def _pin(text: str, hashes: tuple[str, ...], side: Side, path: Path) -> Pin:
    try:
        requirement = Requirement(text[:2000])
    except InvalidRequirement:
        requirement = None
    version = requirement and ("0" if requirement.url else exact_version(requirement))
    if not requirement or not version:
        raise BadInput(f"{path}: {text[:80]!r} is not a pin.", "Write it as NAME==VERSION.")
    name = canonicalize_name(requirement.name)
    return Pin(name, version, hashes, side.torch_index.get(name), requirement.url, needs=side.needs.get(name, ()))
