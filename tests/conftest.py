import os
import re
import signal
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

from tests.command_line import CommandLine
from tests.loopback_index import Index

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# Tests on the real index share one cache, so that torch is laid out and compiled once.
REAL_CACHE = os.environ.get("REPRO_TEST_CACHE") or str(platformdirs.user_cache_path("repro-tests"))
_MISSING_TOOL = re.compile(r"docker|daemon|chromium|browser|compiler|debootstrap", re.I)


def pytest_configure():
    """A shell that starts the tests in the background has them, and all that they start, ignore Ctrl-C."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failing_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failing_in_ci((yield))


def _failing_in_ci(report):
    """CI has to have a daemon, a browser and a compiler. A skip would let it pass with their tests not run."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI", "").lower() in ("true", "1"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if _MISSING_TOOL.search(reason) and "GPU" not in reason:
            report.outcome, report.longrepr = "failed", f"In CI this test may not be skipped: {reason}"
    return report


@pytest.fixture(autouse=True)
def shared_with_trials(tmp_path, monkeypatch):
    """What a trial writes in the test's own folder is real, so that it can report and count there."""
    monkeypatch.setenv("REPRO_SHARE", str(tmp_path))


@pytest.fixture
def index():
    server = Index()
    yield server
    server.stop()


@pytest.fixture
def index_variables(index, tmp_path):
    """Points `repro` and uv at the loopback index alone, with empty caches."""
    return {
        "REPRO_CACHE_DIR": str(tmp_path / "cache"),
        "REPRO_INDEX_ONLY": "1",
        "REPRO_RUNNER": "local",
        "UV_CACHE_DIR": str(tmp_path / "uv"),
        "UV_DEFAULT_INDEX": index.url,
        "UV_NO_CONFIG": "1",
        "UV_HTTP_RETRIES": "0",
        "PIP_CONFIG_FILE": os.devnull,
        **dict.fromkeys(
            ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"), ""
        ),
    }


@pytest.fixture
def in_process(index_variables, monkeypatch):
    """The same settings for code that a test calls directly."""
    for name, value in index_variables.items():
        monkeypatch.setenv(name, value)
    return Path(index_variables["REPRO_CACHE_DIR"])


@pytest.fixture
def repro(index_variables, tmp_path):
    """The command, in an empty project, with the loopback `index`."""
    return CommandLine(tmp_path / "project", index_variables)


@pytest.fixture
def real_repro(tmp_path):
    """The command, in an empty project, with this machine's real index."""
    variables = {"REPRO_CACHE_DIR": REAL_CACHE, "REPRO_INDEX_ONLY": "1", "REPRO_RUNNER": "local"}
    return CommandLine(tmp_path / "project", variables)
