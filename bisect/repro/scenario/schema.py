"""The JSON Schema of a scenario. `python -m repro.scenario.schema` prints it."""

import json

from repro.scenario.model import Scenario


def schema_text() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Scenario.model_json_schema()}
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    print(schema_text(), end="")
