"""Finds the daemon's address, and asks it simple questions without the SDK, whose import takes longer than they do."""

import hashlib
import json
import os
import socket
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro.errors import BadInput

_SYSTEM_SOCKET = "/var/run/docker.sock"


@dataclass(frozen=True)
class Endpoint:
    address: str
    context: str | None = None
    """The Docker context that named it, which may hold TLS settings too."""

    @property
    def socket_path(self) -> str | None:
        return self.address.removeprefix("unix://") if self.address.startswith("unix://") else None

    def get(self, path: str, seconds: float) -> Any:
        """The JSON at `path` of a daemon on a Unix socket, or None if it answers with an error. Raises OSError."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(seconds)
            connection.connect(self.socket_path or "")
            connection.sendall(f"GET {path} HTTP/1.0\r\nHost: docker\r\n\r\n".encode())
            head, _, body = b"".join(iter(lambda: connection.recv(1 << 16), b"")).partition(b"\r\n\r\n")
        with suppress(ValueError):
            return json.loads(body) if head.split()[1:2] == [b"200"] else None
        return None


def find_endpoint() -> Endpoint:
    """As the `docker` command chooses it. Failing that, the first socket of rootless Docker or Podman that exists."""
    if address := os.environ.get("DOCKER_HOST", "").strip():
        return Endpoint(address)
    settings = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")
    context = os.environ.get("DOCKER_CONTEXT") or _text_at(settings / "config.json", "currentContext")
    if context and context != "default":
        record = settings / "contexts/meta" / hashlib.sha256(os.fsencode(context)).hexdigest() / "meta.json"
        if host := _text_at(record, "Endpoints", "docker", "Host"):
            return Endpoint(host, context)
        raise BadInput(f"There is no Docker context {context!r}.", "Choose another with `docker context use`.")
    if address := os.environ.get("CONTAINER_HOST", "").strip():
        return Endpoint(address)
    own = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    sockets = (_SYSTEM_SOCKET, f"{own}/docker.sock", f"{own}/podman/podman.sock", "/run/podman/podman.sock")
    return Endpoint(f"unix://{next((path for path in sockets if os.access(path, os.W_OK)), _SYSTEM_SOCKET)}")


def _text_at(file: Path, *keys: str) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        value = json.loads(file.read_bytes())
        for key in keys:
            value = value[key]
        return value if isinstance(value, str) else None
    return None
