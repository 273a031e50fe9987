"""What in the code of a search's two ends bears on the failure. The points between are then read for that alone."""

import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from repro.explain.code.trees import Tree, installed_path, module_of
from repro.verdict.failure import Failure
from repro.verdict.messages import missing_name

# How much each kind of clue weighs. A point with no clue shares a weight of 1 to 4 with all the others.
_MISSING = 60.0
_NAMED = 6.0
_RAISING_LINE = 8.0
_LINE_ON_THE_WAY = 3.0
_FUNCTION_ON_THE_WAY = 3.0
_USED = 2.0
# A file that the traceback or the user's code leads to, against another that was imported.
_NEAR_FILE = 30.0
_MOST_NAMES = 6
# A name whose lines changed more often than this says nothing.
_MOST_LINES = 40
_WORD = re.compile(r"[A-Za-z_]\w{2,}")
_NAME = re.compile(r"""['"`.]([A-Za-z_]\w{2,})|\b(\w+_\w+|[A-Za-z][a-z]+[A-Z]\w*)""")
_PROSE = re.compile(rb'(?s)""".*?"""|#[^\n]*')


class Clue(NamedTuple):
    """A piece of code that one end has and the other lacks."""

    path: str
    text: bytes
    """A word, or a whole line without its spaces. Empty for the file itself."""
    is_word: bool = False


class Code:
    """A file without its comments and docstrings, near enough."""

    def __init__(self, data: bytes | None) -> None:
        self.exists, self.data = data is not None, data or b""

    @cached_property
    def text(self) -> bytes:
        return _PROSE.sub(b"", self.data)

    @cached_property
    def lines(self) -> frozenset[bytes]:
        return _lines(self.text)

    def has(self, clue: Clue) -> bool:
        if not clue.text:
            return self.exists
        return bool(re.search(rb"\b%b\b" % clue.text, self.text)) if clue.is_word else clue.text in self.lines

    def lines_with(self, word: bytes) -> frozenset[bytes]:
        whole, lines = re.compile(rb"\b%b\b" % word), self.text.split(b"\n") if word in self.data else ()
        return _lines(b"\n".join(line for line in lines if word in line and whole.search(line)))

    def lines_of(self, name: bytes) -> frozenset[bytes]:
        """Of the functions and classes of that name."""
        pattern = rb"(?ms)^([ \t]*)(?:async def|def|class) %b\b.*?(?=^(?!\1[ \t)])[ \t]*[^\s]|\Z)" % name
        return _lines(b"\n".join(each[0] for each in re.finditer(pattern, self.text)) if name in self.data else b"")


def _lines(text: bytes) -> frozenset[bytes]:
    return frozenset(
        filter(None, re.sub(rb"[ \t\r]+|,(?=\s*$)", b"", text.replace(b"'", b'"'), flags=re.M).split(b"\n"))
    )


def _gist(line: bytes) -> tuple[bytes, ...]:
    """What a new way of formatting it leaves alone."""
    return tuple(re.findall(rb"\w{3,}", line))


