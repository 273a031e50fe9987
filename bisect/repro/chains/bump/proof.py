"""What stands between two runs and an acquittal: tests that did not run, or ran on neither state."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from packaging.utils import canonicalize_name

from repro.chains.bump.dossier import Doubt
from repro.chains.bump.states.testing import runners_in
from repro.engine.trials import Trial
from repro.runners.outcome import Outcome
from repro.verdict.failure import Failure
from repro.verdict.oracle import Reading
from repro.verdict.tracebacks import Raised, exceptions_in, plain_text
from repro.verdict.trouble import says_no_route

_NOT_STARTED = ("exit status 126", "exit status 127")
_PYTEST_RAN_NOTHING = ("exit status 2", "exit status 3", "exit status 4", "exit status 5")
_MISSING = re.compile(r"""(?:No module named|could not import) ['"]?([\w]+)""")
_NO_FIXTURE = re.compile(r"fixture '[^']+' not found")
_NETWORK = r"(?<!neural )\b(?:network(?:ing)?|internet|connect to|download(?:ed|s)?|online|hub)\b"
_NO_NETWORK = re.compile(
    rf"\boffline|\b(?:no|without|cannot|can't|could not|couldn't|unable to|failed to) .{{0,30}}{_NETWORK}"
    rf"|{_NETWORK}.{{0,30}}(?:unavailable|unreachable|not available|not reachable|is down)",
    re.I,
)


def has_tests(trial: Trial) -> bool:
    """Whether a runner that is read test by test came to its end."""
    return bool(trial.outcome.noted("tests_passed"))


def ran_elsewhere(trial: Trial) -> Doubt | None:
    """Tests may make environments of their own too, so that counts only if none was seen to run in the trial's."""
    made = (note["place"] for note in trial.outcome.noted("own_environment") if not has_tests(trial))
    place = trial.reading.tests_ran_in or next(made, None)
    return Doubt("own environment", {"place": place}, trial) if place else None


def unproven(old: Trial, new: Trial, command: Sequence[str], untested: Collection[str]) -> Doubt | None:
    """For a new state that fails in nothing but what the old one does."""
    reading = new.reading
    if tests := _offline(old) & _offline(new):
        return Doubt("no network", {"tests": sorted(tests)}, new)
    if reading.failures and _never_started(reading, command):
        return Doubt("not started", {"why": reading.failures[0].summary}, new)
    if reading.failures and (step := _step_after_tests(command)):
        return Doubt("later steps", {"step": step}, new)
    if (has_tests(new) or "pytest" in runners_in(command)) and not reading.failures and not _any_passed(reading):
        return Doubt("no test ran", {"why": next((each.reason for each in reading.tests_not_run), "")}, new)
    if lacking := [failure for failure in reading.failures if failure.test and _lacks_something(failure)]:
        return Doubt("cannot run", {"tests": [each.test for each in lacking], "why": lacking[0].message}, new)
    skipped = {each.test: names for each in reading.tests_not_run if (names := _packages(each.reason) & {*untested})}
    return (
        Doubt("skips a change", {"tests": sorted(skipped), "packages": sorted(set().union(*skipped.values()))})
        if skipped
        else None
    )


def wanted_by(old: Reading, new: Reading, untested: Collection[str]) -> frozenset[str]:
    """Packages for want of which tests fail in both states, and changed ones for want of which they skip."""

    def lacking(reading: Reading) -> frozenset[str]:
        failing = _packages(*(text for failure in reading.failures for text in failure.texts))
        return failing | _packages(*(each.reason for each in reading.tests_not_run)).intersection(untested)

    return lacking(old) & lacking(new)


def exceptions_only_in(new: Outcome, old: Outcome) -> list[str]:
    """For a test runner that is not read test by test, and whose one failure may stand for several."""

    def printed(outcome: Outcome) -> dict[str, Raised]:
        logs = (plain_text(text) for rank in outcome.ranks for text in (rank.stdout, rank.stderr))
        return {raised.type: raised for log in logs for raised in exceptions_in(log) if raised.frames}

    before = printed(old)
    return [f"{kind}: {raised.message[:200]}" for kind, raised in printed(new).items() if kind not in before]


def _offline(trial: Trial) -> set[str]:
    """The tests that fail or skip for want of a network. A run that stopped is called by its failure."""

    def is_offline(reason: str) -> bool:
        is_about = trial.outcome.offline and re.search(_NETWORK, reason, re.I)
        return bool(is_about or _NO_NETWORK.search(reason) or says_no_route(reason))

    failing = (each for each in trial.reading.failures if any(map(says_no_route, each.texts)))
    skipping = (each.test for each in trial.reading.tests_not_run if each.why == "skipped" and is_offline(each.reason))
    return {*(failure.test or failure.type for failure in failing), *skipping}


def _step_after_tests(command: Sequence[str]) -> str | None:
    """What a shell runs only if the tests before it pass."""
    steps = [step.strip() for step in " ".join(command).split("&&")]
    return next((after for step, after in pairwise(steps) if "unittest" in step or runners_in([step])), None)


def _any_passed(reading: Reading) -> bool:
    return any("::" in test for test in reading.tests_passed)


def _never_started(reading: Reading, command: Sequence[str]) -> bool:
    """Whether the failures show only that the work could not be done at all."""
    statuses = (*_NOT_STARTED, *(_PYTEST_RAN_NOTHING if "pytest" in runners_in(command) else ()))

    def is_of_setting_up(failure: Failure) -> bool:
        is_of_collecting = failure.is_before_tests or (failure.test is not None and "::" not in failure.test)
        is_outside_python = failure.kind == "exit" and not failure.frames
        return is_of_collecting or is_outside_python or failure.kind in ("hang", "memory") or _lacks_something(failure)

    return not _any_passed(reading) and all(
        each.type in statuses or is_of_setting_up(each) for each in reading.failures
    )


def _lacks_something(failure: Failure) -> bool:
    return any(_MISSING.search(text) or _NO_FIXTURE.search(text) for text in failure.texts)


def _packages(*texts: str) -> frozenset[str]:
    return frozenset(name for text in texts for module in _MISSING.findall(text) for name in _providers(module))


def _providers(module: str) -> Iterator[str]:
    """The names that a module's package usually has."""
    name = canonicalize_name(module)
    yield from (name, f"py{name}", f"python-{name}", f"{name}-python", f"{name}-py")
    yield from {"pil": ["pillow"], "sklearn": ["scikit-learn"], "bs4": ["beautifulsoup4"], "attr": ["attrs"]}.get(
        name, ()
    )
