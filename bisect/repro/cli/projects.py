"""The options of the commands that test a project from its dependency files."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Directory = Annotated[
    Path | None, Option("--directory", "-C", metavar="FOLDER", help="Work in this folder. Other paths start there.")
]
Group = Annotated[
    list[str] | None, Option("--group", metavar="NAME", help="Install this dependency group, or all. Repeatable.")
]
Extra = Annotated[list[str] | None, Option("--extra", metavar="NAME", help="Install this extra, or all. Repeatable.")]
TimeBudget = Annotated[
    str | None, Option(metavar="SECONDS", help="After this long, such as 20m, report the range so far.")
]
Patch = Annotated[bool, Option("--patch", help="Show what --write would change, as a patch.")]
Markdown = Annotated[bool, Option("--markdown", help="Print the answer as Markdown.")]


def positional(typed: dict[str, Any]) -> dict[str, Any]:
    """The packages' names go where other commands' scenarios do."""
    return {"scenarios" if name == "names" else name: value for name, value in typed.items()}
