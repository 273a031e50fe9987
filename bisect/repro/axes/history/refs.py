"""Turns what a user types into a commit: a hash, a tag, a branch, a pull request or a working folder."""

import os
import re
from pathlib import Path

from repro.axes.history.log import commit_at
from repro.axes.history.mirror import Mirror
from repro.envs import cache
from repro.errors import BadInput, nearest_choice
from repro.git.calls import Git, GitFailed
from repro.git.clones import Clone

UNCOMMITTED = "Uncommitted changes"
"""The subject of a commit that stands for a working folder."""

_PULL_REQUEST = re.compile(r"(?:[#!]|(?:pr|pull|mr)[/#: -]{0,2})(\d{1,9})(?:/head)?", re.I)
_PULL_REQUEST_PAGE = re.compile(r"(https?://\S{1,300}?)(?:/-)?/(?:pulls?|merge_requests)/(\d{1,9})(?:[/?#]\S*)?")
_COMMIT_PAGE = re.compile(r"(https?://\S{1,300}?)(?:/-)?/commits?/([0-9a-f]{7,64})(?:[/?#]\S*)?")
_HASH = re.compile(r"[0-9a-fA-F]{7,64}")
_FOLDER_STARTS = ("/", "./", "../", "~")


def pull_request_number(typed: str) -> int | None:
    if page := _PULL_REQUEST_PAGE.fullmatch(typed):
        return int(page[2])
    return int(short[1]) if (short := _PULL_REQUEST.fullmatch(typed)) else None


def repository_of_page(typed: str) -> str | None:
    """The repository that the URL of a pull request or of a commit belongs to."""
    page = _PULL_REQUEST_PAGE.fullmatch(typed) or _COMMIT_PAGE.fullmatch(typed)
    return page[1] if page else None


def working_folder(typed: str) -> Path | None:
    """The folder that a point names. A bare name such as `main` is one only if it holds a project."""
    path = Path(os.path.expanduser(typed))
    if typed in (".", "..") or typed.startswith(_FOLDER_STARTS):
        if not os.path.isdir(path):
            raise BadInput(f"{typed} is not a folder.", "Give the package's working folder, or a git ref.")
        return path.resolve()
    is_project = typed and any(os.path.isfile(path / name) for name in ("pyproject.toml", "setup.py"))
    return path.resolve() if is_project else None


def refs_of(mirror: Mirror, kind: str) -> dict[str, str]:
    """`heads`, `tags` or `remotes` by their short names, each with the commit that it names."""
    folders = (f"refs/fetched/{kind}/", f"refs/{kind}/")
    listed = mirror.git.text("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", *folders)
    rows = (line.split(" ") for line in listed.split("\n") if line)
    return {name.partition(f"/{kind}/")[2]: peeled or direct for name, direct, peeled in rows}


def resolve(mirror: Mirror, typed: str) -> str:
    if (commit := find(mirror, typed)) is not None:
        return commit
    if mirror.cut_off:
        raise too_shallow(mirror, f"{typed} is not in it")
    if (number := pull_request_number(typed)) is not None:
        step = f"Check the number, or fetch it: git fetch origin pull/{number}/head:refs/pull/{number}/head"
        raise BadInput(f"{mirror.name} has no pull request {number}.", step)
    names = [name for kind in ("heads", "tags", "remotes") for name in refs_of(mirror, kind)]
    nearest = nearest_choice(typed[:200], names)
    if not nearest.startswith("Did you mean"):
        nearest = "Check the name, or fetch it into that clone." if mirror.clone else "Check the name."
    raise BadInput(f"{mirror.name} has no commit, tag or branch named {typed}.", nearest)


def find(mirror: Mirror, typed: str) -> str | None:
    """The commit that a ref names now, fetched if need be."""
    typed = page[2] if (page := _COMMIT_PAGE.fullmatch(typed.strip())) else typed.strip()
    if not typed or typed.startswith(("-", "^")) or not typed.isprintable():
        return None
    if (number := pull_request_number(typed)) is not None:
        return _peeled(mirror, f"refs/heads/{typed}") or _pull_request(mirror, number)
    if fixed := _peeled(mirror, typed if _HASH.fullmatch(typed) else f"refs/tags/{typed}"):
        return fixed
    if mirror.clone is None:
        mirror.refresh()  # A branch may have moved since the last run.
    found = _named(mirror, typed) or (_named(mirror, typed) if mirror.refresh() else None)
    if found is None and _HASH.fullmatch(typed) and len(typed) in (40, 64):
        mirror.fetch_ref(typed, f"refs/fetched/commits/{typed}")
        return _peeled(mirror, typed)
    return found


