"""Returns a scenario's settings to their defaults, and lowers its sizes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from repro.axes.axis import Setup
from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case
from repro.scenario.model import Scenario
from repro.scenario.workload import Workload

Key = tuple[str, ...]
_GONE = object()
_OF_THE_PLACE = ("env", "pass_env", "image", "shm_size", "memory", "cpus", "gpus", "hub")
_SECTIONS = ("model", "config", "scale", "load_options", "strategy_options", "env", "trainer", "generate")
_THE_MODEL = (("model", "type"), ("model", "name"), ("model", "revision"))
_LEAST: dict[Key, int] = {("world_size",): 1, ("steps",): 0, ("batch_size",): 1, ("sequence_length",): 1}
# In the order in which they are lowered, since a width has to be a multiple of the heads.
_SIZES_OF_A_MODEL = (
    r"(?:num|n)_(?:hidden_|encoder_|decoder_)?layers?|(?:en|de)coder_layers|depth",
    r"num_(?:key_value|kv)_heads",
    r"(?:num|n)_(?:attention_)?heads?|(?:en|de)coder_attention_heads",
    r"hidden_size|n_embd|d_model|dim|embed_dim",
    r"intermediate_size|n_inner|d_ff|(?:(?:en|de)coder_)?ffn_dim|hidden_dim",
)
_EVERY_VALUE_UP_TO = 8


def shrink_settings(bench: Bench) -> set[Key]:
    """The sizes below which the bad side passed."""
    needed = {key for key in _sizes(bench) if key == ("world_size",) and _lower(bench, key)}
    case, sizes = bench.case, _sizes(bench)
    held = [*(key for key in sizes if key in _flat(case.scenario)), *_differing(case)]
    keys = [key for key in settings_of(case) if not any(each[: len(key)] == key for each in held)]
    by_name = {".".join(key): key for key in keys}

    def build(kept: frozenset[str]) -> Case | None:
        return _with(case, {key: _GONE for name, key in by_name.items() if name not in kept})

    holders = {name: [".".join(key[:-1])] for name, key in by_name.items()}
    bench.thin(list(by_name), build, "returning settings to their defaults", 1, holders)
    _drop_words(bench)
    return needed | {key for key in _sizes(bench) if _lower(bench, key)}


def needed_settings(case: Case, sizes: set[Key]) -> dict[str, tuple[Any, Any]]:
    """By name, each with its value on the good side and on the bad one."""
    good, bad = (_flat(side.scenario) for side in (case.good, case.bad))
    bad = bad | {("world_size",): case.scenario.size} if ("world_size",) in sizes else bad
    keys = [key for key in settings_of(case) if not _is_a_size(key) and bad[key] != {}]
    keys += [
        key for key in settings_of(case) if bad[key] == {} and not any(k[:-1] == key for k in keys) and len(key) == 1
    ]
    return {".".join(key): (good.get(key, bad.get(key)), bad.get(key)) for key in (*keys, *sorted(sizes))} | {
        ".".join(key): (good.get(key), bad.get(key)) for key in _differing(case)
    }


def settings_of(case: Case) -> list[Key]:
    """Those that are set, but for the model's own name."""
    return [key for key in _flat(case.scenario) if key not in _THE_MODEL and key != ("model",)]


def changes_between(before: Case, after: Case) -> dict[str, tuple[Any, Any]]:
    old, new = _flat(before.scenario), _flat(after.scenario)
    pairs = {".".join(key): (old.get(key), new.get(key)) for key in old | new}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1] and {} not in pair}


def _differing(case: Case) -> list[Key]:
    good, bad = _flat(case.good.scenario), _flat(case.bad.scenario)
    return [key for key in good | bad if good.get(key) != bad.get(key)]


