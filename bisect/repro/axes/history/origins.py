"""Where a commit came from: its pull request, and the commit that it is a cherry-pick of."""

import re
from datetime import timedelta

from repro.axes.history.log import Commit, commit_at, commits, edits, is_ancestor, message_of, patch
from repro.axes.history.mirror import Mirror
from repro.axes.history.refs import refs_of

_PULL_REQUEST = re.compile(r"^Merge (?:pull request|PR) #(\d{1,9})|\((?:pull request )?(?:#|gh-)(\d{1,9})\)", re.I)
_MERGE_REQUEST = re.compile(r"^See merge request [^\s!]{0,200}!(\d{1,9})", re.M)
_PICKED_FROM = re.compile(r"^\(cherry picked from commit ([0-9a-f]{40,64})\)", re.M)
_TRUNKS = ("main", "master", "develop", "dev", "trunk")
_OLDEST_ORIGIN = timedelta(days=180)
_MOST_PATCHES_COMPARED = 20


def pull_request_in(message: str) -> int | None:
    """The number in a squashed or a merge commit's message. A revert quotes another one first, so the last counts."""
    if numbers := _PULL_REQUEST.findall(message.partition("\n")[0]):
        return int("".join(numbers[-1]))
    return int(found[1]) if (found := _MERGE_REQUEST.search(message)) else None


def cherry_picked_from(mirror: Mirror, commit: Commit) -> str | None:
    """The original, by the message's trailer, or else the commit on the trunk with the same authorship or change."""
    if named := _PICKED_FROM.findall(message_of(mirror, commit.hash)):
        return str(named[0])
    trunks = _trunks(mirror)
    if len(commit.parents) != 1 or not trunks or any(is_ancestor(mirror, commit.hash, tip) for tip in trunks):
        return None
    (changed,) = edits(mirror, [(commit.parents[0], commit.hash)])
    paths = [edit.path for edit in changed][:200]
    since = f"--max-age={max((commit.authored - _OLDEST_ORIGIN).timestamp(), 0):.0f}"
    others = commits(mirror, "--no-merges", "--full-history", since, *trunks, f"^{commit.hash}", paths=paths)
    for other in others:
        if (other.author, other.authored, other.subject) == (commit.author, commit.authored, commit.subject):
            return other.hash
    others.sort(key=lambda other: (other.subject not in commit.subject, abs(other.committed - commit.authored)))
    change = _changed_lines(mirror, commit)
    same = (other for other in others[:_MOST_PATCHES_COMPARED] if change and _changed_lines(mirror, other) == change)
    return next((other.hash for other in same), None)


def known(mirror: Mirror, commit: str) -> Commit | None:
    """The commit, if the mirror has it: a trailer may name one from another repository."""
    return None if mirror.git.answer("cat-file", "-e", commit) is None else commit_at(mirror, commit)


def _trunks(mirror: Mirror) -> list[str]:
    branches = refs_of(mirror, "heads")
    remote = {name: tip for name, tip in refs_of(mirror, "remotes").items() if name.partition("/")[2] in _TRUNKS}
    tips = [*remote.values(), *(branches[name] for name in _TRUNKS if name in branches)]
    head = [] if tips else [mirror.git.answer("rev-parse", "--quiet", "--verify", "HEAD")]
    return list(dict.fromkeys(filter(None, [*tips, *head])))


def _changed_lines(mirror: Mirror, commit: Commit) -> list[str]:
    lines = patch(mirror, commit.parents[0], commit.hash).split("\n") if commit.parents else []
    return [line for line in lines if line.startswith(("+", "-"))]
