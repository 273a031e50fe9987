"""A wheel on an index as a file, of which only the parts that are read are fetched.

The libraries that do this make their own requests, without the user's logins, trusted hosts and certificates.
"""

import io
import re
from typing import Any

from repro.envs.pages import File

_BLOCK = 256 << 10
# From an index that serves no ranges, a wheel is fetched whole up to this size.
_MOST_WHOLE = 2 << 20


def remote_wheel(wheel: File) -> io.BufferedReader:
    """Reading it raises OSError."""
    return io.BufferedReader(_Ranges(wheel.url))


class _Ranges(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self._url, self._at, self._size = url, 0, 0
        self._parts: dict[int, bytes] = {}
        self._fetch(f"-{_BLOCK}")  # The list of files is at the end.

    def _fetch(self, span: str) -> None:
        from repro.envs.indexes.client import fetch

        with fetch("GET", self._url, {"Range": f"bytes={span}", "Accept-Encoding": "identity"}, False) as reply:
            reply.raise_for_status()
            part = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
            if not part and int(reply.headers.get("Content-Length") or _MOST_WHOLE) >= _MOST_WHOLE:
                raise OSError("the index serves no ranges")
            self._parts[int(part[1]) if part else 0] = reply.content
            self._size = int(part[2]) if part else len(reply.content)

    def _held(self) -> bytes:
        parts = (data[self._at - start :] for start, data in self._parts.items() if start <= self._at)
        return max(parts, key=len, default=b"")

    def readinto(self, buffer: Any) -> int:
        if self._at < self._size and not self._held():
            self._fetch(f"{self._at}-{min(self._at + max(len(buffer), _BLOCK), self._size) - 1}")
        data = self._held()[: len(buffer)]
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._size)[whence]) < 0:
            raise OSError("the wheel is cut short")
        self._at = at
        return at

    def readable(self) -> bool:
        return True

    seekable = readable