def too_shallow(mirror: Mirror, what: str) -> BadInput:
    return BadInput(
        f"{mirror.name} is a shallow clone, and {what}.",
        "Run `git fetch --unshallow --tags` there (with actions/checkout, set `fetch-depth: 0`).",
    )


def mirror_around(folder: Path) -> Mirror:
    """The mirror of the repository that a working folder belongs to."""
    clone = _clone_around(folder)
    return Mirror.of_clone(clone) if clone else Mirror.empty(str(folder))


def snapshot(mirror: Mirror, folder: Path) -> str:
    """A commit with the folder's files as they are now, ignored ones apart. It is made in the mirror alone."""
    clone = _clone_around(folder)
    root = clone.working_folder if clone and clone.working_folder else folder
    head = clone.git.answer("rev-parse", "--quiet", "--verify", "HEAD") if clone else None
    if clone:
        mirror.borrow_from(clone)
    with cache.temporary_folder("builds") as scratch, cache.changing(mirror.path):
        if clone:
            git = clone.stand_in(scratch)
        else:
            variables = {"GIT_WORK_TREE": str(root), "GIT_INDEX_FILE": str(scratch / "index")}
            git = Git(root, {**mirror.git.variables, **variables}, [("core.bare", "false")])
        git = git.with_variables(GIT_OBJECT_DIRECTORY=str(mirror.own_objects), GIT_NO_LAZY_FETCH="1")
        git = git.with_settings(("core.safecrlf", "false"))
        try:
            git.text("add", "--all")
        except GitFailed as error:
            raise BadInput(f"Cannot read {root}: {error.output}", "Check the files' permissions.") from None
        tree = git.line("write-tree", "--missing-ok")
        if head and mirror.git.line("rev-parse", f"{head}^{{tree}}") == tree:
            return head
        # The time is borrowed, so that the same files give the same commit, and a run on them resumes.
        seconds = commit_at(mirror, head).committed.timestamp() if head else 0
        who = f"repro <> {seconds:.0f} +0000"
        parent = f"parent {head}\n" if head else ""
        text = f"tree {tree}\n{parent}author {who}\ncommitter {who}\n\n{UNCOMMITTED}\n"
        return git.line("hash-object", "-w", "-t", "commit", "--stdin", stdin=text)


def _clone_around(folder: Path) -> Clone | None:
    try:
        clone = Clone.at(folder)
    except GitFailed:
        return None
    if clone.working_folder is None:
        raise BadInput(f"{folder} is a repository without working files.", "Give it as --repo, and name a ref.")
    # An unpacked source archive may lie in a folder that the enclosing repository ignores.
    return None if folder != clone.working_folder and clone.ignored(folder, [""]) else clone


def _pull_request(mirror: Mirror, number: int) -> str | None:
    sources = (f"refs/pull/{number}/head", f"refs/merge-requests/{number}/head")
    kept = (*sources, f"refs/remotes/origin/pr/{number}", f"refs/remotes/pull/{number}/head")
    if found := next(filter(None, (_peeled(mirror, name) for name in kept)), None):
        return found
    fetched = f"refs/fetched/pull/{number}"
    for source in reversed(sources) if "gitlab" in (mirror.url or "") else sources:
        mirror.fetch_ref(source, fetched)
        if found := _peeled(mirror, fetched):
            return found
    return None


def _named(mirror: Mirror, typed: str) -> str | None:
    places = ("", "refs/remotes/upstream/", "refs/remotes/origin/", "refs/fetched/tags/", "refs/fetched/heads/")
    names = [place + typed for place in places]
    if mirror.clone is None and typed.startswith("origin/"):
        names.append(typed.removeprefix("origin/"))
    return next(filter(None, (_peeled(mirror, name) for name in names)), None)


def _peeled(mirror: Mirror, name: str) -> str | None:
    found = mirror.git.answer("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}")
    return found if found and _HASH.fullmatch(found) else None
