"""The sentence for each thing that keeps a bump's answer from being whole, and what to do about it."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Literal

Topic = Literal[
    "no new state", "new untestable", "old untestable", "no old state", "differently", "own installer",
    "own environment", "unbuilt", "not started", "no network", "no test ran", "cannot run", "skips a change", "skipped",
    "flaky", "rest untestable", "needs what is held", "not apart", "out of time", "stopped early", "weak",
    "untested files", "untested packages", "unbuilt member", "added tools", "held at old", "not written", "no patch",
    "later steps", "no present state", "no tests", "present red", "no newest", "unexplained", "unsteady", "no safe set",
    "python left out", "stale lock", "conda stays", "written otherwise", "beyond this python", "does not install",
    "unpinned", "newest already",
]  # fmt: skip

_SET_UP = "Give what it needs with --group, --extra, --with, --env, --network or --timeout."
_CURE_THE_OLD = (
    "Make it pass with the old dependencies first. If the source needs a part of the bump, give that part with --with."
)
_DIRECTLY = "Run the tests directly, as in `-- pytest`, and not through tox, nox or hatch."
_MOST_TESTS = 5
_WIDTH = 116

_SENTENCES: dict[Topic, tuple[str, str]] = {
    "no new state": ("The new state cannot be set up: {why}", "Correct the dependency files."),
    "new untestable": ("{name} cannot be tested in the new state: {why}", _SET_UP),
    "old untestable": ("{name} fails ({failure}), and the old state cannot be set up: {why}", _SET_UP),
    "no old state": ("The old state cannot be set up, so nothing was compared with it: {why}", ""),
    "differently": ("{name} fails in both states, but differently. Old: {old}. New: {new}", _CURE_THE_OLD),
    "own installer": ("{tool} installs its own environment, so it would test neither state.", _DIRECTLY),
    "own environment": ("{name} made its own environment in {place}, so it may have tested neither state.", _DIRECTLY),
    "unbuilt": ("{name} fails in both states, and the project is not installed: {why}", _SET_UP),
    "not started": ("{name} does not get going in either state: {why}", _SET_UP),
    "no network": (
        "For want of a network, these run in neither state: {tests}.",
        "Give the trials a network with --network (in the Action, `network: true`), start the service that the tests "
        "call, or list a model's files under `hub:`. To do without these tests, deselect them in the command.",
    ),
    "later steps": (
        "{name} has tests that fail in both states, so `{step}` may have run in neither.",
        "Mend or deselect those tests, or give each step a scenario of its own.",
    ),
    "no test ran": ("{name} ran no test to its end in either state. {why}", _SET_UP),
    "cannot run": (
        "These cannot run in either state: {tests}. {why}",
        "Give what they need with --group, --extra or --with, or deselect them in the command.",
    ),
    "skips a change": (
        "The bump changes {packages}, which neither state installs, so these are skipped: {tests}.",
        "Name its group or extra with --group or --extra, or take every one with --extra all.",
    ),
    "skipped": ("Skipped, and so no evidence: {tests}.", ""),
    "flaky": (
        "The failure is flaky: with {moved} moved, it {verb} {count} of {runs} runs.",
        "Cure the flakiness, or use `repro bisect --flaky` on a suspect.",
    ),
    "rest untestable": ("The rest of the bump could not be tested: {why}", ""),
    "needs what is held": ("No part is safe to merge: {test} needs a change that is held back.", ""),
    "not apart": ("Some changes could not be tested apart.", ""),
    "out of time": (
        "The time budget ran out.",
        "Raise the budget. Where the cache keeps this run's journal, the same command goes on from here.",
    ),
    "stopped early": ("Whatever would run after that failure was not tested.", ""),
    "weak": ("The match is weak: there is no traceback, only an exit status and a last line.", ""),
    "untested files": ("Changed, and not tested: {files}. Choose other files with --directory or --file.", ""),
    "untested packages": (
        "Changed in the files, but absent or the same in both states, and so not tested: {packages}. "
        "--group, --extra and --python choose what is installed.",
        "",
    ),
    "unbuilt member": ("{path} is not installed, so the tests had only its source: {why}", ""),
    "added tools": ("The dependency files lack what the command needs, so the trials also got {packages}.", ""),
    "held at old": (
        "The last good release of {packages} did not pass beside the rest, so the advice keeps the old one.",
        "",
    ),
    "no present state": ("The project cannot be tested as it is: {why}", _SET_UP),
    "no tests": (
        "The project has no tests to run: {name} ran none to its end. Nothing was searched.",
        "Name what to run with --script FILE or -- COMMAND.",
    ),
    "present red": (
        "The project's present state is red, so nothing was searched: {why}",
        "Mend what fails, or deselect it in the command. If the tests lack something, give it with --group, --extra, "
        "--with, --env or --network.",
    ),
    "unpinned": (
        "Nothing pins {packages}, so today's releases ran. `repro bisect --project -- COMMAND` finds one that broke "
        "you.\nTo start from a day when the tests passed, pin the project first: `uv lock --exclude-newer DATE`, or "
        "`uv pip compile FILE --exclude-newer DATE -o requirements.txt`.",
        "",
    ),
    "newest already": (
        "Nothing pins {packages}, so the run started from today's releases. Your own environment may have older ones.",
        "",
    ),
    "no newest": (
        "The newest releases cannot be tested: {why}",
        "Name the packages to upgrade, or limit one with --with.",
    ),
    "unexplained": ("No release was found to explain {failure}: {why}", ""),
    "unsteady": (
        "{failure} comes and goes, so no release is named for it.",
        "Cure the flakiness, or deselect the test in the command.",
    ),
    "no safe set": ("No newer set was seen to pass: {why}", ""),
    "python left out": (
        "The project does not pass on Python {python} with current packages, so no floor was judged there: {why}",
        "",
    ),
    "beyond this python": ("Not tested, since Python {python} cannot install them: {releases}.", ""),
    "does not install": ("Not tested, since they fail to install: {releases}.", ""),
    "conda stays": ("Conda's packages were not upgraded, only pip's.", ""),
    "written otherwise": (
        "The edited files install other releases of some packages, and passed with those too: {packages}.",
        "",
    ),
    "stale lock": ("{file} records the requirements too. Renew it with `{tool} lock`.", ""),
    "not written": ("Nothing was written: {why}.", ""),
    "no patch": ("There is no patch: {why}.", ""),
}


def sentence(topic: Topic, facts: Mapping[str, object]) -> str:
    words = {key: _listed(key, value) if isinstance(value, list) else value for key, value in facts.items()}
    text = _SENTENCES[topic][0].format(**words).strip()
    text = text.removesuffix(".") if text.endswith("..") and not text.endswith("...") else text
    is_long_list = topic.startswith("untested")
    return textwrap.fill(text, _WIDTH, break_long_words=False, break_on_hyphens=False) if is_long_list else text


def next_step(topic: Topic) -> str:
    return _SENTENCES[topic][1]


def _listed(key: str, items: Sequence[str]) -> str:
    """Every file and package is named, and a few of the tests."""
    if key != "tests" or len(items) <= _MOST_TESTS + 1:
        return ", ".join(items)
    return f"{', '.join(items[:_MOST_TESTS])} and {len(items) - _MOST_TESTS} more"
