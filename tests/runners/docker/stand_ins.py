"""Stand-ins for what tests cannot have: a daemon that may be stopped, another kind of daemon, and a registry."""

import gzip
import hashlib
import json
import socket
import socketserver
import tempfile
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from repro.runners.docker.endpoint import find_endpoint


def short_folder():
    """A socket's path must be shorter than pytest's folders are."""
    return tempfile.TemporaryDirectory(dir="/tmp")


class Relay:
    """Passes a socket's traffic to the real daemon, until it is stopped as a daemon would be.

    `respelt` is a text in the daemon's answers, and another of the same length to put in its place.
    """

    def __init__(self, path, respelt=(b"", b"")):
        self.respelt = respelt
        self.path = Path(path)
        self.address = f"unix://{path}"
        self.start()

    def start(self):
        real, connections, respelt = find_endpoint().socket_path, [], self.respelt

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with socket.socket(socket.AF_UNIX) as daemon:
                    daemon.connect(real)
                    connections.extend((daemon, self.request))
                    back = threading.Thread(target=_pump, args=(daemon, self.request, respelt), daemon=True)
                    back.start()
                    _pump(self.request, daemon)
                    back.join()

        self._connections = connections
        self._server = _serve(socketserver.ThreadingUnixStreamServer(str(self.path), Handler))

    def stop(self):
        self._server.shutdown()
        self._server.socket.close()
        self.path.unlink(missing_ok=True)
        for connection in self._connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def _pump(source, sink, respelt=(b"", b"")):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data.replace(*respelt))
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


class _Answering:
    """Serves `answers`, a mapping from the end of a path to its type and body, and lists the `requests`.

    `meddle(handler)` may give a status, a body and more headers, to answer with instead.
    """

    def handler(self):
        self.requests = []
        self.meddle = lambda handler: None
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.partition("?")[0]
                server.requests.append(path)
                found = next((answer for end, answer in server.answers.items() if path.endswith(end)), None)
                kind, body = found or ("application/json", b'{"message": "not found"}')
                status, body, headers = server.meddle(self) or (200 if found else 404, body, {})
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.send_header("Docker-Content-Digest", _digest(body))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_HEAD = do_POST = do_GET

            def log_message(self, *_):
                pass

        return Handler

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


class EmptyDaemon(_Answering):
    """Answers the Engine API's questions as a daemon with no images and no registry does."""

    def __init__(self, path, **facts):
        self.address = f"unix://{path}"
        info = {"ServerVersion": "27.0.0", "Architecture": "x86_64", "NCPU": 2, **facts}
        answers = {"/version": {"ApiVersion": "1.43"}, "/info": info, "/images/json": [], "/containers/json": []}
        self.answers = {end: ("application/json", json.dumps(body).encode()) for end, body in answers.items()}
        self.server = _serve(socketserver.ThreadingUnixStreamServer(str(path), self.handler()))


class Registry(_Answering):
    """A registry on the loopback address, which Docker reaches without TLS. It serves an image of one layer."""

    def __init__(self, layer, architecture):
        packed = gzip.compress(layer, 1)
        rootfs = {"type": "layers", "diff_ids": [_digest(layer)]}
        config = json.dumps({"architecture": architecture, "os": "linux", "config": {}, "rootfs": rootfs}).encode()
        family = "application/vnd.docker"
        kind = f"{family}.distribution.manifest.v2+json"
        manifest = {
            "schemaVersion": 2,
            "mediaType": kind,
            "config": {
                "mediaType": f"{family}.container.image.v1+json",
                "size": len(config),
                "digest": _digest(config),
            },
            "layers": [
                {"mediaType": f"{family}.image.rootfs.diff.tar.gzip", "size": len(packed), "digest": _digest(packed)}
            ],
        }
        text = json.dumps(manifest).encode()
        self.digest = _digest(text)
        self.answers = {"/v2/": ("application/json", b"{}"), "/manifests/slim": (kind, text), self.digest: (kind, text)}
        self.answers |= {_digest(blob): ("application/octet-stream", blob) for blob in (config, packed)}
        self.server = _serve(ThreadingHTTPServer(("127.0.0.1", 0), self.handler()))
        self.image = f"127.0.0.1:{self.server.server_port}/python:slim"


def _serve(server):
    server.daemon_threads = True
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    return server


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"
