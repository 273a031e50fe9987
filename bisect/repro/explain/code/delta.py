"""All that differs between two trees. A file is compared when it is first asked for."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

from repro.explain.code.comparing import compared
from repro.explain.code.hunks import Compared, Hunk, Part
from repro.explain.code.trees import COMPILED, Tree

_NOT_READ = (".py", ".pyi", ".pyx", ".pxd", ".pxi", ".h", ".hpp", ".cuh", ".c", ".cpp", ".cmake", ".typed", ".a")


@dataclass(frozen=True)
class Delta:
    trees: tuple[Tree, Tree]
    """The good side's and the bad side's."""
    _files: dict[str, Compared] = field(default_factory=dict)

    @cached_property
    def paths(self) -> frozenset[str]:
        good, bad = self.trees
        return frozenset(path for path in good.files.keys() | bad.files.keys() if good.differs(bad, path))

    @property
    def compiled(self) -> tuple[str, ...]:
        return tuple(sorted(path for path in self.paths if path.endswith(COMPILED) and path in self.trees[1].files))

    @cached_property
    def data(self) -> tuple[Hunk, ...]:
        """Each file that is no code, such as a table or a template. It is taken whole."""
        paths = (path for path in self.paths if not path.endswith((*_NOT_READ, *COMPILED)) and ".so." not in path)
        whole = Part(0, 0), Part(0, 0)
        return tuple(
            Hunk(path, path.rpartition("/")[2], "file", whole) for path in sorted(paths) if "/tests/" not in path
        )

    def file(self, path: str) -> Compared:
        if path not in self._files:
            good, bad = (tree.text(path) if path in tree.files else None for tree in self.trees)
            try:
                self._files[path] = compared(path, good, bad) if path in self.paths else Compared()
            except RecursionError:
                self._files[path] = Compared()
        return self._files[path]

    def hunks(self, paths: Iterable[str]) -> list[Hunk]:
        with _uncollected():
            return [hunk for path in sorted(self.paths.intersection(paths)) for hunk in self.file(path).hunks]


@contextmanager
def _uncollected() -> Iterator[None]:
    """Syntax trees have no cycles, and looking for some takes a third of a comparison's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
