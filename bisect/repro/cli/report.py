"""`repro report`."""

from pathlib import Path
from typing import Annotated

import typer

RunName = Annotated[
    str | None,
    typer.Argument(metavar="[RUN]", help="A name from `repro report --list`, or a journal. By default the last run."),
]
_MOST_LISTED = 20
_REPORT_SUFFIXES = (".md", ".html", ".htm")


def command(
    name: RunName = None,
    html: Annotated[bool, typer.Option("--html", help="One self-contained page, in place of Markdown.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write it here. FILE.html implies --html.")
    ] = None,
    list_runs: Annotated[bool, typer.Option("--list", help="List the latest runs.")] = False,
) -> None:
    """Render a run from its journal, as Markdown to paste as a reply or as an HTML page."""
    import sys

    from repro.errors import BadInput
    from repro.intake.files import write_files
    from repro.journal.reading import open_journal
    from repro.reports.stored import StoredRun

    if list_runs:
        _list()
        return
    run = StoredRun(open_journal(name))
    if html or (output and output.suffix.lower() in (".html", ".htm")):
        from repro.reports.html.page import render
    else:
        from repro.reports.markdown import render
    text = render(run)
    if output and str(output) != "-":
        if output.is_file() and output.suffix.lower() not in _REPORT_SUFFIXES:
            raise BadInput(f"{output} exists, and is not named like a report.", "Name a .md or an .html file with -o.")
        write_files({output: text})
        print(f"Wrote {output}.")
    else:
        sys.stdout.buffer.write(text.encode())


def _list() -> None:
    from contextlib import suppress

    from repro.errors import BadInput
    from repro.journal.reading import StoredJournal, journal_paths, open_journal
    from repro.reports.public import public

    paths = journal_paths()[:_MOST_LISTED] or [open_journal().path]
    for path in paths:
        with suppress(BadInput):
            result = StoredJournal(path).result()
            print(f"{path.stem}  {result.command:<7}" + " ".join(public(result.headline).split())[:100])
