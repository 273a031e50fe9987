"""The first process of a container that builds packages. It takes files, runs one command at a time, and gives files.

Each stream that the host opens starts with a request, as a line of JSON. Each connection to `PORT` becomes a stream to
the host, which answers as a package index. The container ends when its stdin does.
"""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any, Callable, Dict, List, Optional

from .scratch import remove_tree
from .wire import Stream, Wire

PORT = 38917
# A command's own files, which go before the next one. The rest of /tmp lasts as long as the container.
WORK = "/tmp/work"
_STAND_INS = "/tmp/stand-ins"
_WANTED = "/tmp/wanted"
_TOOLS = ("cc", "gcc", "c++", "g++", "cpp", "ld", "as", "ar", "make", "git", "pkg-config", "patch")
# Many builds go on without a compiler, and leave their extensions out. So the whole command ends here.
_STAND_IN = '#!/bin/sh\necho "${0##*/}" > ' + _WANTED + "\nkill -9 0\n"
_MOST_ERRORS = 1 << 20


class _Builder:
    def __init__(self) -> None:
        self._process: Optional[subprocess.Popen[bytes]] = None
        self._ending: Dict[str, Any] = {}

    def answer(self, stream: Stream) -> None:
        reader = io.BufferedReader(stream)
        deed, *arguments = json.loads(reader.readline().decode())
        try:
            getattr(self, deed)(reader, stream, *arguments)
        except (OSError, tarfile.TarError) as error:
            self._ending = {"trouble": str(error)}

    def clear(self, reader: IO[bytes], stream: Stream) -> None:
        self._ending = {}
        remove_tree(WORK)
        for name in ("home", "tmp", "here"):
            os.makedirs(os.path.join(WORK, name))

    def put(self, reader: IO[bytes], stream: Stream) -> None:
        with tarfile.open(fileobj=reader, mode="r|") as archive:
            archive.extraction_filter = lambda member, _: member  # The host wrote it.
            archive.extractall("/")

    def get(self, reader: IO[bytes], stream: Stream, path: str) -> None:
        with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 18, dereference=True) as archive:
            archive.add(path, ".")

    def run(self, reader: "io.BufferedReader", stream: Stream, command: List[str], variables: Dict[str, str]) -> None:
        if self._ending:
            return
        variables["PATH"] += ":" + _STAND_INS
        pipe = subprocess.PIPE
        with tempfile.TemporaryFile() as errors:
            self._process = process = subprocess.Popen(
                command, 0, None, pipe, pipe, errors, cwd=WORK + "/here", env=variables, start_new_session=True
            )
            assert process.stdin and process.stdout
            _behind(_pump, reader.read1, _all_to(process.stdin), process.stdin.close)
            _behind(_end_group, process)
            _pump(process.stdout.read, stream.write, process.stdout.close)
            status = process.wait()
            errors.seek(max(0, errors.seek(0, os.SEEK_END) - _MOST_ERRORS))
            self._ending = {"status": status, "errors": errors.read().decode(errors="replace")}

    def kill(self, reader: IO[bytes], stream: Stream) -> None:
        if self._process:
            self._process.kill()

    def ending(self, reader: IO[bytes], stream: Stream) -> None:
        wanted = ""
        with suppress(OSError), open(_WANTED, encoding="utf-8", errors="replace") as file:
            wanted = file.read().strip()
        stream.write(json.dumps(dict(self._ending, wanted=wanted)).encode())


def _behind(work: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=work, args=arguments, daemon=True).start()


def _pump(read: Callable[[int], Any], write: Callable[[bytes], object], end: Callable[[], None]) -> None:
    with suppress(OSError):
        for data in iter(lambda: read(1 << 18), b""):
            write(data)
    with suppress(OSError):
        end()


def _all_to(file: IO[bytes]) -> Callable[[bytes], None]:
    def write(data: bytes) -> None:
        while data:
            data = data[file.write(data) :]

    return write


def _end_group(process: "subprocess.Popen[bytes]") -> None:
    process.wait()
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)


def _relay(server: socket.socket, wire: Wire) -> None:
    while True:
        connection, stream = server.accept()[0], wire.open()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _behind(_carry, connection, stream)


def _carry(connection: socket.socket, stream: Stream) -> None:
    with connection:
        _behind(_pump, stream.read, connection.sendall, lambda: connection.shutdown(socket.SHUT_WR))
        _pump(connection.recv, stream.write, stream.finish)


def _stand_in_for_tools() -> None:
    """They come last on PATH, so they answer only for what the image lacks."""
    os.mkdir(_STAND_INS)
    own = (sysconfig.get_config_var(name) or "cc" for name in ("CC", "CXX"))
    for name in {*_TOOLS, *(os.path.basename(command.split()[0]) for command in own)}:
        if not shutil.which(name):
            with open(os.path.join(_STAND_INS, name), "w") as file:
                file.write(_STAND_IN)
                os.fchmod(file.fileno(), 0o755)


def main() -> None:
    """With the argument `watch`, a command ends as soon as it calls a tool that the image lacks."""
    if "watch" in sys.argv:
        _stand_in_for_tools()
    server = socket.socket()
    server.bind(("127.0.0.1", PORT))
    server.listen(128)
    wire = Wire(_all_to(os.fdopen(1, "wb", 0)), _Builder().answer, is_host=False)
    _behind(_relay, server, wire)
    wire.listen(iter(lambda: os.read(0, 1 << 20), b""))
    os._exit(0)
