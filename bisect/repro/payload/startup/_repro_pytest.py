"""A pytest plugin that notes each test's result, and runs only the hunted tests when there is a list of them."""

from importlib import import_module
from typing import Any, Dict, Generator, List, Optional

import pytest

_endings, _frames, _tests = (
    import_module("_repro_payload.failing." + name) for name in ("endings", "frames", "results")
)
_nested = _tests.is_nested()
_results = _tests.Results()
_BEFORE_THE_TESTS = "before the tests"
_OWN_WRAPPERS = ("CollectError", "ConftestImportFailure")
# The only kind of wrapper that every release of pytest knows.
_wrapper = pytest.hookimpl(hookwrapper=True)


@_wrapper
def pytest_load_initial_conftests() -> Generator[None, Any, None]:
    failed = (yield).excinfo
    if failed and not _nested:
        _endings.ended_by(_unwrapped(failed[1]), _BEFORE_THE_TESTS)


def pytest_internalerror(excinfo: Any) -> None:
    if not _nested:
        _endings.ended_by(excinfo.value, "" if _results.failed or _has_run_tests() else _BEFORE_THE_TESTS)


def pytest_configure(config: Any) -> None:
    if not _nested:
        config.option.maxfail = 0  # A test that was red already must not hide the others.
        config.option.continue_on_collection_errors = True
        # With xdist, a worker's reports reach the controller too.
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(_Reports())


def pytest_collection_modifyitems(config: Any, items: List[Any]) -> None:
    hunted = None if _nested else _tests.hunted()
    if hunted is not None:
        config.hook.pytest_deselected(items=_Unhunted(item for item in items if item.nodeid not in hunted))
        items[:] = [item for item in items if item.nodeid in hunted]


def pytest_deselected(items: List[Any]) -> None:
    for item in () if isinstance(items, _Unhunted) else items:
        _results.leave_out(item.nodeid, "deselected")


@_wrapper
def pytest_make_collect_report() -> Generator[None, Any, None]:
    outcome = yield
    if not outcome.excinfo:
        _attach(outcome.get_result(), getattr(outcome.get_result(), "call", None))


@_wrapper
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    outcome = yield
    if not outcome.excinfo:
        _attach(outcome.get_result(), call)


def pytest_sessionfinish() -> None:
    if not _nested:
        _results.finish()


class _Unhunted(List[Any]):
    """The tests that this plugin leaves out, which the user did not."""


class _Reports:
    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            _failed(report.nodeid, report)
            _results.leave_out(report.nodeid, "not collected", (_raised(report) or {}).get("message", ""))
        elif report.skipped:
            _results.leave_out(report.nodeid, "skipped", _reason(report))
        elif report.nodeid.endswith(".py"):
            _results.passed.append(report.nodeid)

    def pytest_runtest_logreport(self, report: Any) -> None:
        context: Any = getattr(report, "context", None)
        test = report.nodeid
        if hasattr(context, "kwargs"):
            test = _results.numbered(_tests.subtest(test, context.msg, context.kwargs))
        if report.failed:
            # A test is called failed when one of its subtests has.
            if _raised(report) or not any(failed.startswith(test + " (") for failed in _results.failed):
                _failed(test, report)
        elif report.skipped and hasattr(report, "wasxfail"):
            _results.leave_out(test, "xfailed", report.wasxfail)
        elif report.skipped:
            _results.leave_out(test, "skipped", _reason(report))
        elif report.passed and report.when == "call":
            _results.passed.append(test)


def _attach(report: Any, call: Any) -> None:
    """The report carries the exception, since it may be read in another process."""
    if report.failed and not _nested and getattr(call, "excinfo", None):
        report.repro_raised = _frames.raised(_unwrapped(call.excinfo.value))


def _unwrapped(error: BaseException) -> BaseException:
    while type(error).__name__ in _OWN_WRAPPERS and error.__context__ is not None:
        error = error.__context__
    return error


def _raised(report: Any) -> Optional[Dict[str, Any]]:
    return getattr(report, "repro_raised", None)


def _failed(test: str, report: Any) -> None:
    crash = getattr(report.longrepr, "reprcrash", None)
    words = report.longrepr if isinstance(report.longrepr, str) else ""
    _results.fail(test, _raised(report), getattr(crash, "message", words), str(report.longrepr))


def _reason(report: Any) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, (tuple, list)) else report.longrepr
    return str(reason).replace("Skipped: ", "", 1)


def _has_run_tests() -> bool:
    return any("::" in test for test in _results.passed)
