"""The cells of a matrix: every combination of the values that vary, less the exclusions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from packaging.utils import canonicalize_name

from repro.axes.points import is_release, release_at
from repro.envs import index
from repro.errors import BadInput, nearest_choice
from repro.scenario.model import Scenario
from repro.scenario.overrides import is_setting, setting_names, with_settings
from repro.scenario.reader import Impossible

MOST_CELLS = 20_000
SCENARIO, ROW = "scenario", "row"
Varied = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Planned:
    values: dict[str, str]
    source: int
    """The position of its scenario among those given."""
    scenario: Scenario
    """With the cell's settings."""
    impossible: str | None = None

    @property
    def packages(self) -> dict[str, str]:
        return {key: value for key, value in self.values.items() if is_package(key)}

    @property
    def settings(self) -> dict[str, str]:
        return {key: value for key, value in self.values.items() if is_setting(key)}


def is_package(key: str) -> bool:
    return key not in (SCENARIO, ROW) and not is_setting(key)


def plan(
    scenarios: Sequence[Scenario], varied: Varied, excluded: Sequence[Mapping[str, str]], rows: Sequence[str]
) -> list[Planned]:
    """`varied` replaces the same keys of each scenario's own `matrix`."""
    cells: list[Planned] = []
    for source, scenario in enumerate(scenarios):
        axes = {_key(key): values for key, values in (*scenario.matrix.items(), *varied.items())}
        axes = {
            key: list(dict.fromkeys(_value(scenario, key, value) for value in values)) for key, values in axes.items()
        }
        axes = ({ROW: list(rows)} if rows else {}) | axes
        if len(cells) + prod(map(len, axes.values())) > MOST_CELLS:
            raise BadInput(f"The matrix has more than {MOST_CELLS:,} cells.", "Vary fewer values, or bisect.")
        rules = [_rule(scenario, rule, axes) for rule in excluded]
        rules += [_rule(scenario, rule, None) for rule in scenario.exclude]
        is_repeated = [other.name for other in scenarios].count(scenario.name) > 1
        name = (
            {SCENARIO: f"{scenario.name} ({source + 1})" if is_repeated else scenario.name}
            if len(scenarios) > 1
            else {}
        )
        for combination in product(*axes.values()):
            values = name | dict(zip(axes, combination, strict=True))
            if not any(rule.items() <= (values | {SCENARIO: scenario.name}).items() for rule in rules):
                cells.append(_planned(values, source, scenario))
    if not cells:
        raise BadInput("The exclusions leave no cell.", "Remove one, or vary more values.")
    return cells


def _planned(values: dict[str, str], source: int, scenario: Scenario) -> Planned:
    settings = {key: value for key, value in values.items() if is_setting(key)}
    try:
        return Planned(values, source, with_settings(scenario, settings) if settings else scenario)
    except Impossible as conflict:
        return Planned(values, source, scenario, conflict.reason)


def _key(typed: str) -> str:
    key = typed.strip()
    if not is_package(key):
        return key
    if is_setting(spelt := key.lower().replace("-", "_")):
        return spelt
    if not key.isascii() or not key[:1].isalnum() or not index.releases(key):
        guess = nearest_choice(key, [*setting_names(), "torch", "transformers"])
        raise BadInput(f"{key!r} is neither a setting nor a package on the index.", guess)
    return canonicalize_name(key)


def _value(scenario: Scenario, key: str, typed: str) -> str:
    """In the spelling that the scenario itself would have, so that `BF16` and `bfloat16` are one value."""
    value = typed.strip()
    if is_package(key):
        return str(release_at(key, value, f"{key}={value}").version) if is_release(value) else value
    if key in (SCENARIO, ROW):
        return value
    try:
        read = getattr(with_settings(scenario, {key: value}), key, None)
    except Impossible:
        return value
    return read if isinstance(read, str) else value


def _rule(scenario: Scenario, rule: Mapping[str, str], axes: Varied | None) -> dict[str, str]:
    """A flag's exclusion must name what varies. The scenario's own may be meant for another matrix."""
    read = {key: _value(scenario, key, value) for typed, value in rule.items() for key in [_key(typed)]}
    for key, value in read.items() if axes is not None else ():
        assert axes is not None
        if key != SCENARIO and key not in axes:
            raise BadInput(f"--exclude names {key}, which does not vary.", nearest_choice(key, axes))
        if key != SCENARIO and value not in axes[key]:
            raise BadInput(f"--exclude names {key}={value}, which is in no cell.", nearest_choice(value, axes[key]))
    return read
