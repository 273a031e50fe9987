"""Calls a command's function with what was typed, shows its progress, and prints its answer."""

import json
from typing import Any, NoReturn

import typer

import repro
from repro.cli.progress import shown_progress


def answer(name: str, /, context: typer.Context, shared: dict[str, Any], **own: Any) -> NoReturn:
    """The options have the names of the function's keywords."""
    as_json, scenarios = shared.pop("as_json"), own.pop("scenarios", None) or ()
    command = {"command": context.obj.command} if "script" in shared else {}
    function = getattr(repro, name)
    with shown_progress() as shown:
        result = function(*scenarios, **own, **shared, **command, command_line=context.obj.arguments, on_progress=shown)
    print(json.dumps(result.to_json(), indent=1) if as_json else result)
    raise typer.Exit(result.exit_status)
