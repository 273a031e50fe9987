"""Triage's answer as a reply to the report, in Markdown."""

from collections.abc import Iterator, Sequence

from repro.reports import markdown, markup
from repro.reports.public import public
from repro.reports.stored import StoredRun

_MOST_SENTENCES = 20


def render(run: StoredRun) -> str:
    """A report that could not be searched gets a short reply."""
    return markdown.render(run) if run.result.stages else "\n\n".join(_short(run)) + "\n"


def with_shrunk(reply: str, source: str) -> str:
    """Unless that would make it too long for a comment."""
    longer = f"{reply}\n{markup.folded('The smallest code that fails', markup.fenced(public(source), 'python'))}\n"
    return longer if len(longer.encode("utf-16-le")) // 2 <= markdown.LIMIT else reply


def _short(run: StoredRun) -> Iterator[str]:
    result = run.result
    yield f"### {markup.words(result.headline)}"
    yield "**What is missing**\n\n" + _listed(result.details["missing"])
    if repairs := result.details["repairs"]:
        yield markup.folded("What was changed to run it", _listed(repairs))
    if result.output:
        yield markup.folded("Output", markup.fenced(public(result.output)))
    for step in result.next_steps:
        yield f"{markup.words(step.label)}: {markup.code(public(step.command))}"


def _listed(sentences: Sequence[str]) -> str:
    return "\n".join(f"- {markup.sentence(public(sentence))}" for sentence in sentences[:_MOST_SENTENCES])
