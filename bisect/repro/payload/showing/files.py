"""Notes the files that a trial has written: a text as it is, arrays and pickles by value, and others by a digest."""

import ast
import glob
import gzip
import hashlib
import io
import json
import os
import pickletools
import re
import struct
import zipfile
import zlib
from typing import IO, Iterator, List

from ..notes import note
from .recorder import MOST_CHARACTERS
from .values import Describer

_MOST_FILES = 50
_LARGEST = 64 << 20
_FORMATS = {"f8": "d", "f4": "f", "f2": "e", "i8": "q", "i4": "i", "i2": "h", "i1": "b", "u1": "B", "b1": "?"}
_NAMES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}
_VERSION = re.compile(rb"[0-9]+(?:\.[0-9]+){2}")
_PICKLE = re.compile(rb"\x80[\x02-\x05].*\.$", re.S)
_PNG = b"\x89PNG\r\n\x1a\n"
_UNREADABLE = (ValueError, LookupError, TypeError, SyntaxError, RuntimeError, EOFError, OSError, AttributeError)


def note_files(patterns: List[str], folder: str = "") -> None:
    room = MOST_CHARACTERS * 2
    for pattern in patterns:
        place = os.path.join(glob.escape(folder), os.path.expanduser(pattern))
        found = glob.glob(os.path.join(place, "**") if os.path.isdir(place) else place, recursive=True)
        paths = sorted(filter(os.path.isfile, found))
        names = [os.path.relpath(path, folder) if folder else path for path in paths]
        note("files", pattern=pattern, names=names)
        for path, name in zip(paths[:_MOST_FILES], names):
            try:
                with open(path, "rb") as file:
                    text = _contents(file, room)
            except OSError as error:
                text = "cannot be read: {}".format(error.strerror)
            room -= len(text)
            note("file", name=name, text=text)


def _contents(file: IO[bytes], room: int) -> str:
    data = file.read(_LARGEST)
    try:
        if data.startswith(b"PK\x03\x04") and len(data) < _LARGEST:  # An archive also holds the time of its writing.
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                names = sorted(archive.namelist())[: 10 * _MOST_FILES]
                return "".join(
                    "{}: {}\n".format(name, _contents(archive.open(name), room // len(names))) for name in names
                )
        if data.startswith(b"\x1f\x8b") and len(data) < _LARGEST:
            return _contents(io.BytesIO(gzip.GzipFile(fileobj=io.BytesIO(data)).read(_LARGEST)), room)
        text = _as_text(data, room)
        if len(text) <= room and "\0" not in text:
            return text
    except (*_UNREADABLE, struct.error, zlib.error, zipfile.BadZipFile):
        pass
    data = _VERSION.sub(b"", data)  # Many formats name the release that wrote them.
    digest, size = hashlib.sha256(data), len(data)
    for data in iter(lambda: file.read(1 << 20), b""):
        digest.update(data)
        size += len(data)
    return "{} bytes with the digest x{}".format(size, digest.hexdigest()[:16])


def _as_text(data: bytes, room: int) -> str:
    if data.startswith(b"\x93NUMPY\x01"):
        start = 10 + int.from_bytes(data[8:10], "little")
        header = ast.literal_eval(data[10:start].decode("latin-1"))
        return _array(header["descr"].replace("|", "<"), header["shape"], data[start:], room)
    if data.startswith(_PNG):
        return "\n".join(_picture(data))
    if data[4:10] == b'\0\0\0\0{"':
        return "\n".join(_safetensors(data, room))
    if len(data) < room and _PICKLE.match(data):
        return "\n".join(_pickled(data))
    return data.decode("utf-8")


def _array(dtype: str, shape: List[int], data: bytes, room: int) -> str:
    """`dtype` is as NumPy writes it, such as <f4."""
    order, kind = dtype[0], dtype[1:]
    count = len(data) // struct.calcsize(order + _FORMATS[kind])
    if count > room:
        raise ValueError("too large")
    elements = list(struct.unpack("{}{}{}".format(order, count, _FORMATS[kind]), data))
    return Describer().array(_NAMES[kind[0]] + str(8 * int(kind[1])), shape, elements, 0)


def _safetensors(data: bytes, room: int) -> Iterator[str]:
    start = 8 + int.from_bytes(data[:8], "little")
    for name, entry in sorted(json.loads(data[8:start].decode()).items()):
        if name != "__metadata__":
            own, letters = data[start + entry["data_offsets"][0] : start + entry["data_offsets"][1]], entry["dtype"]
            kind = letters[0].lower() + str(int(letters[1:]) // 8) if letters[1:].isdigit() else ""
            by_digest = "{} {} {}".format(letters, entry["shape"], _digest(own))
            yield "{}: {}".format(
                name, _array("<" + kind, entry["shape"], own, room) if kind in _FORMATS else by_digest
            )


def _picture(data: bytes) -> Iterator[str]:
    """Without the chunks that name its software, and whatever the compression."""
    at, pixels = len(_PNG), b""
    while at < len(data):
        size, kind = struct.unpack(">I4s", data[at : at + 8])
        chunk, at = data[at + 8 : at + 8 + size], at + 12 + size
        if kind == b"IHDR":
            yield "picture of {} by {}, depth {}, colour type {}".format(*struct.unpack(">IIBB", chunk[:10]))
        elif kind == b"PLTE":
            yield "palette " + _digest(chunk)
        elif kind == b"IDAT":
            pixels += chunk
    yield "pixels " + _digest(zlib.decompressobj().decompress(pixels, _LARGEST))


def _pickled(data: bytes) -> Iterator[str]:
    """Its strings and numbers in order. Loading it would run code."""
    for operation, value, _ in pickletools.genops(data):
        if not re.search("PUT|GET|FRAME|PROTO|MEMOIZE", operation.name):
            is_binary = isinstance(value, (bytes, bytearray))
            yield operation.name if value is None else _digest(value) if is_binary else Describer().text(value)


def _digest(data: bytes) -> str:
    return "x" + hashlib.sha256(data).hexdigest()[:16]
