"""The setting axis: the values of one key of the scenario, in order."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from repro.axes.axis import Axis, Setup
from repro.envs.anchor import Attempt
from repro.envs.lock import Lock
from repro.envs.releases import MINORS
from repro.errors import BadInput, Untestable, nearest_choice
from repro.scenario.model import Scenario
from repro.scenario.overrides import is_setting, setting_names, with_settings
from repro.scenario.values import size_label

UNSET = "null"
DOCKER_SHM_SIZE = 64 << 20
_SIZES = ("shm_size", "memory")
# More of these can only help, so a good value lies above a bad one.
_ALLOWANCES = (*_SIZES, "timeout", "cpus")
_DOUBLINGS = 8
_MOST_VALUES = 1000
_FRACTION_STEPS = 16
_PRECISIONS = ("fp32", "bf16", "fp16")  # By range, widest first.


class SettingAxis(Axis):
    name = "setting"
    noun = "value"

    def __init__(
        self, scenario: Scenario, key: str, labels: Sequence[str], setup_of: Callable[[Scenario, Lock | None], Setup]
    ) -> None:
        """`setup_of` keeps as many of the given lock's versions as it can."""
        self.scenario = scenario
        self.subject = key
        self.labels = labels
        self._setup_of = setup_of
        self.kept: Lock | None = None
        """The versions that every value gets."""

    def shown(self, position: int) -> str:
        label = self.labels[position]
        return "unset" if label == UNSET else label or "empty"

    def setup(self, position: int, attempt: Attempt = "kept") -> Setup:
        return self.swapped(position, self.kept)

    def companions(self, one: Lock, other: Lock) -> set[str]:
        """Another Python may bring other versions. What a value adds or removes is a part of it."""
        moves = (move for move in one.moves_to(other) if move.name != "python")
        return {each.name for each in moves if each.before and each.after and each.before.version != each.after.version}

    def swapped(self, position: int, other: Lock | None) -> Setup:
        try:
            scenario = _with_value(self.scenario, self.subject, self.labels[position])
        except BadInput as error:
            raise Untestable(error.cause) from None
        return self._setup_of(scenario, other)


@dataclass(frozen=True)
class Values:
    """A setting's values in order. With no good end, the bad one is the first or the last."""

    labels: tuple[str, ...]
    good: int | None
    bad: int


def setting_values(
    scenario: Scenario, key: str, good: str | None, bad: str | None, listed: Sequence[str] = ()
) -> Values:
    """The bad end is by default the scenario's own value. `listed` replaces the values that follow from the ends."""
    if not is_setting(key):
        hint = nearest_choice(key, setting_names())
        raise BadInput(f"{key} is not a setting.", f"{hint} A variable is env.NAME, a config value model.config.KEY.")
    good = None if good is None else _label(scenario, key, good)
    bad = None if bad is None else _label(scenario, key, bad)
    own = _own_label(scenario, key)
    if listed:
        labels = list(dict.fromkeys(_label(scenario, key, value) for value in listed))
        if bad is None:
            bad = own if own in labels and own != good else labels[0 if good == labels[-1] else -1]
        if strays := [end for end in (good, bad) if end is not None and end not in labels]:
            raise BadInput(f"{strays[0]!r} is not among the values of {key}.", f"Choose from {', '.join(labels)}.")
        if good is None and labels[0] != bad:
            labels = labels[: labels.index(bad) + 1]
    else:
        bad = own if bad is None else bad
        labels = _towards_a_good_end(scenario, key, bad) if good is None else _between(scenario, key, good, bad)
    if good == bad:
        raise BadInput(f"Both ends of {key} are {bad}.", "Give --good and --bad different values.")
    if len(labels) < 2:
        raise BadInput(f"There is no value of {key} to compare with {bad}.", "Give one that passes with --good.")
    return Values(tuple(labels), None if good is None else labels.index(good), labels.index(bad))


def _with_value(scenario: Scenario, key: str, label: str) -> Scenario:
    """Unset means absent. In a scenario's file, an empty variable is still set."""
    if label != UNSET or not key.startswith("env."):
        return with_settings(scenario, {key: label})
    others = {name: value for name, value in scenario.env.items() if name != key.removeprefix("env.")}
    return scenario.model_copy(update={"env": others})


def _value(scenario: Scenario, key: str) -> Any:
    if key == "world_size":
        return scenario.size
    if key == "model" and scenario.model:
        return scenario.model.type or scenario.model.name
    if key.startswith("env."):
        return scenario.env.get(key.removeprefix("env."))
    parts = key.split(".")
    value: Any = scenario.model_dump()
    for part in ["model", *parts] if parts[0] in ("config", "task") else parts:
        value = value.get(part) if isinstance(value, dict) else None
    return DOCKER_SHM_SIZE if key == "shm_size" and value is None else value


