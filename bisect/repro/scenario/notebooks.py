"""Refuses a notebook that a command hands to Python. Its JSON is a literal, so it would pass without running a cell."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from repro.errors import BadInput

# Sorted keys put `cells` first and `nbformat` last, and other editors start with `nbformat` or `metadata`.
_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*+\{\s*+"(?:cells|nbformat|nbformat_minor|metadata|worksheets)"\s*+:')
_RUNS_PYTHON = re.compile(r"(?:python|pypy)[\d.]*t?|torchrun|deepspeed|accelerate|coverage")
_RUNNING_MODULES = ("torch.distributed.run", "torch.distributed.launch", "coverage", "cProfile", "profile", "pdb")
_NAMING_A_LANGUAGE = ("--to", "--kernel", "-k", "--language", "-l", "--nbmake-kernel", "--nbval-kernel-name")
_SHELLS = ("sh", "bash", "dash", "zsh")
_SUBCOMMANDS = ("run", "launch")
# An option's value, such as 2, gpu, error::UserWarning or config.yaml.
_OPTION_VALUE = re.compile(r"[\w:=,-]*|[\d.:]+|.*\.(?:ya?ml|toml|ini|cfg|prof)")


def refuse_notebook(path: Path, shown: str) -> None:
    if path.suffix.lower() == ".ipynb" or _opens_like_a_notebook(path):
        raise BadInput(
            f"{shown} is a notebook, and Python would run none of its cells.",
            f"Pass it as --script {shlex.quote(shown)}.",
        )


def scripts_of(command: Sequence[str]) -> Iterator[str]:
    """The words of a command that Python may be given as its script."""
    for nth, (before, word) in enumerate(zip(("", *command), command, strict=False)):
        name, rest = PurePath(word).name, command[nth + 1 :]
        if _RUNS_PYTHON.fullmatch(name) and before not in _NAMING_A_LANGUAGE:
            yield from _first_file(rest)
        elif name in _SHELLS and len(rest) > 1 and re.fullmatch(r"-\w*c", rest[0]):
            with suppress(ValueError):
                words = shlex.shlex(rest[1], posix=True, punctuation_chars=True)
                words.whitespace_split = True
                yield from scripts_of(list(words))


def _first_file(words: Sequence[str]) -> Iterator[str]:
    """Which options take a value is not known, so a word after one is a candidate that may not be the last."""
    before = ""
    for word in words:
        if re.match(r"-[A-Za-z]*[cm]$", before):
            if word not in _RUNNING_MODULES:
                return
        elif re.match(r"-[cm].", word):
            return
        elif not word.startswith("-") and word not in _SUBCOMMANDS:
            yield word
            if not (before.startswith("-") and _OPTION_VALUE.fullmatch(word)):
                return
        before = word


def _opens_like_a_notebook(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return _OPENING.match(file.read(1000)) is not None
    return False
