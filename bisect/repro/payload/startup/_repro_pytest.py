"""A pytest plugin that notes each test's result, and runs only the hunted tests when there is a list of them."""

import json
import os
from typing import Any, List

_note = __import__("_repro_payload.notes").notes.note
# A pytest that one of the tests starts is that test's own business.
_nested = "PYTEST_CURRENT_TEST" in os.environ
_passed: List[str] = []


def pytest_configure(config: Any) -> None:
    if not _nested:
        config.option.maxfail = 0  # A test that was red already must not hide the others.
        config.option.continue_on_collection_errors = True


def pytest_collection_modifyitems(config: Any, items: List[Any]) -> None:
    path = os.path.join(os.environ.get("REPRO_NOTES", ""), "hunted.json")
    if not _nested and os.path.exists(path):
        with open(path, encoding="utf-8") as file:
            hunted = set(json.load(file))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in hunted])
        items[:] = [item for item in items if item.nodeid in hunted]


def pytest_collectreport(report: Any) -> None:
    if report.failed:
        _failed(report)
    elif report.passed and report.nodeid.endswith(".py"):
        _passed.append(report.nodeid)


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _failed(report)
    elif report.passed and report.when == "call":
        _passed.append(report.nodeid)


def pytest_sessionfinish() -> None:
    if not _nested:
        _note("tests_passed", tests=_passed)


def _failed(report: Any) -> None:
    if not _nested:
        crash = getattr(report.longrepr, "reprcrash", None)
        _note(
            "test_failed",
            test=report.nodeid,
            crash=getattr(crash, "message", "")[:1000],
            text=str(report.longrepr)[-3000:],
        )
