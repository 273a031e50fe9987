"""Notes the files that a trial has written: a text as it is, an array by its values, and anything else by a digest."""

import ast
import glob
import hashlib
import io
import os
import struct
import zipfile
from typing import IO, List

from ..notes import note
from .recorder import MOST_CHARACTERS
from .values import Describer

_MOST_FILES = 50
_LARGEST = 64 << 20
_FORMATS = {"f8": "d", "f4": "f", "f2": "e", "i8": "q", "i4": "i", "i2": "h", "i1": "b", "u1": "B", "b1": "?"}
_NAMES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}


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
        text = _array(data, room) if data.startswith(b"\x93NUMPY\x01") else data.decode("utf-8")
        if len(text) <= room and "\0" not in text:
            return text
    except (ValueError, KeyError, TypeError, SyntaxError, RuntimeError, struct.error, zipfile.BadZipFile):
        pass
    digest, size = hashlib.sha256(data), len(data)
    for data in iter(lambda: file.read(1 << 20), b""):
        digest.update(data)
        size += len(data)
    return "{} bytes with the digest x{}".format(size, digest.hexdigest()[:16])


def _array(data: bytes, room: int) -> str:
    start = 10 + int.from_bytes(data[8:10], "little")
    header = ast.literal_eval(data[10:start].decode("latin-1"))
    order, kind = header["descr"][0].replace("|", "<"), header["descr"][1:]
    count = (len(data) - start) // struct.calcsize(order + _FORMATS[kind])
    if count > room:
        raise ValueError("too large")
    elements = list(struct.unpack("{}{}{}".format(order, count, _FORMATS[kind]), data[start:]))
    return Describer().array(_NAMES[kind[0]] + str(8 * int(kind[1])), header["shape"], elements, 0)
