"""A model hub on the loopback address, which the hub's real client talks to."""

import hashlib
import json
import re
import struct
from urllib.parse import unquote

from tests.loopback_index import Index


def checkpoint(*names, megabytes=0):
    """A safetensors file with these names in its header."""
    header = json.dumps({name: {"dtype": "F32", "shape": [0], "data_offsets": [0, 0]} for name in names}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(megabytes << 20)


class Hub:
    """It ignores ranges, as some mirrors do."""

    def __init__(self):
        self.models, self.gated, self.private = {}, set(), set()
        self.is_down = False
        self.sent = {}
        """How many bytes of each file went out."""
        self._server = Index()
        self._server.meddle = self._answer
        self.stop = self._server.stop

    def add(self, name, **files):
        """In a file's keyword, the last _ stands for the dot."""
        self.models[name] = {
            ".".join(key.rsplit("_", 1)): data if isinstance(data, bytes) else _text(data).encode()
            for key, data in files.items()
        }

    def variables(self, home):
        return {"HF_ENDPOINT": self._server.root, "HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub")}

    def _answer(self, request):
        path = unquote(request.path).partition("?")[0]
        asked = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/revision/\w+|/resolve/\w+/(.+))?", path)
        status, headers, body = self._content(*asked.groups(), request) if asked else (404, {}, b"")
        request.send_response(status)
        for key, value in {**headers, "Content-Length": str(len(body))}.items():
            request.send_header(key, value)
        request.end_headers()
        for start in range(0, len(body) * (request.command == "GET"), 1 << 16):
            request.wfile.write(body[start : start + (1 << 16)])
            self.sent[path.rpartition("/")[2]] = min(start + (1 << 16), len(body))
        return True

    def _content(self, name, file, request):
        files, has_token = self.models.get(name), "Authorization" in request.headers
        if self.is_down:
            return 403, {}, b""
        if files is None or (name in self.private and not has_token):
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        revision = hashlib.sha1(repr({key: data[:999] for key, data in files.items()}).encode()).hexdigest()
        if file is None:
            config = json.loads(files.get("config.json", "{}"))
            told = {key: config[key] for key in ("model_type", "architectures") if key in config}
            siblings = [{"rfilename": each, "size": len(data)} for each, data in files.items()]
            return 200, {}, json.dumps({"id": name, "sha": revision, "siblings": siblings, "config": told}).encode()
        if name in self.gated and not has_token:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        return 200, {"X-Repo-Commit": revision, "ETag": hashlib.sha1(files[file][:999]).hexdigest()}, files[file]


def _text(data):
    return data if isinstance(data, str) else json.dumps(data)
