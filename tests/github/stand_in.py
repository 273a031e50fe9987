"""A loopback stand-in for the part of GitHub's REST API that the Action uses."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlencode, urlsplit

TOKEN = "stand-in-workflow-token"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
REPOSITORY = "shop/app"


class GitHub(ThreadingHTTPServer):
    """Has one open pull request, number 7, from `fork:bump`."""

    def __init__(self, head: str = "b" * 40, base: str = "a" * 40) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pull = {"number": 7, "head": {"sha": head}, "base": {"sha": base}}
        self.comments: list[dict] = []
        self.requests: list[tuple[str, str]] = []
        self.account = BOT
        self.read_only = False
        self.pages_at = self.url
        self.refusals: list[tuple[int, dict[str, str], str]] = []
        """The status, headers and message of the next answers."""
        self.loses_answer_to_post = False

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_comment(self, body: str, user: dict) -> dict:
        self.comments.append({"id": 1000 + len(self.comments), "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method: str, path: str, query: dict[str, str], body: str | None):
        if self.refusals:
            status, headers, message = self.refusals.pop(0)
            return status, {"message": message}, headers
        if (self.read_only and method != "GET") or (path == "/user" and self.account is BOT):
            return 403, {"message": "Resource not accessible by integration"}, {"x-ratelimit-remaining": "990"}
        if body is not None and len(body) > 65_536:
            return 422, {"message": "Validation Failed"}, {}
        return self._routed(method, path, query, body)

    def _routed(self, method: str, path: str, query: dict[str, str], body: str | None):
        route = method, path.removeprefix(f"/repos/{REPOSITORY}")
        if route == ("GET", "/user"):
            return 200, self.account, {}
        if route == ("GET", "/pulls/7"):
            return 200, self.pull, {}
        if route == ("GET", "/pulls"):
            return self._page([self.pull] if query["head"] == "fork:bump" else [], path, query)
        if route == ("GET", "/issues/7/comments"):
            return self._page(self.comments, path, query)
        if route == ("POST", "/issues/7/comments"):
            comment = self.add_comment(body, self.account)
            lost, self.loses_answer_to_post = self.loses_answer_to_post, False
            return (502, {"message": "Server Error"}, {}) if lost else (201, comment, {})
        if method == "PATCH" and (number := re.fullmatch(r"/issues/comments/(\d+)", route[1])):
            for comment in self.comments:
                if comment["id"] == int(number[1]):
                    comment["body"] = body
                    return 200, comment, {}
        return 404, {"message": "Not Found"}, {}

    def _page(self, entries: list, path: str, query: dict[str, str]):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        following = f'<{self.pages_at}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return 200, entries[(page - 1) * size : page * size], {"Link": following} if entries[page * size :] else {}


class _Handler(BaseHTTPRequestHandler):
    def _serve(self) -> None:
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, url.path))
        query = {key: values[0] for key, values in parse_qs(url.query).items()}
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            status, body, headers = 401, {"message": "Bad credentials"}, {}
        else:
            text = json.loads(sent)["body"] if sent else None
            status, body, headers = self.server.answer(self.command, url.path, query, text)
        data = json.dumps(body).encode()
        self.send_response_only(status)
        for name, value in {"Date": self.date_time_string(), "Content-Length": str(len(data)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = _serve

    def log_message(self, *_) -> None:
        """Tests read `requests` instead."""
