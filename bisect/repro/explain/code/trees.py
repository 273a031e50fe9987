"""The installed files of one package, which are only read."""

import csv
import io
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from repro.envs.damage.files import FOLDER, is_bytecode, looks_in
from repro.envs.metadata import Distribution

COMPILED = (".so", ".pyd", ".dylib")


@dataclass(frozen=True)
class Tree:
    folder: Path
    """Its layer, which may hold other packages too."""
    package: str
    _texts: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def distribution(self) -> Distribution | None:
        return Distribution.find(self.folder, self.package)

    @cached_property
    def files(self) -> dict[str, str]:
        """Each path, with its hash where the wheel gave one."""
        record = self.distribution and self.distribution.folder / "RECORD"
        rows = csv.reader(record.read_text("utf-8", "replace").splitlines()) if record and record.is_file() else ()
        found = {row[0]: row[1] for row in rows if len(row) > 1}
        if not any(found.values()):  # A layer that was laid out from a commit.
            found = {path: "" for path, look in looks_in(self.folder).items() if look != FOLDER}
        return {path: hashed for path, hashed in found.items() if _is_importable(path)}

    @cached_property
    def tops(self) -> frozenset[str]:
        """The first parts of its modules' names."""
        return frozenset(module_of(path).partition(".")[0] for path in self.files if path.endswith((".py", *COMPILED)))

    def data(self, path: str) -> bytes:
        """Empty for a file that it lacks."""
        try:
            return (self.folder / path).read_bytes() if path in self.files else b""
        except OSError:
            return b""

    def text(self, path: str) -> str:
        """With its own line endings."""
        if path not in self._texts:
            self._texts[path] = self.data(path).decode(self.encoding(path), "replace")
        return self._texts[path]

    def encoding(self, path: str) -> str:
        try:
            return tokenize.detect_encoding(io.BytesIO(self.data(path)).readline)[0]
        except SyntaxError:
            return "utf-8"

    def file_of(self, module: str) -> str | None:
        stem = module.replace(".", "/")
        return next((path for path in (f"{stem}/__init__.py", f"{stem}.py") if path in self.files), None)

    def differs(self, other: "Tree", path: str) -> bool:
        mine, theirs = self.files.get(path), other.files.get(path)
        if mine is None or theirs is None or (mine and theirs):
            return mine != theirs
        return self.data(path) != other.data(path)

    def modules(self) -> Iterator[str]:
        """The paths of its Python files, without the tests that some wheels carry."""
        return (path for path in self.files if path.endswith(".py") and "/tests/" not in path)


def module_of(path: str) -> str:
    folder, _, name = path.rpartition("/")
    parts = [*folder.split("/"), name.partition(".")[0]]
    return ".".join(part for part in parts if part and part != "__init__")


def installed_path(file: str) -> str:
    """Of a frame's file. Empty if that is not in site-packages."""
    return file.rpartition("site-packages/")[2] if "site-packages/" in file else ""


def absolute(module: str | None, level: int, path: str) -> str:
    """The module that `from ..module import` names in this file."""
    above = path.split("/")[:-level] if level else []
    return ".".join([*above, *filter(None, [module])])


def _is_importable(path: str) -> bool:
    top = path.partition("/")[0]
    is_outside = path.startswith(("/", ".", "bin/")) or "/../" in path or top.endswith((".dist-info", ".data"))
    return not is_outside and not is_bytecode(path)
