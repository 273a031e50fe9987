"""Notes what each statement of a script prints, shows and warns of, with the values behind the text."""

import atexit
import bisect
import json
import os
import re
import sys
import warnings
from contextlib import suppress
from typing import Any, Dict, List, Optional, Tuple

from ..notes import note
from . import chance
from .values import Describer

VARIABLE = "REPRO_COMPARE"
"""What to record, as JSON. Empty where nothing is compared."""
MOST_CHARACTERS = 1 << 20
_MOST_PER_STATEMENT = 200000
_WRITES_WITH_DRAWS = 20
_DECIMAL = re.compile(r"\s*-?[0-9]+\.[0-9]+\s*")
# Through these the script itself writes to stderr.
_MESSENGERS = ("logging", "traceback", "pprint")
_FRAMES = re.compile(r"^(?:  .*|Traceback \(most recent call last\):)$\n?", re.M)


def wanted() -> Optional[Dict[str, Any]]:
    return json.loads(os.environ.get(VARIABLE) or "null")  # type: ignore[no-any-return]


class _Statement:
    def __init__(self) -> None:
        self.parts: Dict[str, List[str]] = {"text": [], "value": [], "state": []}
        self.sizes = dict.fromkeys(self.parts, 0)
        self.draws = ""
        self.is_echo = self.is_cut = False
        self.is_printing = False
        """From when it hands over a value until that is printed."""


