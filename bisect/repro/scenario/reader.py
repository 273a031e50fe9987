"""Turns a scenario file into a Scenario, or into an error that names the line and the nearest valid choice."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from repro import shipped
from repro.errors import BadInput, nearest_choice
from repro.scenario.model import Scenario
from repro.scenario.notebooks import refuse_notebook, scripts_of
from repro.scenario.requirements import advice_for, refuse_conflicts
from repro.scenario.text import read_text
from repro.scenario.values import Conflict, MeantForPip
from repro.scenario.yaml_tree import Place, Tree, parse_tree, typed

LIMIT_MB = 1
# The mappings whose values may have any type. Everywhere else the models say what a scalar means.
_FREE_FORM = ("config", "load_options", "strategy_options", "trainer", "generate")


class Impossible(BadInput):
    """Each value is valid, but they cannot go together."""

    @property
    def reason(self) -> str:
        return self.cause.partition(": ")[2].removesuffix(".")


def find_scenario(path: Path) -> Path:
    """`path`, or the shipped scenario of that name when there is no such file here."""
    if path.exists():
        return path
    folder = shipped.folder("scenarios")
    named = folder / (path.name if path.suffix else f"{path.name}.yaml")
    if named.is_file() and path.parent in (Path(), Path("scenarios")):
        return named
    neighbours = [str(file) for file in sorted(path.parent.glob("*.y*ml"))[:20]]
    choices = neighbours or [f"scenarios/{file.name}" for file in sorted(folder.glob("*.yaml"))]
    raise BadInput(f"There is no scenario file {path}.", nearest_choice(str(path), choices))


def load_scenario(path: Path, overrides: Mapping[str, Any] | None = None) -> Scenario:
    """The scenario in a file. `overrides` replace its top-level keys, and None removes one."""
    path = find_scenario(path)
    if path.suffix == ".py":
        raise BadInput(f"{path} is a script, not a scenario.", f"Pass it as --script {path}.")
    refuse_notebook(path, str(path))
    return parse_scenario(read_text(path, LIMIT_MB), path, overrides)


def parse_scenario(text: str, path: Path, overrides: Mapping[str, Any] | None = None) -> Scenario:
    tree = _mapping_tree(text, path)
    if "folder" in tree.data:
        raise BadInput(f"{path}:{tree.line_of(('folder',))}: `folder` is not a key.", "Did you mean project?")
    data = {"name": path.stem, **tree.data, **(overrides or {}), "folder": path.absolute().parent}
    scenario = validate(data, lambda place: f"{path}:{tree.line_of(place)}")
    refuse_conflicts(scenario.packages, lambda nth: f"{path}:{tree.line_of(('packages', nth))}")
    return scenario


def locate(path: Path, *place: str | int) -> str:
    """`file:line` of a key, for an error that is found only later, such as an unknown version."""
    path = find_scenario(path)
    return f"{path}:{_lines_in(read_text(path, LIMIT_MB), path)(place)}"


@lru_cache(maxsize=1)
def _lines_in(text: str, path: Path) -> Callable[[Place], int]:
    return _mapping_tree(text, path).line_of


def validate(data: Mapping[str, Any], where: Callable[[Place], str]) -> Scenario:
    try:
        scenario = Scenario.model_validate(_plain(dict(data)))
    except ValidationError as error:
        # A misspelt key causes the other errors, so it goes first.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        place, cause, next_step = _describe(first)
        reason = first.get("ctx", {}).get("error")
        if isinstance(reason, MeantForPip):
            next_step = advice_for(reason.text, Path(data.get("folder", ".")))
        raise (Impossible if isinstance(reason, Conflict) else BadInput)(
            f"{where(place)}: {cause}.", next_step
        ) from None
    for key, exists in (("script", Path.is_file), ("project", Path.is_dir), ("accelerate", Path.is_file)):
        if (value := getattr(scenario, key)) is not None and not _is(exists, scenario.folder / value):
            has_arguments = key == "script" and ".py " in value
            advice = (
                "Put its arguments in `args`."
                if has_arguments
                else f"Paths are relative to {scenario.folder.absolute()}."
            )
            raise BadInput(f"{where((key,))}: there is no {key} {value}.", advice)
    for name in scripts_of(scenario.command or ()):
        refuse_notebook(scenario.folder / name, name)
    return scenario


def _is(exists: Callable[[Path], bool], path: Path) -> bool:
    try:
        return exists(path)
    except (OSError, ValueError):
        return False


def _mapping_tree(text: str, path: Path) -> Tree:
    tree = parse_tree(text, str(path))
    if not isinstance(tree.data, dict):
        state = "is empty" if tree.data is None else "does not hold `key: value` lines"
        raise BadInput(f"{path}:1: the file {state}.", "`repro init` writes a scenario to start from.")
    return tree


def _plain(value: Any) -> Any:
    """Drops the keys that were left empty, so that they take their defaults."""
    if isinstance(value, dict):
        kept = {key: item for key, item in value.items() if item is not None}
        if isinstance(variables := kept.get("env"), dict):
            kept["env"] = {name: "" if item is None else item for name, item in variables.items()}
        return {key: typed(item) if key in _FREE_FORM else _plain(item) for key, item in kept.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, str) else value


def _describe(error: Any) -> tuple[Place, str, str]:
    place: Place = tuple(error["loc"])
    key = ".".join(part for part in place if isinstance(part, str))
    given = error["input"]
    shown = repr(given)[:80]
    reason = error.get("ctx", {}).get("error")
    if error["type"] == "extra_forbidden":
        return place, f"`{key[:80]}` is not a key", _nearest_key(place)
    if error["type"] == "missing":
        return place, f"`{key}` is missing", "Add it."
    if error["type"] == "literal_error":
        choices = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return place, f"{shown} is not a choice for `{key}`", nearest_choice(str(given)[:80], choices)
    if isinstance(reason, ValueError):
        cause, _, next_step = str(reason).partition(". ")
        if isinstance(reason, Conflict):
            return (*place, reason.key), cause, next_step and f"{next_step}."
        return place, f"`{key}`: {cause}", next_step and f"{next_step}."
    wanted = re.sub(r"^Input should|,? unable to .*| or instance of \w+|valid ", "", error["msg"]).strip()
    for jargon, word in (
        ("tuple", "list"),
        ("dictionary", "mapping of keys to values"),
        ("a integer", "a whole number"),
    ):
        wanted = wanted.replace(jargon, word)
    return place, f"`{key}` cannot be {shown}", f"It should {wanted}." if wanted.startswith("be") else f"{wanted}."


def _nearest_key(place: Place) -> str:
    section: type[BaseModel] = Scenario
    for part in place[:-1]:
        if isinstance(part, str) and part in section.model_fields:
            section = _section_in(section.model_fields[part].annotation) or section
    word = str(place[-1])[:80]
    if section is Scenario and word == "package":
        return "The package to search belongs under `bisect`, and requirements in `packages`."
    if section is Scenario:
        for name, field in Scenario.model_fields.items():
            if (inner := _section_in(field.annotation)) and word in inner.model_fields:
                return f"It belongs under `{name}`."
    elif word in Scenario.model_fields and not nearest_choice(word, section.model_fields).startswith("Did"):
        return "It belongs at the top level."
    return nearest_choice(word, (name for name in section.model_fields if name != "folder"))


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
