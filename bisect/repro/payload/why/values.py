"""Short digests of plain values, by which two trials show where they begin to compute different things.

Only exact built-in types and arrays are read, so that no code of a library or of the user's runs.
"""

import zlib
from types import FrameType
from typing import Any, Optional

_MOST_ITEMS = 24
_MOST_ELEMENTS = 4096
_MOST_LOCALS = 60
_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def digests(frame: FrameType, result: object) -> str:
    """`name=digest` for the result, whose name is `return`, and for each of the frame's variables that has one."""
    named = (each for each in [("return", result), *frame.f_locals.items()] if type(each[0]) is str)
    texts = ((name, _text(value, 2)) for name, value in named if name.isidentifier() and not name.startswith("__"))
    found = ["{}={:x}".format(n, zlib.crc32(t.encode("utf-8", "replace")) >> 12) for n, t in texts if t]
    return " ".join(found[:_MOST_LOCALS])


def _text(value: Any, depth: int) -> Optional[str]:
    kind = type(value)
    try:
        if kind in _PLAIN:
            is_path = kind is str and value.startswith("/")  # Each trial has folders of its own.
            return None if is_path else repr(value[:2000] if kind in (str, bytes) else value)
        if kind in (tuple, list, dict) and depth and len(value) <= _MOST_ITEMS:
            return repr([_text(each, depth - 1) for each in (value.items() if kind is dict else value)])
        if kind.__module__ == "numpy" and value.size <= _MOST_ELEMENTS and not value.dtype.hasobject:
            return repr((value.dtype.str, value.shape, value.tobytes()))
        if (kind.__module__, kind.__name__) == ("torch", "Tensor"):  # Its numbers are often random, or on a device.
            return repr((value.dtype, tuple(value.shape)))
    except Exception:
        return None
    return None
