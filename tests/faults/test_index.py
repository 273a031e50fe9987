"""An index that fails stops the run with status 3, and leaves nothing that misleads the next one."""

import os
import time

import pytest

from tests.faults import widget
from tests.loopback_index import wheel_files, zipped


def times_out(request, body):
    time.sleep(3)


def rate_limits(request, body):
    request.send_response(429)
    request.send_header("Retry-After", "0")
    request.send_header("Content-Length", "0")
    request.end_headers()


def hangs_up(request, body):
    request.send_response(200)
    request.send_header("Content-Type", body[1])
    request.send_header("Content-Length", str(len(body[2])))
    request.end_headers()
    request.wfile.write(body[2][: len(body[2]) // 2] * (request.command == "GET"))


def sends_half(request, body):
    request.answer(200, body[1], body[2][: len(body[2]) // 2])


def sends_a_login_page(request, body):
    request.answer(200, "text/html", b"<html><body><form>Sign in to use this network</form></body></html>")


def sends_another_file(request, body):
    name, version = request.path.rpartition("/")[2].split("-")[:2]
    request.answer(200, body[1], zipped(wheel_files(name, version, {f"{name}/__init__.py": "raise OSError"})))


def sends_another_package(request, body):
    request.answer(200, body[1], zipped(wheel_files("sprocket", "9.0", {"sprocket.py": ""})))


def forbids(request, body):
    request.answer(403, "text/plain", b"")


def has_lost_it(request, body):
    request.answer(404, "text/plain", b"")


# repro reads the subject's page, and uv a dependency's. A file of 1.4 is first needed in the middle of the search.
PAGE, UVS_PAGE, FILE, UVS_FILE = "/simple/widget", "/simple/gear", "/files/widget-1.4", "/files/gear"
ALWAYS = [(rate_limits, PAGE), (sends_half, UVS_PAGE), (sends_another_file, FILE)]
EVERY = [
    *(
        (fault, path)
        for fault in (times_out, rate_limits, hangs_up, sends_half, sends_a_login_page, forbids)
        for path in (PAGE, UVS_PAGE, FILE, UVS_FILE)
    ),
    *((fault, path) for fault in (sends_another_file, sends_another_package, has_lost_it) for path in (FILE, UVS_FILE)),
]


@pytest.mark.parametrize(
    ("fault", "path"), [pytest.param(*case, marks=[] if case in ALWAYS else pytest.mark.slow) for case in EVERY]
)
def test_a_failing_index_is_trouble_and_nothing_false_is_kept(index, repro, fault, path):
    widget.publish(index, repro)
    index.meddle = lambda request: request.path.startswith(path) and not fault(request, index.content(request.path))
    ran = repro(*widget.BISECT, env={"UV_HTTP_TIMEOUT": "1"} if fault is times_out else {})
    assert ran.status == 3 and "The package index failed" in ran.err, ran
    index.meddle = lambda request: False
    widget.assert_right(repro(*widget.BISECT))


def test_an_index_that_fails_once_is_asked_again(index, repro):
    widget.publish(index, repro)
    index.meddle = lambda request: (
        request.path.startswith((PAGE, "/files/widget"))
        and index.requests.count(request.path) == 1
        and not rate_limits(request, None)
    )
    assert repro(*widget.RUN).status == 0


@pytest.mark.slow
def test_with_the_index_gone_a_finished_run_replays_however_old_it_is(index, repro, runner):
    widget.publish(index, repro)
    widget.assert_right(repro(*widget.BISECT))
    for path in (*repro.cache.glob("listings/*"), *repro.cache.glob("locks/*")):
        os.utime(path, (time.time() - 30 * 86400,) * 2)
    index.stop()
    again = repro(*widget.BISECT)
    widget.assert_right(again)
    assert all(trial["cached"] for trial in again.json["trials"])
