"""`repro init`: writes a scenario to start from."""

from pathlib import Path
from typing import Annotated

import typer


def command(
    from_report: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A bug report: a file, - for standard input, or a GitHub issue's URL."),
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The scenario to write, or - to print it.")
    ] = Path("scenario.yaml"),
    force: Annotated[bool, typer.Option("--force", help="Overwrite the scenario and its script.")] = False,
) -> None:
    """Write a starter scenario, or draft one from a bug report. Nothing is run."""
    import re
    import shlex

    from repro.intake import draft
    from repro.intake.files import refuse_to_overwrite, write_files
    from repro.intake.source import read_report
    from repro.scenario.schema import schema_text

    printed = str(output) == "-"
    # A script that is named like a package would hide that package.
    script = output.parent / f"{re.sub(r'[^A-Za-z0-9_]', '_', 'scenario' if printed else output.stem)}_script.py"
    if not force and not printed:
        refuse_to_overwrite([output])
    releases = draft.IndexReleases()
    made = (
        draft.starter() if from_report is None else draft.from_report(read_report(from_report), script.name, releases)
    )
    if releases.trouble:
        typer.echo(f"Versions were not checked against the index. {releases.trouble.cause}", err=True)
    if printed:
        typer.echo(made.scenario, nl=False)
        if made.script:
            typer.echo(f"{script} was not saved. Pass -o FILE to get it too.", err=True)
        return
    files = {output: made.scenario} | ({script: made.script} if made.script else {})
    if not force:
        refuse_to_overwrite(files)
    schema = output.parent / draft.SCHEMA_FILE
    write_files(files if schema.exists() else {schema: schema_text()} | files)
    typer.echo(f"Wrote {' and '.join(map(str, files))}" + (". The report leaves this open:\n" if made.marks else "."))
    for mark in made.marks:
        typer.echo(f"  {mark}")
    first = "Edit it" if from_report is None else "Read it"
    typer.echo(f"\n{first}, then:  repro bisect {shlex.quote(str(output))}")
