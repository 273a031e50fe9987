"""Notes what ends each Python process of a trial, and each of its threads that dies of an exception.

Nothing is traced, and sys.excepthook is left alone because libraries replace it or object to another's. So a process
that passes pays only for `watch`, and what describes a failure is imported when there is one.
"""

import atexit
import gc
import os
import sys
import time
from importlib.machinery import PathFinder
from types import FrameType, TracebackType

TYPE_CHECKING = False
if TYPE_CHECKING:  # Importing typing would slow every process down.
    from typing import Any, Callable, Dict, Optional


class _Process:
    def __init__(self) -> None:
        self.is_watched = False
        self.folder = ""
        self.started = 0.0
        self.ended = 0
        """The process whose ending has been noted. A fork inherits it, and has another id."""

    def start(self) -> None:
        self.started = time.time()


process = _Process()


def watch() -> None:
    if process.is_watched:
        return
    process.is_watched = True
    process.start()
    _quietly(lambda: setattr(process, "folder", os.getcwd()))
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=process.start)
    atexit.register(_quietly, _note_uncaught)
    _quietly(_watch_system_exit)
    for module, name, call in ((sys, "exit", _exit), (os, "_exit", _exit_at_once), (os, "kill", _kill)):
        setattr(module, name, _StandIn(module.__name__, getattr(module, name), call))
    hooks = {"threading": _watch_threads, "multiprocessing.process": _watch_children, "unittest": _watch_unittest}
    hooks["signal"] = _watch_signals
    for name in set(hooks).intersection(sys.modules):
        hooks.pop(name)(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport(hooks))


def ended_by(error: BaseException, detail: str = "") -> None:
    """Notes that this exception, which may be a SystemExit, ends the process."""
    if process.is_watched:
        _quietly(lambda: _note_error(error, detail))


def _note_error(error: BaseException, detail: str = "") -> None:
    if isinstance(error, SystemExit) and not _status_of(error.code):
        return
    from . import frames

    if isinstance(error, SystemExit):
        _note_exit(error.code, frames.stack_of(error.__traceback__), error.__context__)
    else:
        _note_ending(status=1, raised=frames.raised(error), detail=detail)


def _note_exit(code: object, stack: "Any", handled: "Optional[BaseException]") -> None:
    from . import frames

    _note_uncaught()  # An exit from sys.excepthook only carries out what the exception began.
    while isinstance(handled, SystemExit):
        stack, handled = stack + frames.stack_of(handled.__traceback__), handled.__context__
    _note_ending(
        status=_status_of(code),
        text="" if isinstance(code, int) else frames.text_of(code),
        frames=frames.described(stack),
        handled=None if handled is None else frames.raised(handled),
    )


def _status_of(code: object) -> int:
    return code & 0xFF if isinstance(code, int) else int(code is not None)


def _note_ending(**fields: "Any") -> None:
    if process.ended != os.getpid():
        process.ended = os.getpid()
        _note("ending", **fields)


def _note(kind: str, **fields: "Any") -> None:
    from ..notes import note

    is_rank = os.environ.get("REPRO_RANK_PID") == str(os.getpid())
    test = os.environ.get("REPRO_IN_TEST") or os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
    fields.update(pid=os.getpid(), started=process.started, launched_as=os.environ.get("RANK"))
    note(kind, is_rank=is_rank, test=test, **fields)


def _note_uncaught() -> None:
    """The interpreter keeps the exception that it printed. So do debuggers and pytest, but not from the top frame."""
    error = getattr(sys, "last_value", None)
    traceback = getattr(sys, "last_traceback", None)
    if error is not None and (traceback is None or _is_outermost(traceback.tb_frame)):
        _note_error(error.with_traceback(traceback))


def _is_outermost(frame: FrameType) -> bool:
    return frame.f_back is None and frame.f_code.co_name in ("<module>", "_run_module_as_main")


def _watch_system_exit() -> None:
    """No hook is called for a SystemExit. But the interpreter reads its `code`, with no Python frame below."""
    members = gc.get_referents(SystemExit.__dict__)[0]
    slot = members["code"]

    def code(leaving: SystemExit) -> object:
        value = slot.__get__(leaving)
        if sys._getframe().f_back is None and _status_of(value):
            _quietly(lambda: _note_error(leaving.with_traceback(_whole_traceback(leaving))))
        return value

    members["code"] = property(code, slot.__set__, slot.__delete__)
    getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()


