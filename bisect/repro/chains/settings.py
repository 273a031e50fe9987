"""The search over the values of one setting, with the packages held still."""

import threading
from contextlib import suppress
from dataclasses import replace

from repro.axes.axis import Setup
from repro.axes.settings import SettingAxis, setting_values
from repro.chains.anchoring import device_of, standing_setup
from repro.describe.trial import diagnosed
from repro.engine.context import Context
from repro.engine.findings import Ends, OnAxis
from repro.engine.request import Request
from repro.engine.search import search
from repro.engine.trials import Trial
from repro.envs.lock import Lock
from repro.errors import Untestable
from repro.scenario.model import Scenario


def search_setting(request: Request, context: Context) -> OnAxis:
    assert request.setting
    scenario, key = request.scenario, request.setting.strip()
    listed = scenario.bisect.values if key == scenario.bisect.setting else ()
    values = setting_values(scenario, key, request.good, request.bad, listed)
    setups: dict[object, Setup] = {}
    guard = threading.Lock()

    def setup_of(changed: Scenario, kept: Lock | None) -> Setup:
        """One lock serves every value, unless the setting changes the Python or what is required."""
        needs = changed.python, changed.requirements, changed.image, device_of(changed, context.trials), kept
        with guard:
            setups[needs] = setups.get(needs) or standing_setup(changed, context.trials, kept)
        return replace(setups[needs], scenario=changed)

    axis = SettingAxis(scenario, key, values.labels, setup_of)
    with suppress(Untestable):  # The search reports it as that end's verdict.
        axis.kept = axis.setup(values.bad).lock
    ends = Ends(values.good, values.bad, len(values.labels) if values.bad == 0 else 0)
    oracle = replace(context.oracle, numbers_count=False)  # The setting itself changes the numbers in a message.
    return search(axis, ends, replace(context, oracle=oracle, shortage=_shortage))


def _shortage(trial: Trial) -> str | None:
    diagnosis = diagnosed(trial)
    return diagnosis.setting if diagnosis else None
