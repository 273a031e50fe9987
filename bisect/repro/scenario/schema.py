"""The JSON Schema of a scenario. `python -m repro.scenario.schema` prints it."""

import ast
import inspect
import json
from itertools import pairwise

from repro.scenario.model import Scenario
from repro.scenario.values import Section


def schema_text() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}
    sections = {section.__name__: section for section in _below(Section)}
    for name, part in (("Scenario", schema), *schema["$defs"].items()):
        for key, text in _descriptions(sections[name]).items() if name in sections else ():
            if key in part["properties"]:
                part["properties"][key] = dict(sorted({**part["properties"][key], "description": text}.items()))
    return json.dumps(schema, indent=2) + "\n"


def _below(kind: type[Section]) -> list[type[Section]]:
    return [each for child in kind.__subclasses__() for each in (child, *_below(child))]


def _descriptions(section: type) -> dict[str, str]:
    """The docstring under each key. Pydantic can read them too, but it would at every start, for 50 ms."""
    found = {}
    for kind in (each for each in reversed(section.__mro__) if issubclass(each, Section)):
        for steps in pairwise(ast.iter_child_nodes(ast.parse(inspect.getsource(kind)).body[0])):
            match steps:
                case ast.AnnAssign(target=ast.Name(id=key)), ast.Expr(value=ast.Constant(value=str(text))):
                    found[key] = inspect.cleandoc(text)
    return found


if __name__ == "__main__":
    print(schema_text(), end="")
