"""The files that `repro shrink` wrote, as each format shows them."""

from textwrap import indent
from typing import NamedTuple

from repro.journal.result import Result
from repro.reports import terminal as plain

_MOST_LINES = 60


class Listing(NamedTuple):
    path: str
    text: str
    language: str


def listings_of(result: Result) -> list[Listing]:
    files = result.details.get("files", ()) if result.command == "shrink" and result.status == "shrunk" else ()
    return [
        Listing(each["path"], each["text"], "yaml" if each["path"].endswith(("yaml", "yml")) else "python")
        for each in files
    ]


def terminal(result: Result) -> str:
    """A long result is only named."""
    listings = listings_of(result)
    texts = [f"# {each.path}\n" * (len(listings) > 1) + each.text for each in listings]
    body = indent("\n".join(texts).rstrip(), "    ")
    return plain.render(result, body if body.count("\n") < _MOST_LINES else "")
