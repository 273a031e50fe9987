"""Notes the results of tests, in the same way for pytest and unittest."""

import json
import os
import re
import sys
from typing import Any, Dict, List, Mapping, Optional, Set

from ..notes import FOLDER_VARIABLE, note
from .frames import text_of

# Set while a test of unittest runs, as PYTEST_CURRENT_TEST is by pytest.
IN_TEST = "REPRO_IN_TEST"
# A suite in which everything fails must not fill the room for notes.
_MOST_IN_FULL = 200
_OF_ONE_RUN = re.compile(r" at 0x[0-9a-f]+|[^\s'\"]*repro-[0-9a-f]{10}/|\btmp[a-z0-9_]{8}\b")


def is_nested() -> bool:
    """Tests that one of the tests starts are that test's own business."""
    return "PYTEST_CURRENT_TEST" in os.environ or IN_TEST in os.environ


def hunted() -> Optional[Set[str]]:
    """The only tests that need to run, if there is such a list. A subtest needs its whole test."""
    path = os.path.join(os.environ.get(FOLDER_VARIABLE, ""), "hunted.json")
    if not os.path.exists(path):
        return None
    with open(path, encoding="utf-8") as file:
        tests = json.load(file)
    return {*tests, *(test[: found.start()] for test in tests for found in re.finditer(r" \(", test))}


def subtest(test: str, message: object, parameters: Mapping[str, object]) -> str:
    """A subtest's id. The parameters are given as text."""
    parts = [] if message is None else [text_of(message)]
    parts += ["{}={}".format(name, text_of(value)) for name, value in sorted(parameters.items())]
    return "{} ({})".format(test, " ".join(_OF_ONE_RUN.sub("", ", ".join(parts)).split())[:200] or "subtest")


class Results:
    def __init__(self) -> None:
        self.passed: List[str] = []
        self.not_run: List[List[str]] = []
        self.failed: List[str] = []
        self.subtests: Dict[str, int] = {}

    def numbered(self, subtest: str) -> str:
        """Subtests that have one label, or none, are told apart by their order."""
        count = self.subtests[subtest] = self.subtests.get(subtest, 0) + 1
        return subtest if count == 1 else "{} #{})".format(subtest[:-1], count)

    def fail(self, test: str, raised: Optional[Dict[str, Any]], crash: str = "", text: str = "") -> None:
        """`crash` and `text` are the runner's own words, for a failure with no exception."""
        self.failed.append(test)
        if raised is None:
            note("test_failed", test=test, crash=crash[:1000], text=text[-3000:])
        else:
            note("test_failed", test=test, raised=_shortened(raised, len(self.failed) <= _MOST_IN_FULL))

    def leave_out(self, test: str, why: str, reason: object = "") -> None:
        self.not_run.append([test, why, text_of(reason)[:200]])

    def finish(self) -> None:
        note("tests_passed", tests=self.passed, not_run=self.not_run, elsewhere=_other_environment())
        self.passed, self.not_run = [], []


def _other_environment() -> Optional[str]:
    """The environment that runs these tests, unless it has the trial's packages."""
    own, users = os.environ.get("REPRO_SITE_PACKAGES"), os.environ.get("REPRO_USERS_PYTHON")
    if users:  # The trial runs in an environment of the user's, as it is.
        folders = {os.path.realpath(os.path.dirname(python)) for python in (users, sys.executable)}
        return sys.prefix if len(folders) > 1 and sys.prefix != sys.base_prefix else None
    return sys.prefix if own and os.path.realpath(own) not in map(os.path.realpath, sys.path) else None


def _shortened(raised: Dict[str, Any], is_in_full: bool) -> Dict[str, Any]:
    """Without the test runner's frames. Once many have failed, with only what tells failures apart."""
    frames = raised["frames"]
    frames = frames[next((depth for depth, frame in enumerate(frames) if frame[4]), 0) :]
    if not is_in_full:
        frames = [frame for frame in frames[:-3] if frame[4]] + frames[-3:]
    earlier = {link: _shortened(raised[link], is_in_full) for link in ("cause", "during") if link in raised}
    is_whole = is_in_full or "most recent call last" in raised["message"]
    return dict(raised, frames=frames, message=raised["message"][: None if is_whole else 500], **earlier)
