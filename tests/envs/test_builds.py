"""Which of uv's commands leave the host, for a target that has an image."""

from types import SimpleNamespace

import pytest

from repro.envs import builds
from repro.envs.lock import Target
from repro.envs.uv import Finished

WHEELS = ["pip", "install", "--target", "/cache/draft", "--only-binary", ":all:"]


@pytest.mark.parametrize(
    ("args", "stdin", "is_contained"),
    [
        (WHEELS, "widget==1.0 \\\n    --hash=sha256:00\n", False),
        (WHEELS, "widget @ https://example.org/widget-1.0-py3-none-any.whl#sha256=00 ; os_name == 'posix'", False),
        ([*WHEELS, "/my wheels/widget-1.0+g12-py3-none-any.whl"], "", False),
        (["pip", "install"], "widget==1.0", True),
        ([*WHEELS, "--no-binary=widget"], "widget==1.0", True),
        (WHEELS, "gadget\nwidget @ git+https://example.org/widget@v1", True),
        (WHEELS, "https://example.org/widget-1.0.tar.gz", True),
        (WHEELS, "widget @ file:///widget", True),
        (WHEELS, "-e /widget", True),
        ([*WHEELS, "/widget"], "", True),
        (["build", "--wheel", "/widget"], "", True),
    ],
)
def test_only_a_command_that_can_build_nothing_runs_on_the_host(in_process, monkeypatch, args, stdin, is_contained):
    builder = SimpleNamespace(uv=lambda *_: Finished(0, "container", ""))
    monkeypatch.setattr(builds, "_suppliers", [lambda: builder])
    monkeypatch.setattr(builds, "host_options", lambda *_: [])
    monkeypatch.setattr("repro.envs.uv._run", lambda *_: Finished(0, "host", ""))
    targets = (Target("3.11.0", "x86_64-manylinux_2_36", image) for image in ("repro-base", None))
    places = [builds.run_build(target, args, stdin=stdin) for target in targets]
    assert places == ["container" if is_contained else "host", "host"]
