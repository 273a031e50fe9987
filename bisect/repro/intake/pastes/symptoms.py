"""Whether a report shows what a trial did. The trial's words are looked for in the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from repro.intake.failure import Symptom
from repro.verdict.failure import Failure
from repro.verdict.wording import headline, mentions, same_wording, words_of

# A traceback that is cut off before its last line says nothing of the error.
_QUOTED_ERROR = re.compile(r"\b[A-Z]\w*(?:Error|Exception): \S|^[A-Z]\w*Error$|^(?:[a-z_]\w*\.)+[A-Z]\w+: \S", re.M)
_LIBRARY_FRAME = re.compile(r'File ".*-packages[/\\]([^"]+)", line \d+')
# What a trial lacks fails on the same path as the report's bug.
_OF_A_LACK = ("ImportError", "ModuleNotFoundError", "FileNotFoundError", "OSError")
# From "Expected behavior" to the next heading.
_EXPECTED = re.compile(r"^[#* ]*(?:expected|what did you expect)\b.*\n((?:(?!#+ |\*\*|actual\b).*\n?)*)", re.I | re.M)
_FEWEST_WORDS = 3
# A program's own complaint has no type to know it by, and often ends in a path.
_WORDS_OF_AN_OPENING = 10
_MOST_LINES = 20_000


@dataclass(frozen=True)
class Symptoms:
    lines: Sequence[str]
    """The report without its code."""
    described: Symptom | None = None
    has_raised: bool = False
    """Whether it holds a whole traceback, whatever the exception is called."""

    @cached_property
    def text(self) -> str:
        return "\n".join(line[:2000] for line in self.lines[:_MOST_LINES])

    @cached_property
    def quotes_an_error(self) -> bool:
        return self.has_raised or _QUOTED_ERROR.search(self.text) is not None

    @cached_property
    def quotes_a_warning(self) -> bool:
        return re.search(r"[a-z]Warning\b", self.text) is not None

    @cached_property
    def _squeezed(self) -> str:
        return _squeezed(self.text)

    def names(self, failure: Failure) -> bool:
        """Whether the report names this kind of exception, whatever it says with it."""
        return any(re.search(rf"\b{re.escape(kind)}\b", self.text) for kind, _ in _claims(failure) if kind)

    def shows(self, failure: Failure) -> bool:
        if failure.kind in ("hang", "signal"):
            return failure.kind == self.described
        if failure.kind == "check":
            return failure.type == "finite" and self.described == "nan"
        if _is_the_reporters_assertion(failure):
            return not self.quotes_an_error or self.names(failure) or "assert" in self.text
        return any(self._quotes(kind, message) for kind, message in _claims(failure)) or self._retraces(failure)

    def _retraces(self, failure: Failure) -> bool:
        """Whether it starts at the line of a traceback that is cut off before its error, and passes the same files."""
        if self.quotes_an_error or not failure.place or failure.type in _OF_A_LACK:
            return False
        files = {re.sub(r"\\+", "/", path) for path in _LIBRARY_FRAME.findall(self.text)}
        passed = {frame.file.rpartition("-packages/")[2] for frame in failure.frames}
        return bool(files) and files <= passed and self.holds(failure.place[-1].code or "")

    def _quotes(self, kind: str, message: str) -> bool:
        said = " ".join(headline(message))
        opening = " ".join(said.split()[:_WORDS_OF_AN_OPENING])
        if len(words_of(opening)) >= _FEWEST_WORDS and self.holds(said if kind else opening):
            return True
        if not kind or not re.search(rf"\b{re.escape(kind)}\b", self.text):
            return False
        quotes = [each.strip("`* ") for each in re.findall(rf"\b{re.escape(kind)}: +(\S.*)", self.text)[:50]]
        parts = (part for quote in quotes for part in (quote, quote.partition("`")[0]))
        return not quotes or any(_is_quoted(message, part) for part in parts)

    def holds(self, output: str) -> bool:
        """Whether the report has this output, however it is spaced."""
        wanted = _squeezed(output)
        return bool(wanted.strip()) and wanted in self._squeezed

    def asks_for(self, output: str, instead_of: str) -> bool:
        """Whether the report gives the one output as what it expects, and nothing that only the other has."""
        asked, one, other = map(_rows, ("\n".join(_EXPECTED.findall(self.text)), output, instead_of))
        return bool(one - other) and one - other <= asked and asked.isdisjoint(other - one)

    def quotes_a_line_of(self, output: str) -> bool:
        """Whether the report has the opening of any sentence that a program printed."""
        openings = (" ".join(line.split()[:_WORDS_OF_AN_OPENING]) for line in output.splitlines()[-200:])
        return any(len(words_of(each)) > _FEWEST_WORDS and self.holds(each) for each in openings)

    def share_of(self, output: str) -> float:
        """The part of an output's lines that the report has."""
        lines = [line for line in output.splitlines()[:200] if line.strip()]
        return 1 if self.holds(output) else sum(map(self.holds, lines)) / max(len(lines), 1)


def _is_the_reporters_assertion(failure: Failure) -> bool:
    """That says what is right, whether it is a statement, `assert_allclose` or `pytest.raises`."""
    if failure.type.rpartition(".")[2] not in ("AssertionError", "Failed") or not failure.place:
        return False
    return failure.frames[-1:] == failure.place[-1:] or bool(re.search(r"assert|raises", failure.place[-1].code or ""))


def _is_quoted(message: str, quote: str) -> bool:
    """A quote may stop early, and a sentence may go on after it."""
    said = " ".join(headline(message))
    return same_wording(message, quote) or mentions(message, quote.rstrip(". ")) or bool(said and mentions(quote, said))


def _claims(failure: Failure) -> list[tuple[str, str]]:
    if failure.kind == "exit":
        return [("", line) for text in failure.texts for line in text.splitlines()[-2:]]
    return [(kind.rpartition(".")[2], text) for kind, text in ((failure.type, failure.message), *failure.wrappers)]


def _squeezed(text: str) -> str:
    """Words, numbers and signs, each between single spaces."""
    return " {} ".format(" ".join(re.findall(r"\d+(?:\.\d+)+|\w+|[^\s\w`\\]", text)))


def _rows(text: str) -> set[str]:
    return {row for row in map(_squeezed, text.splitlines()) if row.strip()}
