"""`repro report`."""

from pathlib import Path
from typing import Annotated

import typer

RunName = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]", help="A name from `repro report --list`, or a journal. By default this project's last."
    ),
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
    from repro.journal.runs import open_run
    from repro.reports.stored import StoredRun
    from repro.reports.terminal import inert

    if list_runs:
        _list()
        return
    journal, whose = open_run(name)
    run, to_file = StoredRun(journal), output is not None and str(output) != "-"
    if whose:
        print(inert(whose), file=sys.stdout if to_file else sys.stderr, flush=True)
    if html or (output and output.suffix.lower() in (".html", ".htm")):
        from repro.reports.html.page import render
    else:
        from repro.reports.markdown import render
    text = render(run)
    if output and to_file:
        if output.is_file() and output.suffix.lower() not in _REPORT_SUFFIXES:
            raise BadInput(f"{output} exists, and is not named like a report.", "Name a .md or an .html file with -o.")
        write_files({output: text})
        print(f"Wrote {output}.")
    else:
        sys.stdout.buffer.write(text.encode())


def _list() -> None:
    from contextlib import suppress
    from itertools import islice

    from repro.errors import BadInput
    from repro.journal.reading import StoredJournal
    from repro.journal.runs import open_run, runs
    from repro.reports.public import public

    listed = list(islice(runs(), _MOST_LISTED))
    if not listed:
        open_run()
    for run in listed:
        with suppress(BadInput):
            result = StoredJournal(run.path).result()
            whose = "" if run.is_ours else f"  (in {run.folder})"
            headline = " ".join(public(result.headline).split())[:100]
            print(f"{run.path.stem}  {result.command:<7}{headline}{public(whose)}")
