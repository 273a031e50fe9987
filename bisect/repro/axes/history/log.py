"""Reads commits and what they change, many in one call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from repro.axes.history.mirror import Mirror

_FORMAT = "%H%x00%P%x00%ct%x00%at%x00%an%x00%s"
_LAST_SECOND = 253_402_300_799


@dataclass(frozen=True, slots=True)
class Commit:
    hash: str
    parents: tuple[str, ...]
    committed: datetime
    authored: datetime
    author: str
    subject: str

    @property
    def short(self) -> str:
        return self.hash[:10]


@dataclass(frozen=True, slots=True)
class Edit:
    """A file that differs between two commits, with its blob in each. None stands for absent."""

    path: str
    before: str | None
    after: str | None


def commits(mirror: Mirror, *selection: str, stdin: str = "", paths: Sequence[str] = ()) -> list[Commit]:
    """The commits that `git rev-list` selects."""
    listed = mirror.git.text("rev-list", f"--format={_FORMAT}", *selection, "--", *paths, stdin=stdin)
    found = []
    for line in readable(listed).split("\n"):
        if "\0" in line:
            commit, parents, committed, authored, author, subject = line.split("\0", 5)
            found.append(Commit(commit, tuple(parents.split()), _time(committed), _time(authored), author, subject))
    return found


def commit_at(mirror: Mirror, commit: str) -> Commit:
    return commits(mirror, "--no-walk", commit)[0]


def message_of(mirror: Mirror, commit: str) -> str:
    return readable(mirror.git.text("rev-list", "--no-walk", "--format=%B", commit, "--")).partition("\n")[2]


def is_ancestor(mirror: Mirror, older: str, newer: str) -> bool:
    return mirror.git.answer("merge-base", "--is-ancestor", older, newer) is not None


def edits(mirror: Mirror, steps: Iterable[tuple[str, str]], paths: Sequence[str] = ()) -> Iterator[list[Edit]]:
    """What differs in each step from one commit to another, in order. Only trees are read, never files."""
    asked = "".join(f"{after} {before}\n" for before, after in steps)
    options = ("--stdin", "--always", "-r", "-z", "--raw", "--no-renames", "--no-abbrev", "--ignore-submodules=none")
    fields = iter(mirror.git.text("diff-tree", *options, "--", *paths, stdin=asked).split("\0")[:-1])
    found: list[Edit] | None = None
    for field in fields:
        if field.startswith(":") and found is not None:
            before, after = (blob if blob.strip("0") else None for blob in field.split()[2:4])
            found.append(Edit(next(fields), before, after))
        else:
            if found is not None:
                yield found
            found = []
    if found is not None:
        yield found


def patch(mirror: Mirror, before: str, after: str, paths: Sequence[str] = ()) -> str:
    """The unified diff between two commits."""
    raw = mirror.git.text("diff-tree", "-r", "--raw", "--no-abbrev", "--ignore-submodules", before, after, "--", *paths)
    mirror.have_blobs(blob for line in raw.split("\n") for blob in line.split()[2:4] if blob.strip("0"))
    options = ("-r", "-p", "-M", "--no-ext-diff", "--no-textconv", "--no-color")
    return readable(mirror.git.text("diff-tree", *options, before, after, "--", *paths))


def readable(text: str) -> str:
    """Replaces the bytes that were not UTF-8, which no report could write."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _time(seconds: str) -> datetime:
    return datetime.fromtimestamp(min(int(seconds), _LAST_SECOND) if seconds.isdecimal() else 0, UTC)