def _flat(scenario: Scenario) -> dict[Key, Any]:
    def entries(form: Mapping[str, Any], around: Key) -> Iterator[tuple[Key, Any]]:
        for name, value in form.items():
            is_section = name in _SECTIONS and isinstance(value, dict) and around[-1:] != ("env",)
            if value is not None and value != [] and (value != {} or name in ("trainer", "generate", "dataloader")):
                yield (*around, name), {} if is_section else value
                yield from entries(value, (*around, name)) if is_section else ()

    keys = {*Workload.model_fields, *_OF_THE_PLACE} | ({"network"} if scenario.network else set())
    return dict(entries(scenario.model_dump(mode="json", exclude_unset=True, include=keys), ()))


def _is_a_size(key: Key) -> bool:
    return key in _LEAST or (
        key[:2] == ("model", "config") and any(re.fullmatch(p, key[-1]) for p in _SIZES_OF_A_MODEL)
    )


def _sizes(bench: Bench) -> dict[Key, int]:
    """With their values now. The model that a trial built tells the names of its own."""
    case, scenario = bench.case, bench.case.scenario
    sizes: dict[Key, Any] = (
        {("world_size",): scenario.size} if scenario.size > 1 or "world_size" in scenario.model_fields_set else {}
    )
    if scenario.model:
        sizes |= {key: getattr(scenario, key[0]) for key in _LEAST if key not in sizes and key != ("world_size",)}
        notes = (note for held in bench.history for note in held.good.outcome.noted("model"))
        config = next((note.get("config") or {} for note in notes), {}) if scenario.model.type else {}
        built = {name: int(text) for name, text in config.items() if str(text).isdecimal()}
        for pattern in _SIZES_OF_A_MODEL:
            own, others = (
                {k: v for k, v in each.items() if re.fullmatch(pattern, k)} for each in (scenario.model.config, built)
            )
            sizes |= {("model", "config", name): value for name, value in (own or others).items()}
    return {key: value for key, value in sizes.items() if type(value) is int and key not in _differing(case)}


def _lower(bench: Bench, key: Key) -> bool:
    """Every small value is tried, and beyond those the search doubles and then halves. Says whether one passed."""
    case, high, has_passed = bench.case, _sizes(bench).get(key, 0), False
    low = _LEAST.get(key, 1) - 1
    is_width = key not in _LEAST and high > _EVERY_VALUE_UP_TO

    def holds(value: int) -> bool:
        nonlocal has_passed
        smaller = _with(case, {key: value})
        is_held = bench.attempt(smaller, f"lowering {key[-1]}")
        has_passed |= not is_held and smaller is not None and bench.verdict_on_the_last() == "good"
        return is_held

    while (value := low + 1 if low < (1 if is_width else _EVERY_VALUE_UP_TO) else low * 2) < high:
        low, high = (low, value) if holds(value) else (value, high)
    while has_passed and high - low > 1:
        low, high = (low, middle) if holds(middle := (low + high) // 2) else (middle, high)
    return has_passed


def _drop_words(bench: Bench) -> None:
    """Of a script's arguments. An option goes with the values that follow it."""
    case, groups = bench.case, list[list[str]]()
    for word in case.scenario.args:
        if groups and groups[-1][0].startswith("-") and not word.startswith("-"):
            groups[-1].append(word)
        else:
            groups.append([word])

    def build(kept: frozenset[str]) -> Case:
        return case.setting(args=tuple(word for nth, group in enumerate(groups) if str(nth) in kept for word in group))

    bench.thin([str(nth) for nth in range(len(groups))], build, "dropping arguments")


def _with(case: Case, values: Mapping[Key, Any]) -> Case | None:
    """None if that is no scenario, or one in which a setting has no effect."""

    def changed(side: Setup) -> Setup:
        form = side.scenario.model_dump(exclude_unset=True)
        for key, value in values.items():
            section = form
            for name in key[:-1]:
                section = section.get(name) or {} if value is _GONE else section.setdefault(name, {})
            section.update({key[-1]: value}) if value is not _GONE else section.pop(key[-1], None)
        if form.get("strategy", "single") == "single" and form.get("world_size") == 1:
            del form["world_size"]
        return replace(side, scenario=Scenario.model_validate(form))

    try:
        smaller = case.each_side(changed)
    except ValueError:
        return None
    return smaller if smaller.scenario.idle_settings().keys() <= case.scenario.idle_settings().keys() else None
