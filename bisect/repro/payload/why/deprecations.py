"""Notes each deprecation that a library announces under a line of the user's code, whether or not it is shown.

No filter is added or moved, and `warnings.warn` stays what it is, so every warning has the fate that it would have had.
"""

import os
import sys

from ..failing.endings import _AfterImport, _quietly

TYPE_CHECKING = False
if TYPE_CHECKING:  # Importing typing would slow every process down.
    from typing import Any, Dict, Set, Tuple

_WORDS = ("deprecat", "be removed", "future version", "future release", "no longer", "renamed", "will change")
_CATEGORIES = (DeprecationWarning, PendingDeprecationWarning, FutureWarning)
_MOST_NOTES = 200
_MOST_LOOKS_AT_ONE = 500
_LONGEST = 600
_noted: "Set[Tuple[str, str, str, int]]" = set()
_looks: "Dict[str, int]" = {}


def watch() -> None:
    if getattr(watch, "has_started", False):
        return
    watch.has_started = True  # type: ignore[attr-defined]
    hooks = {"warnings": _watch_warnings, "logging": _watch_logging}
    for name in set(hooks).intersection(sys.modules):
        _quietly(lambda: hooks.pop(name)(sys.modules[name]))  # noqa: B023
    sys.meta_path.insert(0, _AfterImport(hooks))


class _AnyMessage:
    """Stands for the None of a filter that ignores warnings whatever they say, and so gets to read them."""

    pattern = ""

    def match(self, text: str) -> bool:
        if _sounds_like_one(text):
            _quietly(lambda: _note("", text))
        return True

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return other is None or other is self

    def __hash__(self) -> int:
        return hash(None)

    def __reduce__(self) -> "Any":
        return type(None), ()

    def __repr__(self) -> str:
        return "None"


_ANY_MESSAGE = _AnyMessage()


def _watch_warnings(warnings: "Any") -> None:
    show, add = warnings._showwarnmsg, warnings._add_filter

    def watched_show(shown: "Any") -> "Any":
        _quietly(lambda: _note_shown(shown.category, str(shown.message)))
        return show(shown)

    def watched_add(*entry: "Any", **how: "Any") -> "Any":
        return add(*_reading(entry), **how)

    warnings._showwarnmsg, warnings._add_filter = watched_show, watched_add
    warnings.filters[:] = map(_reading, warnings.filters)


def _reading(entry: "Tuple[Any, ...]") -> "Tuple[Any, ...]":
    action, message, category = entry[:3]
    hides = action == "ignore" and message is None and (category is Warning or category in _CATEGORIES)
    return (action, _ANY_MESSAGE, *entry[2:]) if hides else entry


def _watch_logging(logging: "Any") -> None:
    """As a filter of every logger would, this sees a record after its caller has been looked up."""
    passes = logging.Filterer.filter

    def watched_filter(logger: "Any", record: "Any") -> "Any":
        _quietly(lambda: _note_logged(record, logging.WARNING))
        return passes(logger, record)

    logging.Logger.filter = watched_filter


def _note_logged(record: "Any", level: int) -> None:
    is_warning = record.levelno == level and record.name != "py.warnings" and isinstance(record.msg, str)
    if is_warning and "deprecat" in record.msg.lower():
        _note("", record.getMessage())


def _note_shown(category: type, text: str) -> None:
    if issubclass(category, _CATEGORIES) or _sounds_like_one(category.__name__ + text):
        _note(category.__name__, text)


def _sounds_like_one(text: str) -> bool:
    lowered = text[:_LONGEST].lower()
    return any(word in lowered for word in _WORDS)


def _note(category: str, text: str) -> None:
    if len(_noted) >= _MOST_NOTES or len(_looks) > 10 * _MOST_NOTES or _looks.get(text, 0) >= _MOST_LOOKS_AT_ONE:
        return
    _looks[text] = _looks.get(text, 0) + 1
    from ..failing import frames
    from ..notes import note

    source = ""
    for frame, line in reversed(frames.callers_of(sys._getframe())):
        file, is_users = frames.named(frame.f_code.co_filename)
        if is_users:
            if (category, text, file, line) not in _noted:
                _noted.add((category, text, file, line))
                test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
                said = {"category": category, "message": frames.text_of(text)[:_LONGEST]}
                note("deprecation", file=file, line=line, source=source, test=test, **said)
            return
        source = source or file.partition("site-packages/")[2]
