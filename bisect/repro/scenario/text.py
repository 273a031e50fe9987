"""Reads a user's text file, however it was saved."""

import logging
import re
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from repro.errors import BadInput

_DOTTED = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]{0,200}+"|'[^'\n]{0,200}+')[ \t]*+){8,}+""")
_MOST_DOTS = 200
# It warns of an empty file, and without a handler that would be printed.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


class Decoded(NamedTuple):
    text: str
    encoding: str


def decoded(data: bytes) -> Decoded:
    """By the byte-order mark, or else in the first of these encodings that fits.

    Statistical detectors take short, valid UTF-8 for other encodings, and this never does.
    """
    from bs4.dammit import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    return Decoded(read.unicode_markup or "", read.original_encoding or "utf-8")


def read_text(path: Path, limit_mb: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read((limit_mb << 20) + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}", "Check the path.") from None
    return decode(data, str(path), limit_mb)


def decode(data: bytes, name: str, limit_mb: int) -> str:
    """A file's text, with `\\n` line ends."""
    if len(data) > limit_mb << 20:
        raise BadInput(f"{name} is larger than {limit_mb} MB.", "Check that it is the right file, or cut it down.")
    text = decoded(data).text.rstrip("\x1a\x00")
    if "\x00" in text:
        raise BadInput(f"{name} is not a text file.", "Save it as UTF-8.")
    return with_plain_lines(text)


def with_plain_lines(text: str) -> str:
    """With `\\n` line ends, and without the byte-order marks that joining files leaves."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError. tomllib's time grows with the square of a key's parts, so those are counted first."""
    for key in _DOTTED.finditer(text):
        if key[0].count(".") > _MOST_DOTS:
            line = text.count("\n", 0, key.start()) + 1
            raise ValueError(f"a key has over {_MOST_DOTS} parts (at line {line})")
    return tomllib.loads(text)
