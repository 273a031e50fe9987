"""The answer for a list of images: the pair of tags, and what `diff` found between them."""

from dataclasses import replace

from repro.errors import ReproError
from repro.journal.result import Evidence, Result


def with_diff(tags: Result, compared: Result) -> Result:
    """The package or the variable is the answer if there is one. Otherwise the tag still is."""
    details = tags.details | compared.details
    if compared.status != "found":
        rows = (Evidence("diff", compared.headline), *compared.evidence)
        return replace(tags, evidence=(*tags.evidence, *rows), details=details)
    return replace(
        compared,
        command=tags.command,
        name=tags.name,
        stages=(*tags.stages, *compared.stages),
        evidence=(Evidence("image", tags.headline.removeprefix("image ")), *compared.evidence),
        details=details,
    )


def without_diff(tags: Result, error: ReproError) -> Result:
    row = Evidence("diff", f"the two images were not compared. {error.cause} {error.next_step}".strip())
    return replace(tags, evidence=(*tags.evidence, row))
