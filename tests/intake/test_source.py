import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from repro.errors import BadInput, MachineTrouble
from repro.intake.source import read_report

ANSWERS = {
    "/repos/org/lib/issues/7": (200, {"title": "A crash", "body": "torch 2.1.0\r\nfails", "comments": 1}),
    "/repos/org/lib/issues/7/comments?per_page=100": (200, [{"body": "It works in 2.0.1."}]),
    "/repos/org/lib/issues/8": (200, {"title": "No body", "body": None, "comments": 0}),
    "/repos/org/lib/issues/9": (403, {"message": "API rate limit exceeded"}),
    "/repos/org/lib/issues/10": (200, ["something else"]),
}


@pytest.fixture
def github(monkeypatch):
    """A stand-in for GitHub's API. It gives the Authorization header of each request."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            status, body = ANSWERS.get(self.path, (404, {"message": "Not Found"}))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GITHUB_API_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("REPRO_INDEX_ONLY", "GH_TOKEN", "GITHUB_TOKEN", "GITHUB_SERVER_URL"):
            monkeypatch.delenv(name, raising=False)
        yield seen
        server.shutdown()


def test_an_issue_is_read_with_its_title_and_comments(github, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "made-up")
    text = read_report("https://github.com/org/lib/issues/7#issuecomment-1")
    assert text == "A crash\n\ntorch 2.1.0\nfails\n\nIt works in 2.0.1."
    assert github == ["Bearer made-up"] * 2
    assert read_report("github.com/org/lib/issues/8/").strip() == "No body"


@pytest.mark.parametrize(
    ("number", "error", "words"),
    [(404, BadInput, "no such issue"), (9, MachineTrouble, "rate limit"), (10, MachineTrouble, "GITHUB_API_URL")],
)
def test_a_refusal_names_its_cause(github, number, error, words):
    with pytest.raises(error, match=words):
        read_report(f"https://github.com/org/lib/issues/{number}")


def test_nothing_is_contacted_for_another_address_or_behind_a_firewall(github, monkeypatch):
    with pytest.raises(BadInput, match="not the address of an issue"):
        read_report("https://github.com/org/lib")
    monkeypatch.setenv("REPRO_INDEX_ONLY", "1")
    with pytest.raises(BadInput, match="REPRO_INDEX_ONLY"):
        read_report("https://github.com/org/lib/issues/7")
    assert github == []


def test_a_report_over_5_mb_is_refused(tmp_path):
    (tmp_path / "big.txt").write_bytes(b"torch==2.1.0\n" * 500_000)
    with pytest.raises(BadInput, match="larger than 5 MB"):
        read_report(str(tmp_path / "big.txt"))
