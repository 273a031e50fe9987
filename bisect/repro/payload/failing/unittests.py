"""Reads a run of unittest test by test, under ids like pytest's, and runs only the hunted tests if there are some."""

import os
import sys
import unittest
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, List, Optional, Set

from . import frames, results

_SPIED_ON = (
    "startTest stopTest addSuccess addError addFailure addSubTest addSkip addExpectedFailure addUnexpectedSuccess"
)
_running: List[object] = []


@contextmanager
def watching(suite: Any, result: Any) -> Iterator[None]:
    """Around each call of a suite's `run`. The outermost does the work."""
    if _running or results.is_nested() or not hasattr(result, "__dict__"):
        yield
        return
    spy = _Spy(_selected(suite, results.hunted()))
    names = [name for name in _SPIED_ON.split() if hasattr(result, name) and name not in vars(result)]
    for name in names:
        setattr(result, name, _after(getattr(spy, name), getattr(result, name)))
    result.failfast = False  # A test that was red already must not hide the others.
    _running.append(suite)
    try:
        yield
    finally:
        _running.pop()
        for name in names:
            delattr(result, name)
        spy.results.finish()


def _after(observe: Callable[..., None], method: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **named: Any) -> Any:
        with suppress(Exception):  # A test that is not read leaves the exit status to go by.
            observe(*arguments, **named)
        return method(*arguments, **named)

    return call


def _selected(suite: Any, hunted: Optional[Set[str]]) -> List[Any]:
    """Takes what is not hunted out of the suite, and lists the tests that are left."""
    if not isinstance(suite, unittest.TestSuite):
        return [suite]
    if hunted is not None:
        suite._tests[:] = [test for test in suite._tests if not _is_plain_test(test) or _id_of(test) in hunted]
    return [test for member in suite._tests for test in _selected(member, hunted)]


def _is_plain_test(test: Any) -> bool:
    """The loader makes up a test for each module that it could not import, or that skipped itself."""
    return isinstance(test, unittest.TestCase) and type(test).__module__ != "unittest.loader"


def _id_of(test: Any) -> str:
    if hasattr(test, "test_case"):
        message = None if type(test._message) is object else test._message
        parameters = {name: repr(value) for name, value in test.params.items()}
        return results.subtest(_id_of(test.test_case), message, parameters)
    if not _is_plain_test(test):
        return _file_of(test._testMethodName)
    module, name = type(test).__module__, str(test.id())
    if not name.startswith(module + "."):  # A doctest, or a plain function.
        return "{}::{}".format(module, name)
    return "{}::{}".format(_file_of(module), name[len(module) + 1 :].replace(".", "::"))


def _file_of(module: str) -> str:
    """A module that failed to import is not loaded, and the loader may know only the last part of its name."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        folders = [*sys.path, *(path for name in sys.argv[1:] for path in _package_path(name, module))]
        stems = [os.path.join(os.path.abspath(folder), *module.split(".")) for folder in folders]
        files = (stem + end for stem in stems for end in (".py", os.sep + "__init__.py"))
        file = next(filter(os.path.isfile, files), None)
    return frames.named(file)[0] if file else module


def _package_path(argument: str, module: str) -> List[str]:
    package, found, _ = argument.replace(os.sep, ".").partition("." + module)
    return list(getattr(sys.modules.get(package), "__path__", [])) if found else []


class _Spy:
    """Its methods are those of unittest's TestResult."""

    def __init__(self, tests: List[Any]) -> None:
        self.results = results.Results()
        cases = [test for test in tests if _is_plain_test(test)]
        # Only names are kept: a suite lets go of each test once it has run, to free what the test holds.
        self.waiting = {_id_of(test): "{}.{}".format(type(test).__module__, type(test).__qualname__) for test in cases}
        self.results.passed += sorted({test.partition("::")[0] for test in self.waiting})
        self.last = ""

    def startTest(self, test: Any) -> None:
        self.last = os.environ[results.IN_TEST] = _id_of(test)
        self.waiting.pop(self.last, None)

    def stopTest(self, test: Any) -> None:
        os.environ.pop(results.IN_TEST, None)

    def addSuccess(self, test: Any) -> None:
        self.results.passed.append(_id_of(test))

    def addError(self, test: Any, err: Any) -> None:
        raised = frames.raised(err[1].with_traceback(err[2]))
        for name in self._concerned(test):
            self.results.fail(name, raised)
            if "::" not in name:
                self.results.leave_out(name, "not collected", raised["message"].splitlines()[-1])

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        name = self.results.numbered(_id_of(subtest))
        if err is None:
            self.results.passed.append(name)
        else:
            self.results.fail(name, frames.raised(err[1].with_traceback(err[2])))

    def addSkip(self, test: Any, reason: str) -> None:
        for name in self._concerned(test):
            self.results.leave_out(name, "skipped", reason)

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.results.leave_out(_id_of(test), "xfailed")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.results.fail(_id_of(test), None, "it passed, and was expected to fail")

    def _concerned(self, test: Any) -> List[str]:
        """As in pytest, what sets up a class or a module fails its tests, and what tears one down fails the last."""
        if isinstance(test, unittest.TestCase):
            return [_id_of(test)]
        step, _, owner = test.description.rstrip(")").partition(" (")
        if step.startswith("tearDown"):
            return [self.last]
        return [name for name, case in self.waiting.items() if owner in (case, case.rpartition(".")[0])]
