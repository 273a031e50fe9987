"""The launcher of one trial: it starts each rank, by fork or in a new interpreter, and reports how each ended."""

import atexit
import json
import os
import signal
import socket
import sys
import threading
import time
import traceback
import types
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any, Callable, Dict, List, Optional, Tuple

from . import probe, warmth
from .failing.endings import ended_by
from .notes import SKIP_STATUS, note
from .processes import exit_status

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


def launch(request: Dict[str, Any], outputs: List[Tuple[int, int]], endings: int) -> None:
    """`outputs` are each rank's stdout and stderr. A line goes to `endings` as each rank ends."""
    _redirect(outputs[0])
    os.environ.update(REPRO_PROJECT=_project(request["workdir"]), REPRO_STARTUP=_STARTUP)
    if request["distributed"]:
        size = str(len(outputs))
        os.environ.update(
            MASTER_ADDR="127.0.0.1", MASTER_PORT=str(_free_port()), WORLD_SIZE=size, LOCAL_WORLD_SIZE=size
        )
        os.environ.update(ROLE_WORLD_SIZE=size, GROUP_WORLD_SIZE="1", GROUP_RANK="0", ROLE_NAME="default")
    run, folder = _program(request), os.getcwd()
    compared = json.loads(os.environ.get("REPRO_COMPARE") or "null")
    if compared:
        note("began")
    ranks = {}
    for rank, output in enumerate(outputs):
        pid = os.fork()
        if pid == 0:
            _redirect(output)
            for descriptor in (endings, *(each for pair in outputs for each in pair)):
                os.close(descriptor)
            os.environ.update(REPRO_RANK=str(rank), REPRO_RANK_PID=str(os.getpid()))
            if request["distributed"]:
                os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), ROLE_RANK=str(rank))
            os._exit(_status_of(run))
        ranks[pid] = rank
    signal.signal(probe.STACK_SIGNAL, signal.SIG_IGN)
    while ranks:
        pid, status, usage = os.wait4(-1, 0)
        if pid in ranks:
            if compared and compared["files"] and len(ranks) == 1:
                from .showing.files import note_files

                note_files(compared["files"], folder)
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            os.write(
                endings, (json.dumps([ranks.pop(pid), exit_status(status), time.monotonic(), peak]) + "\n").encode()
            )


def _project(workdir: str) -> str:
    """Where this trial sees the project, whose code is the user's."""
    return os.path.normpath(
        os.path.join(os.getcwd(), *[os.pardir for part in workdir.split(os.sep) if part not in ("", ".")])
    )


def _program(request: Dict[str, Any]) -> Callable[[], None]:
    python = os.path.join(request["prefix"], "bin", "python")
    spec, command = request["workload"], request["command"]
    if spec is not None:
        from .workload import main as workload

        os.environ["REPRO_WORKLOAD"] = json.dumps(spec)
        own = [python, os.path.join(_STARTUP, "_repro_rank.py")]
        command = workload.command(spec, own) or (None if request["fork"] else own)
    elif command is None and not request["fork"]:
        command = [python, *_launcher_of(request), *request["script"]]
    if command is not None:
        return lambda: _execute(command)
    warmth.enter_environment(request["prefix"])
    if spec is None:
        return lambda: _forked(lambda: _run_script(request["script"], request.get("code")))
    probe.start()
    with suppress(Exception):  # The ranks meet the same error, and report it as their own.
        workload.prepare(spec)
    return lambda: _forked(lambda: workload.run_rank(spec))


def _launcher_of(request: Dict[str, Any]) -> List[str]:
    """What has to run the script, where Python alone would not show its values or cannot read it."""
    code, path = request.get("code"), os.path.join(os.environ["REPRO_NOTES"], "code")
    if code is None and not os.environ.get("REPRO_COMPARE"):
        return []
    with open(path, "w", encoding="utf-8") as file:
        file.write(code or "")
    return [os.path.join(_STARTUP, "_repro_script.py"), "" if code is None else path]


def _execute(command: List[str]) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        is_missing = isinstance(error, FileNotFoundError) and os.sep not in command[0]
        why = "it is not installed. Name its package with --with" if is_missing else error.strerror
        note("skip", reason="the command {} cannot be started: {}".format(command[0], why))
        sys.exit(SKIP_STATUS)


def _forked(run: Callable[[], None]) -> None:
    warmth.reseed()
    probe.start()
    run()


def _run_script(argv: List[str], code: Optional[str]) -> None:
    if code is not None or os.environ.get("REPRO_COMPARE"):
        from .showing import script

        script.run(argv, code)
        return
    path = os.path.abspath(argv[0])
    module = types.ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    module.__dict__.update(__file__=path, __loader__=loader, __cached__=None)
    sys.modules["__main__"] = module
    sys.argv[:] = argv
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), module.__dict__)


def _status_of(run: Callable[[], None]) -> int:
    """Ends as the interpreter would, except that it does not take its modules apart."""
    status = 0
    try:
        run()
    except SystemExit as leaving:
        ended_by(leaving)
        status = leaving.code & 0xFF if isinstance(leaving.code, int) else int(leaving.code is not None)
        if not isinstance(leaving.code, (int, type(None))):
            print(leaving.code, file=sys.stderr)
    except BaseException as error:
        ended_by(error)
        status, frames = 1, error.__traceback__
        while frames is not None and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        try:
            sys.excepthook(type(error), error.with_traceback(frames), frames)
        except BaseException:
            traceback.print_exc()
    for finish in (threading._shutdown, atexit._run_exitfuncs, sys.stdout.flush, sys.stderr.flush):  # type: ignore[attr-defined]
        with suppress(BaseException):
            finish()
    return status


def _redirect(output: Tuple[int, int]) -> None:
    os.dup2(output[0], 1)
    os.dup2(output[1], 2)


def _free_port() -> int:
    """Below the range from which the kernel gives out ports, so that no connection takes it before rank 0 does."""
    for _ in range(100):
        port = 20000 + int.from_bytes(os.urandom(2), "big") % 12000
        with suppress(OSError), socket.socket() as listener:
            listener.bind(("", port))
            break
    return port
