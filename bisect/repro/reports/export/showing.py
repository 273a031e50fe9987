"""What a reproducer needs in order to run a notebook or a transcript, and to compare what a side shows."""

from typing import Any

from repro.reports.export.contents import Contents
from repro.runners.place import PAYLOAD
from repro.scenario.model import Scenario
from repro.scenario.scripts.reading import stand_in_for

_CODE = "builtin/code.txt"


def add_showing(contents: Contents, scenario: Scenario, workdir: str, script: str | None) -> dict[str, Any]:
    """Gives the keys that run.py needs for that. The project's files must be in the folder already."""
    code = stand_in_for(scenario.model_copy(update={"folder": contents.folder / "project" / workdir, "script": script}))
    if code is None and not scenario.compare:
        return {}
    for module in (PAYLOAD / "notes.py", *(PAYLOAD / "showing").glob("*.py")):
        contents.put(f"builtin/{module.relative_to(PAYLOAD)}", module.read_text(encoding="utf-8"))
    contents.put("builtin/__init__.py", '"""What run.py needs beside the standard library."""\n')
    if code is not None:
        contents.put(_CODE, code)
    return {"code": None if code is None else _CODE, "compare": scenario.compare and scenario.compare.recorded}
