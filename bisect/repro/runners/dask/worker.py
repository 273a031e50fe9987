"""What runs in a Dask worker's process: it starts a session for each run, and passes questions on to it."""

import asyncio
import os
import re
import sys
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import dask.config
from distributed import get_worker

from repro.envs import cache
from repro.errors import MachineTrouble
from repro.runners.agents import Agent
from repro.runners.dask.messages import DIALECT, Answer, Lost, pack
from repro.runners.job import Cancelled
from repro.runners.local import Process

_POLL_SECONDS = 0.2
# They differ from one worker to the next, and would keep a resumed run from reusing its trials.
_OF_THE_WORKER = re.compile(r"DASK_\w+|HOSTNAME")


@dataclass
class _Session:
    agent: Agent
    trials: dict[str, tuple[threading.Event, threading.Event]] = field(default_factory=dict)
    """By task: what cancels it, and what says that it is over."""


_sessions: dict[str, _Session] = {}
# However many threads the worker has, and however many runs use it.
_one_trial = threading.Lock()


def dialect() -> str:
    return DIALECT


def start(token: str, dask_worker: Any) -> None:
    """The session lasts while the scheduler keeps `token` on this worker, which is while its client is connected."""
    command = [sys.executable, "-P", "-m", "repro.runners.dask.session"]
    session = _sessions[token] = _Session(Agent(Process(command, _variables())))
    threading.Thread(target=_watch, args=(token, session, dask_worker), daemon=True).start()


async def ask(token: str, question: str) -> str:
    """For short questions. It takes none of the threads that run tasks."""
    return str(await _in_thread(_ask, token, question, None))


async def receive(path: str, chunk: bytes) -> str:
    def append() -> str:
        try:
            with cache.disk_errors(), open(path, "ab") as archive:
                archive.write(chunk)
        except MachineTrouble as error:
            return pack(Answer(error=error))
        return pack(Answer())

    return str(await _in_thread(append))


def trial(token: str, question: str) -> str:
    """The task that Dask runs."""
    if (session := _sessions.get(token)) is None:
        return pack(Answer(error=Lost()))
    key = str(get_worker().get_current_task())
    cancel, over = session.trials[key] = threading.Event(), threading.Event()
    try:
        while not _one_trial.acquire(timeout=_POLL_SECONDS):
            if cancel.is_set():
                return pack(Answer(error=Cancelled()))
        try:
            if not _is_wanted(get_worker(), key):
                return pack(Answer(error=Cancelled()))
            return _ask(token, question, cancel)
        finally:
            _one_trial.release()
    finally:
        del session.trials[key]
        over.set()


async def end_trial(token: str, key: str) -> None:
    """Returns when the trial's processes are gone. Dask itself never stops a task that has started."""
    if (session := _sessions.get(token)) and (events := session.trials.get(key)):
        events[0].set()
        await _in_thread(events[1].wait, 30)


async def end(token: str) -> None:
    await _in_thread(_end, token)


def _ask(token: str, question: str, cancel: threading.Event | None) -> str:
    if (session := _sessions.get(token)) is None:
        return pack(Answer(error=Lost()))
    try:
        return str(session.agent.ask({"question": question}, cancel)["answer"])
    except Cancelled as error:
        return pack(Answer(error=error))
    except MachineTrouble as error:
        return pack(Answer(error=Lost(error.cause)))


def _watch(token: str, session: _Session, worker: Any) -> None:
    while token in _sessions and token in worker.state.tasks and worker.status.name not in ("closing", "closed"):
        for key, (cancel, _) in list(session.trials.items()):
            if not _is_wanted(worker, key):
                cancel.set()
        time.sleep(_POLL_SECONDS)
    _end(token)


def _is_wanted(worker: Any, key: str) -> bool:
    task = worker.state.tasks.get(key)
    return task is not None and task.state != "cancelled"


def _end(token: str) -> None:
    if session := _sessions.pop(token, None):
        session.agent.channel.close()


def _variables() -> dict[str, str]:
    """Without what Dask's nanny adds, such as one thread and a fixed hash seed, which would change results."""
    added = dask.config.get("distributed.nanny.pre-spawn-environ", {}) if _has_nanny() else {}
    own = {
        name: value
        for name, value in os.environ.items()
        if not _OF_THE_WORKER.fullmatch(name) and value != str(added.get(name))
    }
    if _has_nanny() and own.get("PYTHONHASHSEED") == "6640":
        del own["PYTHONHASHSEED"]
    # The session does not start in the worker's folder.
    return own | {"REPRO_CACHE_DIR": str(cache.root())}


def _has_nanny() -> bool:
    import multiprocessing

    return multiprocessing.parent_process() is not None


async def _in_thread(call: Any, *arguments: Any) -> Any:
    """In a thread of its own, since the loop's few would be used up by questions that wait for a download."""
    promise: Future[Any] = Future()

    def keep() -> None:
        try:
            promise.set_result(call(*arguments))
        except BaseException as error:
            promise.set_exception(error)

    threading.Thread(target=keep, daemon=True).start()
    return await asyncio.wrap_future(promise)
