"""Changes to a scenario: one setting at a time, or requirements by name."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from repro.scenario.model import Scenario, requirement_name
from repro.scenario.reader import validate
from repro.scenario.requirements import Asked, refuse_conflicts
from repro.scenario.yaml_tree import Unquoted

_NOT_SETTINGS = {"name", "description", "folder", "bisect", "matrix", "exclude", "packages", "expect", "metric"}
_NOT_SETTINGS |= {"constraints"}


def setting_names() -> list[str]:
    return [name for name in Scenario.model_fields if name not in _NOT_SETTINGS]


def is_setting(key: str) -> bool:
    """Whether `key` names a setting, such as world_size, env.NAME or model.config.KEY, and not a package."""
    return key.partition(".")[0] in (*setting_names(), "config", "task")


def with_settings(scenario: Scenario, values: dict[str, str]) -> Scenario:
    """The scenario with these values, read as if they were typed in its file."""
    data = scenario.model_dump(exclude_unset=True)
    for key, value in values.items():
        *parents, last = _place(scenario, key, value)
        section: Any = data
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        section[last] = None if value == "null" else Unquoted(value)
    typed_as = ", ".join(f"{key}={value}" for key, value in values.items())
    return validate(data, lambda _: typed_as)


def _place(scenario: Scenario, key: str, value: str) -> list[str]:
    if key.startswith("env."):
        return key.split(".", 1)
    if key == "model" and scenario.model and scenario.model.type:
        is_weights = "/" in value or (scenario.folder / value).is_dir()
        return ["model"] if is_weights else ["model", "type"]
    parts = key.split(".")
    return ["model", *parts] if parts[0] in ("config", "task") else parts


def with_requirements(scenario: Scenario, requirements: Iterable[str], here: Path = Path()) -> Scenario:
    """Each requirement replaces the one of the same name. The others stay. They may be spelt as pip's arguments."""
    asked = Asked.by(requirements, here.absolute())
    refuse_conflicts(added := asked.requirements, lambda _: "--with")
    names = {requirement_name(text) for text in added}
    kept = [text for text in scenario.packages if requirement_name(text) not in names]
    limits = {"constraints": (*scenario.constraints, *asked.constraints)} if asked.constraints else {}
    return scenario.model_copy(update={"packages": (*kept, *added), **limits})
