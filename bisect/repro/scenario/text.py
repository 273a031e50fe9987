"""Reads a user's text file, however it was saved."""

import codecs
import re
import tomllib
from pathlib import Path
from typing import Any

from repro.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_DOTTED = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]{0,200}+"|'[^'\n]{0,200}+')[ \t]*+){8,}+""")
_MOST_DOTS = 200


def read_text(path: Path, limit_mb: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read((limit_mb << 20) + 1)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}", "Check the path.") from None
    return decode(data, str(path), limit_mb)


def parse_toml(text: str) -> dict[str, Any]:
    """Raises ValueError. tomllib's time grows with the square of a key's parts, so those are counted first."""
    for key in _DOTTED.finditer(text):
        if key[0].count(".") > _MOST_DOTS:
            line = text.count("\n", 0, key.start()) + 1
            raise ValueError(f"a key has over {_MOST_DOTS} parts (at line {line})")
    return tomllib.loads(text)


def decode(data: bytes, name: str, limit_mb: int) -> str:
    """Text with `\\n` line ends from UTF-8, UTF-16, UTF-32 or Windows-1252 bytes."""
    if len(data) > limit_mb << 20:
        raise BadInput(f"{name} is larger than {limit_mb} MB.", "Check that it is the right file, or cut it down.")
    encoding = next((encoding for mark, encoding in _MARKS if data.startswith(mark)), None)
    if encoding is None and data[:400].count(0) * 4 > len(data[:400]):
        encoding = "utf-16-le" if data[1:400:2].count(0) > data[:400:2].count(0) else "utf-16-be"
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    text = text.rstrip("\x1a\x00")
    if "\x00" in text:
        raise BadInput(f"{name} is not a text file.", "Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")
