"""A container whose stdin is held by this process, so that it ends when this process does, however that happens."""

import socket
import struct
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from docker.errors import APIError

from repro.errors import BadInput
from repro.runners.docker import owners
from repro.runners.docker.daemon import FAILURES, Daemon

_FRAME = struct.Struct(">BxxxL")
_STDERR = 2
_LAST_WORDS = 2000
_LONGEST_LINE = 256 << 20
_LIMIT_REFUSED = ("minimum memory limit", "range of cpus", "shm size")


class Container:
    """It is a `Channel`. `config` is the body of the Engine API's request to create one."""

    def __init__(
        self, daemon: Daemon, config: Mapping[str, Any], awaited: bool = False, platform: str | None = None
    ) -> None:
        """Only an `awaited` container has an `exit_status`. `platform` picks one of an image's platforms."""
        self.daemon = daemon
        self._errors = b""
        self._born = time.time()
        self._closing = threading.Lock()
        self._gone = threading.Event()
        streams = dict.fromkeys(("OpenStdin", "StdinOnce", "AttachStdin", "AttachStdout", "AttachStderr"), True)
        # Output goes to us alone: the daemon's log would keep it, secrets and all.
        host = {**config["HostConfig"], "AutoRemove": True, "LogConfig": {"Type": "none"}}
        whole = {**config, **streams, "HostConfig": host, "Labels": owners.own_labels(), "StopSignal": "SIGKILL"}
        if not daemon.is_swept:
            daemon.is_swept = True
            owners.sweep(daemon)
        with daemon.asking("create a container"):
            try:
                self.id: str = daemon.api.create_container_from_config(whole, platform=platform)["Id"]
            except APIError as error:
                if any(words in str(error.explanation).lower() for words in _LIMIT_REFUSED):
                    raise BadInput(f"Docker refuses a limit: {error.explanation}.", "Change the scenario.") from None
                raise
        try:
            with daemon.asking("start a container"):
                self._stream = daemon.api.attach_socket(
                    self.id, dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
                )
                self._socket = getattr(self._stream, "_sock", self._stream)
                self._socket.settimeout(None)
                if awaited:
                    # The SDK's own call would block, and after the start the container may be gone too soon to ask.
                    self._ending = daemon.post(f"containers/{self.id}/wait", {"condition": "next-exit"})
                daemon.api.start(self.id)
        except BaseException:
            owners.remove(daemon, self.id)
            raise

    def send(self, data: bytes) -> None:
        self._socket.sendall(data)

    def receive(self, most: int = 1 << 16) -> bytes:
        """Raw bytes, as a container with a terminal sends them. Empty at the end."""
        with suppress(OSError):
            return bytes(self._socket.recv(most))
        return b""

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """What it writes, each piece with the number of its stream."""
        while len(header := self._exactly(_FRAME.size)) == _FRAME.size:
            stream, size = _FRAME.unpack(header)
            yield stream, self._exactly(size)

    def lines(self) -> Iterator[bytes]:
        pending = bytearray()
        for stream, data in self.frames():
            if stream == _STDERR:
                self._errors = (self._errors + data)[-_LAST_WORDS:]
                continue
            *ends, rest = data.split(b"\n")
            for end in ends:
                yield bytes(pending + end)
                pending.clear()
            pending += rest
            if len(pending) > _LONGEST_LINE:
                return

    def last_words(self) -> str:
        words = self._errors.decode(errors="replace").strip().splitlines()
        return words[-1] if words else "its container was stopped"

    def ran_out_of_memory(self) -> bool:
        """The container is gone by now, and its state with it, but the daemon remembers its events."""
        with suppress(*FAILURES):
            filters = {"container": self.id, "event": "oom"}
            return any(self.daemon.api.events(since=int(self._born), until=time.time() + 0.2, filters=filters))
        return False

    def exit_status(self) -> int:
        with self.daemon.asking("say how the container ended"):
            self._ending.raise_for_status()
            return int(self._ending.json()["StatusCode"])

    def end_input(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Starts its removal. The next trial need not wait for that, and `wait_until_gone` does."""
        if self._closing.acquire(blocking=False):
            threading.Thread(target=self._remove, daemon=True).start()

    def wait_until_gone(self) -> None:
        self.close()
        self._gone.wait()

    @property
    def is_gone(self) -> bool:
        return self._gone.is_set()

    def _remove(self) -> None:
        try:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            owners.remove(self.daemon, self.id)
            self._stream.close()
            self._socket.close()
        finally:
            self._gone.set()

    def _exactly(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size and (more := self.receive(size - len(data))):
            data += more
        return bytes(data)
