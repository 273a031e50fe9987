"""`--package python`: the minor version, as `--setting python` finds it, and then the patch."""

from collections.abc import Callable
from dataclasses import replace

from packaging.version import Version

from repro.axes.axis import Setup
from repro.axes.patches import PYTHON, PatchAxis
from repro.axes.settings import SettingAxis, setting_values
from repro.chains.anchoring import standing_setup
from repro.chains.settings import search_setting
from repro.engine.context import Context
from repro.engine.findings import Boundary, Ends, Finding, NotSearched, OnAxis
from repro.engine.request import Request
from repro.engine.search import search
from repro.engine.trials import Trials
from repro.envs.lock import Lock
from repro.envs.python_releases import newest_patches
from repro.errors import BadInput, MachineTrouble, Untestable
from repro.journal.result import Find
from repro.scenario.model import Scenario
from repro.scenario.values import parse_python


def search_pythons(request: Request, context: Context) -> Finding:
    """Over the minor versions, or over the patches if both ends have the same minor one."""
    scenario, trials = request.scenario, context.trials
    if scenario.image:
        raise BadInput(
            f"The image {scenario.image} decides the Python.", "Leave the image out, or bisect a list of images."
        )
    bad = python_at(request.bad or scenario.python or "latest", request.where("bad"))
    good = python_at(request.good, request.where("good")) if request.good else None
    if not good or Version(good).minor != Version(bad).minor:
        return search_setting(replace(request, setting=PYTHON, good=good, bad=bad), context)
    good, bad = (trials.runner.target(end, scenario).python for end in (good, bad))
    if good == bad:
        raise BadInput(f"The good end and the bad end are both Python {bad}.", "Give two different releases.")
    try:
        failing = standing_setup(scenario.model_copy(update={"python": bad}), trials)
    except Untestable as obstacle:
        return NotSearched(context=context, subject=PYTHON, axis="release", find="regression", cause=obstacle.cause)
    return _between(good, bad, lambda python: _moved(failing, python, trials), context)


def pythons_between(scenario: Scenario, good: str, bad: str, lock: Lock, context: Context) -> list[OnAxis]:
    """Between two full versions, with the lock's packages as they are."""
    trials = context.trials

    def setup_of(changed: Scenario, _: Lock | None = None) -> Setup:
        assert changed.python is not None
        return Setup(changed, replace(lock, target=trials.runner.target(changed.python, changed)))

    if Version(good).minor == Version(bad).minor:
        return [_between(good, bad, lambda python: setup_of(scenario.model_copy(update={"python": python})), context)]
    values = setting_values(scenario, PYTHON, good, bad)
    minors = search(SettingAxis(scenario, PYTHON, values.labels, setup_of), Ends(values.good, values.bad), context)
    patches = search_patches(minors) if isinstance(minors, Boundary) else []
    return [minors, *(each for each in patches if isinstance(each, OnAxis))]


def python_at(typed: str, where: str = "") -> str:
    if typed.strip().lower() == "latest":
        return [*newest_patches()][-1]
    try:
        return parse_python(typed)
    except ValueError as error:
        cause, _, next_step = str(error).partition(". ")
        raise BadInput(f"{where}: {cause}.".removeprefix(": "), f"{next_step}.") from None


def search_patches(minors: Boundary) -> list[Finding]:
    """Goes on from two Pythons of neighbouring minor versions. Each keeps the packages that it was seen with."""
    sides = {trial.setup.lock.target.minor: trial.setup for trial in (minors.good, minors.bad)}
    if isinstance(minors.axis, PatchAxis) or not minors.flip.is_exact:
        return []
    good, bad = (trial.setup.lock.target.python for trial in (minors.good, minors.bad))

    def setup_on(python: str) -> Setup:
        return _moved(sides[python.rpartition(".")[0]], python, minors.context.trials)

    try:
        newest_patches()
    except MachineTrouble as trouble:
        find: Find = "fix" if minors.ends.is_fix else "regression"
        return [NotSearched(context=minors.context, subject=PYTHON, axis="release", find=find, cause=trouble.cause)]
    found = _between(good, bad, setup_on, minors.context)
    return [replace(found, remarks=(*minors.remarks, *found.remarks))]


def _between(good: str, bad: str, setup_on: Callable[[str], Setup], context: Context) -> OnAxis:
    first, last = sorted((good, bad), key=Version)
    is_one_minor = Version(first).minor == Version(last).minor
    axis = PatchAxis(first, last, {} if is_one_minor else newest_patches(), setup_on)
    if not is_one_minor:
        # Most changes come with a minor version's first release, and every other point costs a download.
        opening = axis.labels.index(f"3.{Version(last).minor}.0")
        found = search(axis, Ends(opening - 1, opening) if good == first else Ends(opening, opening - 1), context)
        if isinstance(found, Boundary):
            return found
        context = replace(context, tried=found.context.tried)
    return search(axis, Ends(axis.labels.index(good), axis.labels.index(bad)), context)


def _moved(setup: Setup, python: str, trials: Trials) -> Setup:
    """To another patch of the same minor version, which takes the same files."""
    if python == setup.lock.target.python:
        return setup
    scenario = setup.scenario.model_copy(update={"python": python})
    if (target := trials.runner.target(python, scenario)).python != python:
        raise Untestable(f"this runner has Python {target.python} in its place")
    return replace(setup, scenario=scenario, lock=replace(setup.lock, target=target))
