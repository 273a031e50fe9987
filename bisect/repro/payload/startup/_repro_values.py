"""Notes which blocks of a script run, and how its values could be spelt. `repro shrink` puts the calls into a copy."""

import ast
import os
import sys
from importlib import import_module
from typing import Any, Dict, List, Optional, Set, TypeVar

T = TypeVar("T")
_note = import_module("_repro_payload.notes").note
# An expression in a hot loop is watched only so often.
_MOST_LOOKS = 500
_LONGEST = 90
_FEW = 12
_PROJECT = os.environ.get("REPRO_PROJECT", "").rstrip(os.sep)
_OF_THE_TRIAL = list(filter(None, (_PROJECT, sys.prefix, os.path.dirname(os.environ.get("REPRO_NOTES", "")))))
_entered: Set[int] = set()
_looks: Dict[int, int] = {}
_last: Dict[int, List[str]] = {}


def block(number: int) -> None:
    if number not in _entered:
        _entered.add(number)
        _note("block", number=number)


def begin(number: int) -> int:
    """An expression that never ends is left without a value, whatever it gave in an earlier turn."""
    if _looks.get(number, 0) < _MOST_LOOKS:
        _last[number] = []
        _note("value", number=number, spellings=[])
    return number


def value(number: int, found: T) -> T:
    _looks[number] = _looks.get(number, 0) + 1
    if _looks[number] <= _MOST_LOOKS:
        try:
            spellings = [text for text in _spellings(found) if text and len(text) <= _LONGEST]
        except Exception:
            spellings = []
        if spellings != _last.get(number, []):
            _last[number] = spellings
            _note("value", number=number, spellings=spellings)
    return found


def _spellings(found: Any) -> List[Optional[str]]:
    """The value itself, and then stand-ins that are like it."""
    if type(found) in (list, tuple) and len(found) > 2:
        return [_spelt(found, True), _spelt(found, False), _spelt(found[:2], True), _spelt(found[:1], False)]
    return [_spelt(found, True), _spelt(found, False)]


def _spelt(found: Any, is_exact: bool, depth: int = 0) -> Optional[str]:
    kind = type(found)
    if kind is str or (isinstance(found, os.PathLike) and not is_exact):
        return _text(os.fspath(found))
    if found is None or kind in (bool, int, bytes):
        return repr(found) if kind is not bytes or len(found) <= _LONGEST else None
    if kind is float:
        return repr(found) if found - found == 0 else "float('{}')".format(found)
    if kind in (list, tuple, dict):
        return _gathered(found, is_exact, depth) if len(found) <= 2 * _FEW and depth < 4 else None
    return _array(found, "{}.{}".format(kind.__module__.partition(".")[0], kind.__name__), is_exact)


def _text(text: str) -> Optional[str]:
    """The trial's own folders will be gone when the user runs the result."""
    if _PROJECT and (text + os.sep).startswith(_PROJECT + os.sep):
        text = os.path.relpath(text)
    return None if len(text) > _LONGEST or any(folder in text for folder in _OF_THE_TRIAL) else repr(text)


def _gathered(found: Any, is_exact: bool, depth: int) -> Optional[str]:
    members = [_spelt(each, is_exact, depth + 1) for each in found]
    values = [_spelt(each, is_exact, depth + 1) for each in found.values()] if isinstance(found, dict) else []
    if None in members + values:
        return None
    if isinstance(found, dict):
        return "{" + ", ".join(map("{}: {}".format, members, values)) + "}"
    text = ", ".join(map(str, members))
    return "[{}]".format(text) if isinstance(found, list) else "({}{})".format(text, "," * (len(found) == 1))


def _array(found: Any, kind: str, is_exact: bool) -> Optional[str]:
    if kind in ("torch.Tensor", "numpy.ndarray"):
        library, dtype = kind.partition(".")[0], str(found.dtype)
        is_torch = library == "torch"
        rest = ", dtype={}".format(dtype if is_torch else repr(dtype))
        rest *= dtype not in ("torch.float32", "float64", "torch.int64" * is_exact, "int64" * is_exact)
        rest += ", requires_grad=True" * (is_torch and found.requires_grad)
        if not is_exact:
            return "{}.ones({}{})".format(library, tuple(found.shape), rest)
        members = _spelt(found.tolist(), True) if (found.numel() if is_torch else found.size) <= _FEW else None
        return members and "{}.{}({}{})".format(library, "tensor" if is_torch else "array", members, rest)
    if kind in ("pandas.DataFrame", "pandas.Series") and (len(found) <= _FEW or not is_exact):
        rows = found if is_exact else found.iloc[:1]
        text = repr(rows.to_dict("list") if kind.endswith("Frame") else rows.tolist())
        ast.literal_eval(text)
        return "{}({})".format(kind, text)
    return None