class Recorder:
    """One for each process. Only in the script's own does it know statements."""

    def __init__(self, records_warnings: bool) -> None:
        self.script, self.digest = "", ""
        self.code: Dict[int, str] = {}
        self.starts: List[int] = []
        self.statements: Dict[Tuple[str, int], _Statement] = {}
        self.written: List[str] = []
        self.room = {"text": MOST_CHARACTERS, "value": 2 * MOST_CHARACTERS, "state": MOST_CHARACTERS // 4}
        self.is_cut = self.is_describing = False
        self.pid, self.began = os.getpid(), chance.now()
        atexit.register(self._finish)
        if records_warnings:
            self._watch_warnings()

    def follow(self, script: str, digest: str, code: Dict[int, str]) -> None:
        """`code` has each statement by its first line."""
        self.script, self.digest, self.code, self.starts = script, digest, code, sorted(code)
        for stream in (sys.stdout, sys.stderr):
            self._watch_stream(stream)

    def see(self, value: Any, is_echo: bool = False) -> Any:
        """Gives the value back. `is_echo` if a call only returned what the script had already, as `fit` does."""
        statement = self._statement("script")
        if self.is_describing:
            return value
        statement.is_printing = True
        if self._has_room(statement, "value"):
            self.is_describing = True
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    describer = Describer()
                    text = describer.text(value)
                    self._add(statement, "value", text + "\n")
                    if describer.met_unknown and statement.sizes["state"] < _MOST_PER_STATEMENT // 10:
                        inner = Describer(looks_inside=True)
                        state = inner.text(value)
                        # Attributes that were seen only in part cannot vouch for a value.
                        self._add(statement, "state", (text if inner.is_cut else state) + "\n")
                statement.is_echo = is_echo and describer.met_unknown
            finally:
                self.is_describing = False
        return value

    def see_formatted(self, text: str) -> str:
        """A rounded number is still a number, and never a version."""
        self.see(float(text) if _DECIMAL.fullmatch(text) else text)
        return text

    def printed(self, result: Any) -> Any:
        self._statement("script").is_printing = False
        return result

    def _statement(self, source: str) -> _Statement:
        frame: Any = sys._getframe()
        while frame is not None and frame.f_code.co_filename != self.script:
            frame = frame.f_back
        nth = bisect.bisect_right(self.starts, frame.f_lineno or 0) if frame else 0
        key = source, self.starts[nth - 1] if nth else 0
        return self.statements.get(key) or self.statements.setdefault(key, _Statement())

    def _has_room(self, statement: _Statement, part: str) -> bool:
        if statement.sizes[part] < _MOST_PER_STATEMENT and self.room[part] > 0:
            return True
        statement.is_cut = statement.is_cut or part != "state"
        self.is_cut = self.is_cut or part == "text"
        return False

    def _add(self, statement: _Statement, part: str, text: str) -> None:
        if not self._has_room(statement, part):
            return
        statement.parts[part].append(text[:MOST_CHARACTERS])
        statement.sizes[part] += len(text)
        self.room[part] -= len(text)
        if part == "text":
            statement.draws = chance.draws() if len(statement.parts[part]) <= _WRITES_WITH_DRAWS else ""

    def _watch_stream(self, stream: Any) -> None:
        real, is_output, room = stream.write, stream is sys.stdout, [MOST_CHARACTERS]

        def write(text: str) -> Any:
            count = real(text)
            if is_output and room[0] > 0:
                self.written.append(text[: room[0]])
                room[0] -= len(text)
            if not self.is_describing:
                self._attribute(text, sys._getframe(1), is_output)
            return count

        with suppress(AttributeError):
            stream.write = write

    def _attribute(self, text: str, frame: Any, is_output: bool) -> None:
        """A library's own words are kept apart, since no value of the statement stands behind them."""
        while frame.f_back and str(frame.f_globals.get("__name__")) in _MESSENGERS:
            # A traceback's frames move from release to release.
            frame, text = frame.f_back, _FRAMES.sub("", text) if frame.f_globals["__name__"] != "pprint" else text
        statement = self._statement("script")
        if frame.f_code.co_filename == self.script or (is_output and statement.is_printing):
            self._add(statement, "text", text)
        elif is_output:  # What libraries write on stderr is logs and progress.
            self._add(self._statement("library"), "text", text)

    def _watch_warnings(self) -> None:
        import logging

        module: Any = warnings
        show, handle = module._showwarnmsg_impl, logging.Logger.callHandlers

        def warned(kind: str, message: object) -> None:
            statement, line = self._statement("warnings"), "{}: {}\n".format(kind, " ".join(str(message).split()))
            if line not in statement.parts["text"]:
                self._add(statement, "text", line)

        def show_and_record(warning: Any) -> None:
            warned(warning.category.__name__, warning.message)
            show(warning)

        def handle_and_record(logger: Any, record: Any) -> None:
            with suppress(Exception):
                if record.levelno >= logging.WARNING:
                    warned(record.levelname, record.getMessage())
            handle(logger, record)

        module._showwarnmsg_impl = show_and_record
        logging.Logger.callHandlers = handle_and_record  # type: ignore[method-assign,assignment]
        warnings.filterwarnings("default", category=DeprecationWarning)

    def _finish(self) -> None:
        if os.getpid() != self.pid:
            return
        project, draws = os.environ.get("REPRO_PROJECT", "").rstrip(os.sep), chance.draws()

        def joined(parts: List[str]) -> str:
            text = "".join(parts).encode("utf-8", "replace").decode()
            return text.replace(project + os.sep, "") if project else text

        statements = []
        for (source, line), each in list(self.statements.items()):
            fields: Dict[str, Any] = {part: joined(pieces) for part, pieces in each.parts.items()}
            fields.update(
                source=source, line=line, code=self.code.get(line, ""), is_echo=each.is_echo, is_cut=each.is_cut
            )
            statements += [dict(fields, draws=each.draws or draws)] * bool(fields["text"])
        own = {"script": joined([self.script]), "digest": self.digest, "written": joined(self.written)}
        whole = {"draws": draws, "versions": _versions(), "is_cut": self.is_cut, "began": self.began}
        note("shown", statements=statements, **own, **whole)


def _versions() -> Dict[str, str]:
    """As the packages call themselves, which for a commit is not what the lock calls them."""
    found = {}
    for name, module in list(sys.modules.items()):
        with suppress(Exception):
            version = None if "." in name else object.__getattribute__(module, "__dict__").get("__version__")
            found.update({name: str(version)} if isinstance(version, str) else {})
    return found


_own: List[Recorder] = []


def start() -> Optional[Recorder]:
    """This process's recorder, or None where nothing is compared."""
    settings = wanted()
    if settings is not None and not _own:
        _own.append(Recorder(settings["warnings"]))
        chance.start()
    return _own[0] if _own else None
