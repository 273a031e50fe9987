"""Describes an exception or a stack for a note, and tells the user's frames from the libraries'."""

import linecache
import os
import sys
from functools import lru_cache
from types import FrameType, TracebackType
from typing import Any, Dict, List, Optional, Tuple

Stack = List[Tuple[FrameType, int]]

_HERE = os.path.dirname(os.path.abspath(__file__))
_PAYLOAD = os.path.dirname(_HERE)
_MOST_LINKS = 8
_MOST_FRAMES = 120
_LONGEST_MESSAGE = 12000


def stack_of(traceback: Optional[TracebackType]) -> Stack:
    stack = []
    while traceback is not None:
        stack.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    return stack


def callers_of(frame: Optional[FrameType]) -> Stack:
    """Outermost first, and ending with the frame itself."""
    stack = []
    while frame is not None:
        stack.append((frame, frame.f_lineno))
        frame = frame.f_back
    return stack[::-1]


def described(stack: Stack) -> List[List[Any]]:
    """Each frame's file, line, function and code, and whether it is the user's."""
    places = [(frame.f_code.co_filename, line or 0, frame.f_code.co_name) for frame, line in stack]
    frames = [_frame(*place) for place in _without_repeats(places) if not _is_launchers(place[0])]
    spared = range(_MOST_FRAMES // 2, len(frames) - _MOST_FRAMES // 2)
    return [frame for depth, frame in enumerate(frames) if depth not in spared or frame[4]]


def raised(error: BaseException, depth: int = 0) -> Dict[str, Any]:
    """The exception, with the one that it was raised `from` or else the one that was being handled."""
    kind, frames = type(error), described(stack_of(error.__traceback__))
    module = "" if kind.__module__ in ("builtins", "__main__", "__mp_main__") else "{}.".format(kind.__module__)
    fields: Dict[str, Any] = {"type": module + kind.__qualname__, "message": text_of(error), "frames": frames}
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        fields.update(message=text_of(error.msg), frames=[*frames, _frame(error.filename, error.lineno, "")])
    members = getattr(error, "exceptions", None) if kind.__name__.endswith("ExceptionGroup") else None
    cause = members[0] if members else error.__cause__
    earlier = error.__context__ if cause is None else cause
    if earlier is not None and depth < _MOST_LINKS:
        fields["during" if cause is None else "cause"] = raised(earlier, depth + 1)
    return fields


def text_of(value: object) -> str:
    """With the project's files named as the user would, wherever this trial sees them."""
    try:
        text = str(value).strip()
    except Exception:
        return "<unprintable>"
    project = os.environ.get("REPRO_PROJECT", "").rstrip(os.sep)
    text = text.replace(project + os.sep, "") if project else text
    half = _LONGEST_MESSAGE // 2
    return text if len(text) <= _LONGEST_MESSAGE else "{}\n...\n{}".format(text[:half], text[-half:])


@lru_cache(maxsize=None)
def named(file: str) -> Tuple[str, bool]:
    """The file's name, which is the same in every trial, and whether it is the user's code."""
    if file.startswith("<"):
        return file, file in ("<stdin>", "<string>") and sys.argv[:1] in (["-c"], ["-"], [""])
    # Python 3.8 and older name the script as it was typed, and Cython names files that are not there.
    path = os.path.normpath(os.path.join(_started_in(), file))
    if path.startswith(_PAYLOAD + os.sep):
        return "repro/payload" + path[len(_PAYLOAD) :], False
    if "/site-packages/" in path:
        return "site-packages/" + path.rpartition("/site-packages/")[2], False
    if not os.path.isfile(path):
        return file, False
    homes = [(folder, is_users) for folder, is_users in _homes() if path.startswith(folder.rstrip(os.sep) + os.sep)]
    if not max(homes, key=lambda home: len(home[0]), default=("", False))[1]:
        return path, False
    return text_of(path), True


def _homes() -> List[Tuple[str, bool]]:
    """Folders, and whether the code in each is the user's. The innermost decides, or of equals the first."""
    foreign = [os.path.dirname(os.__file__), sys.prefix, os.environ.get("TMPDIR", "")]
    own = [os.environ.get("REPRO_PROJECT", ""), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    homes = [(folder, False) for folder in foreign] + [(folder, True) for folder in own if _PAYLOAD not in folder]
    return [(os.path.normpath(folder), is_users) for folder, is_users in homes if os.path.isabs(folder)]


def _started_in() -> str:
    from .endings import process

    return process.folder


def _frame(file: str, line: int, function: str) -> List[Any]:
    name, is_users = named(file)
    # Generated code, such as a dataclass's, is named like that of `python -c`.
    is_users = is_users and not (name.startswith("<") and function.startswith("__"))
    code = linecache.getline(os.path.join(_started_in(), file), line).strip()[:300]
    return [name, line, function, code, is_users]


def _without_repeats(places: List[Tuple[str, int, str]]) -> List[Tuple[str, int, str]]:
    """A runaway recursion is listed once, with its last frame."""
    return places if len(places) <= _MOST_FRAMES else [*dict.fromkeys(places[:-1]), places[-1]]


def _is_launchers(file: str) -> bool:
    """A forked rank runs below the payload's frames, where a new interpreter has none."""
    return file.startswith(_PAYLOAD + os.sep) and not file.startswith(os.path.join(_PAYLOAD, "workload", ""))
