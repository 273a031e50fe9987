"""Small JSON files that carry a checksum, so that a changed one is made again and never believed."""

import json
import zlib
from pathlib import Path
from typing import Any

_BITS = 32


def text_of(value: object) -> str:
    """The checksum is spelled in blanks and tabs on a last line, so the file stays JSON for every other reader."""
    text = json.dumps(value)
    return f"{text}\n{_checksum(text.encode()).decode()}"


def read(path: Path, *, or_plain: bool = False) -> Any:
    """The value, or None if the file is missing or damaged. `or_plain` accepts JSON that never had a checksum."""
    try:
        text, has_checksum, checksum = path.read_bytes().partition(b"\n")
        return json.loads(text) if (checksum == _checksum(text) if has_checksum else or_plain) else None
    except (OSError, ValueError, RecursionError):
        return None


def _checksum(data: bytes) -> bytes:
    return f"{zlib.crc32(data):0{_BITS}b}".encode().translate(bytes.maketrans(b"01", b" \t"))
