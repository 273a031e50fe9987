"""Real git repositories in the shapes that a pull request has."""

from pathlib import Path

from tests.repositories import Files, Repository

MERGE = "refs/pull/7/merge"


def open_pull_request(folder: Path, before: Files, after: Files) -> tuple[str, str]:
    """Makes `main`, the branch `bump` and GitHub's merge of the two. Returns the hashes of the base and the head."""
    origin = Repository(folder)
    base = origin.commit("Start", before)
    origin.branch("bump")
    head = origin.commit("Bump", after)
    origin.git("switch", "--quiet", "--detach", "main")
    origin.git("update-ref", MERGE, origin.merge("bump"))
    origin.switch("main")
    return base, head


def shallow_checkout(origin: Path, folder: Path, ref: str = MERGE) -> Path:
    """One commit and no branch, as actions/checkout leaves it."""
    checkout = Repository(folder)
    checkout.git("remote", "add", "origin", origin.as_uri())
    checkout.git("fetch", "--quiet", "--no-tags", "--depth=1", "origin", ref)
    checkout.git("switch", "--quiet", "--detach", "FETCH_HEAD")
    return folder
