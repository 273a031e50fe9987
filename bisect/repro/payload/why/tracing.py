"""In a diagnostic run, records which functions and lines of the subject run, in every process and thread.

Each is written when it is first seen, so a rank that crashes or hangs has told all that it ran.
"""

import dis
import os
import sys
import threading
from contextlib import suppress
from types import CodeType, FrameType
from typing import Any, Dict, List, Optional, Set, Tuple

from .values import digests

VARIABLE = "REPRO_TRACE"
"""The subject's top-level folders and files in site-packages."""
LOG = "ran.log"
# A function that has gone so long without a new line is no longer followed, and all its lines count as run.
_MOST_STEPS = 20000
_MOST_BYTES = 32 << 20


class _Function:
    def __init__(self, code: CodeType, path: str) -> None:
        self.code, self.name = code, "{}\t{}\t{}".format(path, code.co_firstlineno, code.co_name)
        self.path = path
        self.called: Set[bool] = set()
        self.lines: Set[Tuple[bool, int]] = set()
        self.steps = 0
        self.has_returned = False


class _Tracer:
    def __init__(self, tops: List[str], log: int) -> None:
        self.tops, self.log = {top.partition(".")[0] for top in tops}, log
        self.functions: Dict[int, Tuple[CodeType, Optional[_Function]]] = {}
        self.importing = 0

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Tracing starts with the subject's import. That spares torch's, and takes over from a coverage tool."""
        if name.partition(".")[0] in self.tops:
            self.begin()

    def begin(self) -> None:
        sys.settrace(self.on_call)
        threading.settrace(self.on_call)

    def function(self, code: CodeType) -> Optional[_Function]:
        known = self.functions.get(id(code))
        if known is None:
            _, is_installed, path = code.co_filename.rpartition("/site-packages/")
            is_ours = is_installed and path.partition("/")[0].partition(".")[0] in self.tops
            known = self.functions[id(code)] = code, _Function(code, path) if is_ours else None
        return known[1]

    def on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        function = self.function(frame.f_code)
        if function is None:
            return None
        is_module = frame.f_code.co_name == "<module>"
        self.importing += is_module
        if bool(self.importing) not in function.called:
            function.called.add(bool(self.importing))
            self.write("call", function.name, self.caller(frame))
        return self.on_step if is_module or function.steps < _MOST_STEPS else None

    def caller(self, frame: FrameType) -> str:
        above = frame.f_back
        while above is not None:
            function = self.function(above.f_code)
            if function is not None:
                return "{}\t{}".format(function.path, above.f_lineno)
            above = above.f_back
        return "\t0"

    def on_step(self, frame: FrameType, event: str, result: Any) -> Any:
        function, line = self.function(frame.f_code), (bool(self.importing), frame.f_lineno)
        if event == "return" and frame.f_code.co_name == "<module>":
            self.importing = max(self.importing - 1, 0)
            self.write("return", function.path if function else "", 0, "", digests(frame, None))
        elif event == "return" and function and not self.importing and not function.has_returned:
            function.has_returned = True
            self.write("return", function.name, digests(frame, result))
        if function is None or event != "line":
            return self.on_step
        function.steps += 1
        if line not in function.lines:
            function.lines.add(line)
            function.steps = 0
            self.write("line", function.path, line[1])
        elif function.steps >= _MOST_STEPS and frame.f_code.co_name != "<module>":
            for _, number in dis.findlinestarts(frame.f_code):
                self.write("line", function.path, number or 0)
            frame.f_trace = None
            return None
        return self.on_step

    def write(self, kind: str, *fields: object) -> None:
        with suppress(OSError):
            os.write(self.log, os.fsencode("\t".join(map(str, (kind, int(bool(self.importing)), *fields))) + "\n"))


def start() -> None:
    if not any(isinstance(finder, _Tracer) for finder in sys.meta_path):
        log = os.open(os.path.join(os.environ["REPRO_NOTES"], LOG), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        tracer = _Tracer(os.environ[VARIABLE].split(), log)
        sys.meta_path.insert(0, tracer)
        if tracer.tops.intersection(sys.modules):  # A namespace, or a package that a .pth file imports.
            tracer.begin()


def summary(folder: str) -> Dict[str, Any]:
    """One note for the log of all processes. Calls are in the order in which each was first made."""
    lines: Dict[str, List[Set[int]]] = {}
    calls: Dict[Tuple[str, int, str], List[Any]] = {}
    returns: Dict[Tuple[str, int], List[Any]] = {}
    with open(os.path.join(folder, LOG), encoding="utf-8", errors="replace") as log:
        for entry in log.read(_MOST_BYTES).splitlines():
            with suppress(ValueError, IndexError):
                kind, importing, path, line, *rest = entry.split("\t")
                if kind == "line":
                    lines.setdefault(path, [set(), set()])[int(importing)].add(int(line))
                elif kind == "return":
                    if not rest[0].startswith("<"):
                        returns.setdefault((path, int(line)), [path, int(line), rest[1]])
                elif importing == "0":
                    calls.setdefault((path, int(line), rest[0]), [path, int(line), rest[0], rest[1], int(rest[2])])
    by_file = {path: [sorted(each) for each in both] for path, both in lines.items()}
    found = {"lines": by_file, "calls": list(calls.values()), "returns": list(returns.values())}
    return dict(found, kind="ran", rank=0, at=0)
