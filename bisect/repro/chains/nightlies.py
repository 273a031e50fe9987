"""Goes on from two torch releases to two nightlies, and the commits between them."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel

from repro.axes.nightlies import NightlyAxis
from repro.axes.releases import ReleaseAxis
from repro.engine.findings import Boundary, Ends, Finding
from repro.engine.search import search
from repro.envs import cache
from repro.errors import ReproError
from repro.github_api import Api

_REPOSITORY = "pytorch/pytorch"


def search_nightlies(releases: Boundary) -> list[Finding]:
    """Nothing where the index has no nightlies between the two releases. It keeps only the newest sixty or so."""
    assert isinstance(releases.axis, ReleaseAxis)
    before, after = (releases.axis.releases[position] for position in (releases.flip.before, releases.flip.after))
    axis = NightlyAxis(releases.context.scenario, releases.axis.anchor, before, after)
    if (last := len(axis.labels) - 1) < 1:
        return []
    found = search(axis, Ends(last, 0) if releases.ends.is_fix else Ends(0, last), releases.context)
    if not isinstance(found, Boundary):
        return [found.withdrawn("not among these")]
    old, new = (_on_main(axis.commit(position)) for position in (found.flip.before, found.flip.after))
    if not old or not new:
        return [found]
    link = f"https://github.com/{_REPOSITORY}/compare/{old}...{new}"
    found = replace(found, details={"commits": [old, new], "compare": link})
    return [found.remarking("nightly commits", old=old[:12], new=new[:12], link=link)]


class _Message(BaseModel):
    message: str


class _Commit(BaseModel):
    commit: _Message


def _on_main(commit: str | None) -> str | None:
    """A nightly may name its own synthetic commit, whose subject then names main's in parentheses."""
    if commit and (os.environ.get("GITHUB_API_URL") or not cache.index_only()):
        with suppress(ReproError):
            message = Api.of_user().call("GET", f"/repos/{_REPOSITORY}/commits/{commit}", _Commit).commit.message
            if named := re.match(r"[^\n]*nightly release \(([0-9a-f]{40})\)", message):
                return named[1]
    return commit
