"""`repro export`."""

from pathlib import Path
from typing import Annotated

import typer

from repro.cli.report import RunName


def command(
    name: RunName = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="The folder to write.")] = Path(
        "reproducer"
    ),
    all_files: Annotated[
        bool, typer.Option("--all-files", help="Take the whole project, not only what the script is seen to use.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier reproducer in that folder.")] = False,
) -> None:
    """Write a run's good and bad side as a folder that reproduces with only uv or only Docker."""
    import shlex

    from repro.errors import BadInput
    from repro.journal.reading import open_journal
    from repro.journal.reproducer import MANIFEST
    from repro.reports.export.folder import export
    from repro.reports.public import public
    from repro.reports.stored import StoredRun, label_of

    if name and not name[0].isdigit() and not Path(name).is_file():
        raise BadInput(f"There is no run named {name}.", f"To write the last run there:  repro export -o {name}")
    folder = output.resolve()
    if Path.cwd().is_relative_to(folder):
        raise BadInput(f"{output} is or holds the current folder.", "Name a new one with -o.")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        if not (folder / MANIFEST).is_file():
            raise BadInput(f"{output} exists, and is not a reproducer.", "Name a new folder with -o.")
        if not force:
            raise BadInput(f"{output} exists.", "Name a new folder with -o, or replace it with --force.")
    run = StoredRun(open_journal(name))
    written = export(run, folder, all_files)
    lines = [f"  {side:<9} {label_of(record)}" for side, record in run.sides.items()]
    if count := written.project_files:
        lines.append(f"  project   {count} file{'s' * (count != 1)} of yours. Read them before you share the folder.")
    lines += [f"  note      {notice}" for notice in written.notices]
    print(f"Wrote {output}\n\n" + public("\n".join(lines)) + f"\n\nCheck it:  repro replay {shlex.quote(str(output))}")
