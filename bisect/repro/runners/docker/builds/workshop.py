"""One build container, as the host sees it. It can write to no folder of the host: files go in and out as copies."""

import json
import shutil
import tarfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path, PurePosixPath
from typing import Any

from repro.envs import cache
from repro.errors import MachineTrouble, Untestable
from repro.payload.wire import Stream, Wire
from repro.runners.docker.builds.gateway import Gateway
from repro.runners.docker.container import Container
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.building import Entry, archive

_STDOUT = 1


@dataclass(frozen=True)
class Ending:
    status: int
    errors: str
    wanted: str
    """The tool that ended the command by being absent, if one did."""


class Workshop:
    """It serves one command at a time, and keeps uv's downloads from one to the next."""

    def __init__(self, daemon: Daemon, config: Mapping[str, Any]) -> None:
        self.container = Container(daemon, config)
        self.gateway = Gateway()
        self.kept: set[object] = set()
        """What it has been given that outlasts a command."""
        self._said = b""
        self._wire = Wire(self.container.send, self.gateway.answer, is_host=True)
        threading.Thread(target=self._wire.listen, args=(self._output(),), daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return not self._wire.is_cut

    def clear(self) -> None:
        self._asked("clear")

    def put(self, entries: Iterable[Entry]) -> None:
        stream = self._opened("put")
        try:
            for chunk in archive(entries):
                stream.write(chunk)
        except OSError as error:
            if error.filename:
                raise Untestable(f"{error.filename} cannot be read: {error.strerror}") from None
        stream.finish()
        stream.read()

    def get(self, path: str, destination: Path) -> None:
        """Copies a file or a folder out. A build wrote it, so only plain files below `destination` are taken."""
        stream = self._opened("get", path)
        stream.finish()
        try:
            with cache.disk_errors(), tarfile.open(fileobj=BufferedReader(stream), mode="r|") as files:
                for member in files:
                    _take(files, member, destination)
        except tarfile.TarError:
            self.ending()
            raise self._stopped() from None
        self.ending()

    def start(self, command: Sequence[str], variables: Mapping[str, str]) -> Stream:
        """The command's stdin and stdout."""
        return self._opened("run", list(command), dict(variables))

    def kill(self) -> None:
        self._asked("kill")

    def ending(self) -> Ending:
        """Of the command, once its stdout has ended."""
        try:
            told = json.loads(self._asked("ending"))
            if "trouble" in told:
                raise MachineTrouble(
                    f"A build container could not do its work: {told['trouble']}.",
                    "If Docker's disk is full, `repro images prune` frees some. The same command then resumes.",
                )
            return Ending(int(told["status"]), str(told["errors"]), str(told["wanted"]))
        except (ValueError, LookupError, TypeError):
            raise self._stopped() from None

    def _opened(self, *request: object) -> Stream:
        stream = self._wire.open()
        with suppress(OSError):  # `ending` reports a container that is gone.
            stream.write(json.dumps(request).encode() + b"\n")
        return stream

    def _asked(self, *request: object) -> bytes:
        stream = self._opened(*request)
        stream.finish()
        return stream.readall()

    def _output(self) -> Iterator[bytes]:
        for number, data in self.container.frames():
            if number == _STDOUT:
                yield data
            else:
                self._said = (self._said + data)[-1000:]

    def _stopped(self) -> MachineTrouble:
        words = self._said.decode(errors="replace").strip().splitlines()
        return MachineTrouble(
            f"A build container stopped{f': {words[-1]}' if words else ''}.",
            "`repro doctor` checks the daemon. Once it is put right, the same command resumes.",
        )


def _take(files: tarfile.TarFile, member: tarfile.TarInfo, destination: Path) -> None:
    name = PurePosixPath(member.name)
    if name.is_absolute() or ".." in name.parts:
        return
    path = destination / name
    if member.isdir():
        path.mkdir(parents=True, exist_ok=True)
    elif member.isreg() and (content := files.extractfile(member)):
        path.unlink(missing_ok=True)  # It may be a hard link into uv's cache.
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
        path.chmod(0o755 if member.mode & 0o100 else 0o644)