@dataclass(frozen=True)
class Reader:
    good: Tree
    bad: Tree
    failure: Failure
    imported: Collection[str]
    """The Python files that either end imported."""
    used: Collection[str]
    """The words of the user's code, or of the workload's settings."""
    changed: Sequence[str] = ()
    """The names of what else was seen to differ between the ends, such as a tensor's dtype."""

    @cached_property
    def _files(self) -> dict[str, tuple[Code, Code]]:
        differing = (path for path in self.imported if self.good.differs(self.bad, path))
        return {
            path: (Code(self._data(self.good, path)), Code(self._data(self.bad, path))) for path in sorted(differing)
        }

    @staticmethod
    def _data(tree: Tree, path: str) -> bytes | None:
        return tree.data(path) if path in tree.files else None

    def clues(self) -> Mapping[Clue, float]:
        if missing := list(self._missing()):
            return dict.fromkeys(missing, _MISSING / len(missing))
        found: dict[Clue, float] = {}
        for weight, clues in self._groups():
            for clue in clues:
                found[clue] = found.get(clue, 0) + weight / len(clues)
        return found

    def files(self) -> Mapping[str, float]:
        """Each file that was imported and differs, with how likely it is to hold the change."""
        on_the_way = {installed_path(frame.file) for frame in self.failure.frames}
        parts = Counter(part for path in self._files for part in set(_parts(path)))
        used = {part for word in self.used for part in _parts(word) if 0 < parts[part] <= max(len(self._files) / 8, 1)}
        near = on_the_way | {path for path in self._files if used.intersection(_parts(path))} | set(self._definitions)
        return {path: _NEAR_FILE if path in near else 1 for path in self._files}

    def _missing(self) -> Iterator[Clue]:
        if name := next(filter(None, map(missing_name, self.failure.texts)), None):
            if (path := self.good.file_of(name)) and not self.bad.file_of(name):
                yield Clue(path, b"")
            else:
                word = name.rpartition(".")[2].encode()
                homes = [clue for clue in self._words(word) if self._files[clue.path][0].has(clue)]
                yield from [clue for clue in homes if self._files[clue.path][0].lines_of(word)] or homes

    def _groups(self) -> Iterator[tuple[float, list[Clue]]]:
        frames = [(path, frame) for frame in self.failure.frames if (path := installed_path(frame.file)) in self._files]
        for path, frame in frames:
            old, new = self._files[path]
            is_last = frame is self.failure.frames[-1]
            before = set(map(_gist, old.lines))
            lines = [line for line in _lines(frame.code.encode()) & new.lines if _gist(line) not in before]
            yield _RAISING_LINE if is_last else _LINE_ON_THE_WAY, [Clue(path, line) for line in lines]
            yield _FUNCTION_ON_THE_WAY, self._in_definition(path, re.escape(frame.function.rpartition(".")[2]))
        said = (a or b for text in self.failure.texts for a, b in _NAME.findall(text[:1000]))
        for name in list(dict.fromkeys((*self.changed, *said)))[:_MOST_NAMES]:
            word = re.escape(name).encode()
            lines_in = {path: old.lines_with(word) ^ new.lines_with(word) for path, (old, new) in self._files.items()}
            clues = [Clue(path, line) for path, lines in lines_in.items() for line in lines]
            yield _NAMED, clues if len(clues) <= _MOST_LINES else self._words(word)
        yield _USED, [clue for path, names in self._definitions.items() for clue in self._in_definition(path, *names)]

    def _words(self, word: bytes) -> list[Clue]:
        clues = (Clue(path, word, True) for path, (old, new) in self._files.items() if word in old.data + new.data)
        return [clue for clue in clues if len({side.has(clue) for side in self._files[clue.path]}) == 2]

    def _in_definition(self, path: str, *names: str) -> list[Clue]:
        old, new = self._files[path]
        return [
            Clue(path, line) for name in names for line in old.lines_of(name.encode()) ^ new.lines_of(name.encode())
        ]

    @cached_property
    def _definitions(self) -> dict[str, list[str]]:
        """The functions and classes that the user's code names, where one file alone defines them."""
        homes: dict[str, list[str]] = {}
        for path, (_, new) in self._files.items():
            for name in set(map(bytes.decode, re.findall(rb"(?:def|class) ([A-Za-z]\w+)", new.data))).intersection(
                self.used
            ):
                homes.setdefault(name, []).append(path)
        found: dict[str, list[str]] = {}
        for name, paths in sorted(homes.items()):
            if len(paths) == 1:
                found.setdefault(paths[0], []).append(name)
        return found


def words_in(code: str) -> set[str]:
    return {word for word in _WORD.findall(code) if not keyword.iskeyword(word)}


def _parts(name: str) -> list[str]:
    """`llama` is a part of LlamaConfig and of models/llama/modeling_llama.py."""
    words = module_of(name) if name.endswith(".py") else re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name)
    return re.findall(r"[a-z\d]{3,}", words.lower())