def _own_label(scenario: Scenario, key: str) -> str:
    value = _value(scenario, key)
    if value is None:
        return UNSET
    if key in _SIZES:
        return size_label(value)
    if isinstance(value, bool) or key in ("trainer", "generate", "dataloader"):
        return str(value is not False).lower()
    if isinstance(value, dict | list | tuple):
        raise BadInput(f"{key} holds several values, so it is no axis.", "Name one of its keys, or use `repro matrix`.")
    return f"{value:g}" if key in _ALLOWANCES else str(value)


def _label(scenario: Scenario, key: str, typed: str) -> str:
    """One spelling for each value, so that `1 GB` and `1g` are the same point."""
    typed = typed if key.startswith("env.") else typed.strip()
    return _own_label(_with_value(scenario, key, UNSET if typed.lower() == "unset" else typed), key)


def _number(scenario: Scenario, key: str, label: str) -> int | float | None:
    value = _value(_with_value(scenario, key, label), key)
    if key.startswith("env.") and label.isascii() and label.isdigit() and len(label) < 19 and str(int(label)) == label:
        return int(label)
    return value if type(value) in (int, float) and abs(value) < 1e300 else None


def _between(scenario: Scenario, key: str, good: str, bad: str) -> list[str]:
    order = MINORS if key == "python" else _PRECISIONS if key in ("precision", "autocast") else ()
    ranks = {end: _rank_in(order, end) for end in (good, bad)}
    if None not in ranks.values():
        first, last = sorted((good, bad), key=lambda end: ranks[end] or ())
        inner = [label for label in order if (ranks[first] or ())[0] < order.index(label) < (ranks[last] or ())[0]]
        # Precisions are choices more than steps: between two that the user named, nothing is left to ask.
        return [first, *(inner if key == "python" else ()), last]
    numbers = [(_number(scenario, key, end), end) for end in (good, bad)]
    known = sorted((number, end) for number, end in numbers if number is not None)
    if len(known) < 2:
        return [good, bad]
    (low, first), (high, last) = known
    return list(dict.fromkeys([first, *_numbers_within(key, low, high), last]))


def _rank_in(order: Sequence[str], label: str) -> tuple[int, ...] | None:
    minor, patch = ".".join(label.split(".")[:2]), label.split(".")[2:]
    return (order.index(minor), *map(int, patch)) if minor in order else None


def _numbers_within(key: str, low: float, high: float) -> list[str]:
    if key in _ALLOWANCES:
        doubled = (low * 2**power for power in range(1, math.ceil(math.log2(high / low))))
        return [size_label(int(value)) if key in _SIZES else f"{value:g}" for value in doubled]
    if isinstance(low, int) and isinstance(high, int):
        step = max(-((low - high) // _MOST_VALUES), 1)
        return [str(value) for value in range(low + step, high, step)]
    parts = [step / _FRACTION_STEPS for step in range(1, _FRACTION_STEPS)]
    spans_magnitudes = low > 0 and high / low >= 100
    values = (
        float(f"{low ** (1 - part) * high**part if spans_magnitudes else low + (high - low) * part:.3g}")
        for part in parts
    )
    return [str(value) for value in values if low < value < high]


def _towards_a_good_end(scenario: Scenario, key: str, bad: str) -> list[str]:
    """The values among which to look for one that passes."""
    if key == "python":
        if bad == UNSET:
            raise BadInput("The scenario names no Python.", "Give the one that fails with --bad.")
        return [*MINORS[: (_rank_in(MINORS, bad) or (len(MINORS),))[0]], bad]
    if key in ("precision", "autocast"):
        return [*_PRECISIONS[: _PRECISIONS.index(bad) if bad in _PRECISIONS else 0], bad]
    if bad in ("true", "false") and not key.startswith("env."):
        return ["false" if bad == "true" else "true", bad]
    if key == "strategy":
        return [*(["single"] if bad != "single" else []), bad]
    number = _number(scenario, key, bad)
    if key in _ALLOWANCES and number:
        return [bad, *_numbers_within(key, number, number * 2 ** (_DOUBLINGS + 1))]
    if key.startswith("env.") or not isinstance(number, int):
        return [*([UNSET] if bad != UNSET and "." in key else []), bad]
    return [*(["1", *_numbers_within(key, 1, number)] if number > 1 else []), bad]