def _whole_traceback(leaving: SystemExit) -> "Optional[TracebackType]":
    """Before Python 3.12 an exception knows its traceback only as far up as the last handler that it passed."""
    known = leaving.__traceback__
    if known is not None and _is_outermost(known.tb_frame):
        return known
    for head in gc.get_objects():
        if type(head) is TracebackType and _is_outermost(head.tb_frame):
            link: Optional[TracebackType] = head
            while link is not None and link is not known and link.tb_lasti == link.tb_frame.f_lasti:
                link = link.tb_next
            if link is known:
                return head
    return known


class _StandIn:
    """Takes the place of a built-in function. Like that, it can be pickled and does not become a method."""

    def __init__(self, module: str, real: "Any", call: "Callable[..., Any]") -> None:
        self.__wrapped__, self._call = real, call
        self.__module__, self.__doc__ = module, real.__doc__
        self.__name__ = self.__qualname__ = real.__name__

    def __call__(self, *arguments: "Any", **named: "Any") -> "Any":
        return self._call(self.__wrapped__, *arguments, **named)

    def __reduce__(self) -> str:
        return str(self.__name__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)


def _exit(real: "Any", *code: object) -> None:
    try:
        real(*code)
    except SystemExit:  # Catching it makes it an object. Older interpreters would carry only the bare status.
        raise


def _exit_at_once(real: "Any", status: int) -> None:
    handled = sys.exc_info()[1]
    if status and process.ended != os.getpid():
        _quietly(lambda: _note_exit(status, _stack(), handled))
    real(status)


def _kill(real: "Any", pid: int, number: int) -> None:
    if number and pid == os.getpid():
        _quietly(lambda: _note_signal(number))
    real(pid, number)


def _watch_signals(signal: "Any") -> None:
    def raise_signal(real: "Any", number: int) -> None:
        _quietly(lambda: _note_signal(number))
        real(number)

    if hasattr(signal, "raise_signal"):  # New in Python 3.8.
        signal.raise_signal = _StandIn("signal", signal.raise_signal, raise_signal)


def _note_signal(number: int) -> None:
    from . import frames

    if sys.modules.get("signal") and callable(sys.modules["signal"].getsignal(number)):
        return  # A handler takes it, and a program may send itself any number of those.
    _note("signalled", number=int(number), frames=frames.described(_stack()))


def _stack() -> "Any":
    from . import frames

    return frames.callers_of(sys._getframe())


class _AfterImport:
    """Calls a hook once its module of the standard library has been imported, and imports none itself."""

    def __init__(self, hooks: "Dict[str, Callable[[Any], None]]") -> None:
        self.hooks = hooks

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = PathFinder.find_spec(name, path) if name in self.hooks else None
        if spec is None or not str(spec.origin).startswith(os.path.dirname(os.__file__)):
            return None
        execute = spec.loader.exec_module

        def execute_and_hook(module: "Any") -> None:
            execute(module)
            _quietly(lambda: self.hooks[name](module))

        spec.loader.exec_module = execute_and_hook
        return spec


def _watch_threads(threading: "Any") -> None:
    def note(error: BaseException) -> None:
        from . import frames

        _note("thread_failed", raised=frames.raised(error))

    def excepthook(failed: "Any") -> None:
        if not issubclass(failed.exc_type, SystemExit):
            _quietly(lambda: note(failed.exc_value))
        report(failed)

    report: Any = getattr(threading, "excepthook", None)  # New in Python 3.8.
    if report is not None:
        threading.excepthook = threading.__excepthook__ = excepthook


def _watch_children(module: "Any") -> None:
    """multiprocessing catches what a child's `run` raises, prints it, and leaves with a bare status."""
    bootstrap = module.BaseProcess._bootstrap

    def watched_bootstrap(child: "Any", *arguments: "Any", **named: "Any") -> "Any":
        run = child.run

        def watched_run() -> None:
            try:
                run()
            except BaseException as error:
                ended_by(error)
                raise

        child.run = watched_run
        return bootstrap(child, *arguments, **named)

    module.BaseProcess._bootstrap = watched_bootstrap


def _watch_unittest(unittest: "Any") -> None:
    """Many libraries import unittest only for its mocks, so the rest waits until a suite is run."""
    run = unittest.TestSuite.run

    def watched_run(suite: "Any", result: "Any", *arguments: "Any", **named: "Any") -> "Any":
        from .unittests import watching

        with watching(suite, result):
            return run(suite, result, *arguments, **named)

    unittest.TestSuite.run = watched_run


def _quietly(observe: "Callable[[], object]") -> None:
    """Watching must not change how the process ends. Without its note, the log is read instead."""
    try:  # noqa: SIM105
        observe()
    except Exception:
        pass
