"""A real package index on the loopback address, serving small packages that the tests write."""

import base64
import hashlib
import io
import json
import re
import tarfile
import threading
import zipfile
from dataclasses import dataclass
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from packaging.utils import canonicalize_name


@dataclass
class Upload:
    filename: str
    data: bytes
    date: str
    yanked: bool
    requires_python: str | None

    @property
    def sha256(self):
        return hashlib.sha256(self.data).hexdigest()


def wheel_files(name, version, files, requires=(), tag="py3-none-any", metadata="", scripts=None, hashed=False):
    info = f"{name.replace('-', '_')}-{version}.dist-info"
    header = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
    content = {
        **files,
        f"{info}/METADATA": header + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    if scripts:
        content[f"{info}/entry_points.txt"] = "[console_scripts]\n" + "".join(
            f"{k} = {v}\n" for k, v in scripts.items()
        )
    lines = (f"{path},{_digest(data) if hashed else ','}\n" for path, data in content.items())
    return content | {f"{info}/RECORD": "".join(lines) + f"{info}/RECORD,,\n"}


def _digest(data):
    data = data.encode() if isinstance(data, str) else data
    return f"sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip('=')},{len(data)}"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return buffer.getvalue()


_BACKEND = """
import os, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(os.path.join(folder, {name!r}), "w") as archive:
        for path, text in {files!r}.items():
            archive.writestr(path, text)
    return {name!r}
"""


def sdist_bytes(stem, files):
    """An sdist with a build backend of its own, so that building it needs no other package."""
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    backend = _BACKEND.format(name=f"{stem}-py3-none-any.whl", files=files)
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in {"pyproject.toml": project, "backend.py": backend}.items():
            entry = tarfile.TarInfo(f"{stem}/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


class Index:
    """`html=True` makes it an index without upload times, and `html="dated"` one of HTML pages that have them.

    `meddle(handler)` may answer a request itself, and say so.
    """

    def __init__(self, html=False, tls=None):
        self.html = html
        self.uploads = {}
        self.requests = []
        self.meddle = lambda handler: False
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                index.requests.append(self.path)
                if not index.meddle(self):
                    self.answer(*index.content(unquote(self.path)))

            do_HEAD = do_GET

            def answer(self, status, kind, body):
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.handle_error = lambda *_: None
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.root = f"http{'s' * bool(tls)}://127.0.0.1:{self.server.server_port}"
        self.url = f"{self.root}/simple"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, name, version, code="", *, date=None, files=None, yanked=False, sdist=False, python=None, **wheel):
        """Publishes a release whose package holds `code` and `VERSION`. By default each is dated a day after the last.

        `wheel` takes `requires`, `tag`, `scripts` and more `metadata` lines.
        """
        module = name.replace("-", "_")
        own = {f"{module}/__init__.py": f"VERSION = {version!r}\n{code}\n", **(files or {})}
        content, stem = wheel_files(name, version, own, **wheel), f"{module}-{version}"
        uploads = self.uploads.setdefault(canonicalize_name(name), [])
        date = date or f"2022-{1 + len(uploads) // 28:02}-{1 + len(uploads) % 28:02}"
        filename = f"{stem}.tar.gz" if sdist else f"{stem}-{wheel.get('tag', 'py3-none-any')}.whl"
        uploads.append(Upload(filename, sdist_bytes(stem, content) if sdist else zipped(content), date, yanked, python))

    def series(self, name, codes, **release):
        """Publishes 1.0, 1.1 and so on, one for each code."""
        for minor, code in enumerate(codes):
            self.add(name, f"1.{minor}", code, **release)

    def content(self, path):
        if file := re.search(r"/files/([^/]+)$", path):
            found = [each for uploads in self.uploads.values() for each in uploads if each.filename == file[1]]
            return (200, "application/octet-stream", found[0].data) if found else (404, "text/plain", b"")
        uploads = self.uploads.get(name := path.strip("/").rpartition("/")[2])
        if uploads is None:
            return 404, "text/plain", b""
        if self.html:
            return 200, "text/html", "\n".join(_link(upload, self.html == "dated") for upload in uploads).encode()
        page = {"meta": {"api-version": "1.1"}, "name": name, "files": list(map(_entry, uploads))}
        return 200, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()


def _link(upload, is_dated):
    flags = " data-yanked=''" * upload.yanked
    flags += f' data-requires-python="{escape(upload.requires_python)}"' if upload.requires_python else ""
    flags += f' data-upload-time="{upload.date}T12:00:00Z"' * is_dated
    return f'<a href="/files/{quote(upload.filename)}#sha256={upload.sha256}"{flags}>{upload.filename}</a>'


def _entry(upload):
    return {
        "filename": upload.filename,
        "url": f"/files/{quote(upload.filename)}",
        "hashes": {"sha256": upload.sha256},
        "size": len(upload.data),
        "upload-time": f"{upload.date}T12:00:00Z",
        "yanked": upload.yanked,
        "requires-python": upload.requires_python,
    }
