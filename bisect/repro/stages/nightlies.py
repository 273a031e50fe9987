"""Goes on from two torch releases to two nightlies, and the commits between them."""

import os
import re
from contextlib import suppress
from dataclasses import replace

from repro.axes.nightlies import NightlyAxis
from repro.axes.releases import ReleaseAxis
from repro.envs import cache
from repro.stages.finding import Finding
from repro.stages.search import search
from repro.stages.stage import Stage

_REPOSITORY = "pytorch/pytorch"


def search_nightlies(releases: Finding) -> Finding | None:
    """None where the index has no nightlies between the two releases. It keeps only the newest sixty or so."""
    stage, flip = releases.stage, releases.flip
    assert stage is not None and flip is not None and isinstance(stage.axis, ReleaseAxis)
    before, after = stage.axis.releases[flip.before], stage.axis.releases[flip.after]
    part = "nightly/" + (os.environ.get("REPRO_TORCH_CUDA", "cu130") if stage.scenario.gpu_count else "cpu")
    axis = NightlyAxis(stage.scenario, stage.axis.anchor, before, after, part)
    if len(axis.labels) < 2:
        return None
    ends = (len(axis.labels) - 1, 0) if releases.summary.find == "fix" else (0, len(axis.labels) - 1)
    finding = search(Stage(axis, stage.scenario, stage.trials, releases.hunt), *ends)
    if finding.flip is None:
        headline = (
            f"the change is not among the nightlies that the index still has, {axis.labels[0]} to {axis.labels[-1]}"
        )
        return replace(finding, headline=headline, companions=False)
    old, new = (_on_main(axis.commit(position)) for position in (finding.flip.before, finding.flip.after))
    if not old or not new:
        return finding
    link = f"https://github.com/{_REPOSITORY}/compare/{old}...{new}"
    summary = replace(finding.summary, details={"commits": [old, new], "compare": link})
    return replace(finding, summary=summary).adding("commits", f"{old[:12]}..{new[:12]}\n{link}")


def _on_main(commit: str | None) -> str | None:
    """A nightly may name its own synthetic commit, whose subject then names main's in parentheses."""
    api = os.environ.get("GITHUB_API_URL") or (None if cache.index_only() else "https://api.github.com")
    if not commit or not api:
        return commit
    import requests

    with suppress(requests.RequestException, KeyError, TypeError):
        subject = requests.get(f"{api}/repos/{_REPOSITORY}/commits/{commit}", timeout=10).json()["commit"]["message"]
        if named := re.match(r"[^\n]*nightly release \(([0-9a-f]{40})\)", subject):
            return named[1]
    return commit
