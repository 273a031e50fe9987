"""Reads what an installed layer says about itself."""

import configparser
import os
import re
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs.lock import Target

_OF_AN_EXTRA = re.compile(r"""; *extra *== *['"][\w.-]+['"]$""")


@dataclass(frozen=True)
class Distribution:
    folder: Path
    """Its .dist-info."""

    @classmethod
    def find(cls, layer: Path, name: str) -> "Distribution | None":
        found = (path for path in layer.glob("*.dist-info") if canonicalize_name(path.name.partition("-")[0]) == name)
        return next(map(cls, found), None)

    def field(self, key: str) -> list[str]:
        header = self._text("METADATA").partition("\n\n")[0]
        pairs = (line.partition(":") for line in header.splitlines())
        return [value.strip() for name, _, value in pairs if name.lower() == key.lower()]

    def requirements(self, target: Target, extras: frozenset[str] = frozenset()) -> list[Requirement]:
        """Those that apply to the target, without their markers. Raises InvalidRequirement for a malformed one."""
        applying = []
        for text in self.field("Requires-Dist"):
            if not extras and _OF_AN_EXTRA.search(text):  # transformers has hundreds, and parsing them is slow.
                continue
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                if "extra" in text.partition(";")[2] and not extras:
                    continue
                raise
            if applies(requirement, target, extras):
                requirement.marker = None
                applying.append(requirement)
        return applying

    def modules(self) -> list[str]:
        """The top-level names that it alone provides. A namespace, such as `google`, is shared."""
        paths = {line.partition(",")[0] for line in self._text("RECORD").splitlines()}
        names = {path.partition("/")[0] for path in paths if path.count("/") == 1 and path.endswith("/__init__.py")}
        names |= {path.partition(".")[0] for path in paths if "/" not in path and path.endswith((".py", ".so"))}
        return sorted(name for name in names if name.isidentifier() and name not in ("tests", "test", "examples"))

    def scripts(self) -> dict[str, str]:
        """Each console script's `module:function`."""
        if not (text := self._text("entry_points.txt")):
            return {}
        parser = configparser.RawConfigParser(delimiters="=", strict=False)
        parser.optionxform = str  # type: ignore[assignment, method-assign]
        try:
            parser.read_string(text)
        except configparser.Error:
            return {}
        found = parser.items("console_scripts") if parser.has_section("console_scripts") else []
        return {name: value.partition("[")[0].strip() for name, value in found if name == os.path.basename(name)}

    def _text(self, name: str) -> str:
        try:
            return (self.folder / name).read_text(encoding="utf-8", errors="replace")
        except FileNotFoundError:
            return ""


def applies(requirement: Requirement, target: Target, extras: frozenset[str] = frozenset()) -> bool:
    if requirement.marker is None:
        return True
    return any(requirement.marker.evaluate(marker_values(target) | {"extra": extra}) for extra in ("", *extras))


def marker_values(target: Target) -> dict[str, str]:
    machine, is_mac = target.platform.partition("-")[0], "darwin" in target.platform
    return {
        "python_version": target.minor,
        "python_full_version": target.python,
        "implementation_version": target.python,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "os_name": "posix",
        "sys_platform": "darwin" if is_mac else "linux",
        "platform_system": "Darwin" if is_mac else "Linux",
        "platform_machine": "arm64" if is_mac and machine == "aarch64" else machine,
    }
