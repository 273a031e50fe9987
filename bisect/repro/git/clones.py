"""A user's repository, which is only read, and private stand-ins for the commands that would write to it.

Many commands that seem to read also write: `diff` refreshes the index, any reader of a split index renews its time,
filters keep stores, and a partial clone fetches what it lacks.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from repro.git.calls import Git, GitFailed, GitMissing, Setting

# These describe the folder that they were read from, or have been followed already.
_OWN_LAYOUT = re.compile(r"core\.(?:bare|worktree|repositoryformatversion)|(?:extensions|include|includeif)\..*")
# Older versions of git know only the second way.
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}


@dataclass(frozen=True)
class Clone:
    git_folder: Path
    shared_folder: Path
    """Where its objects are. It differs from `git_folder` in a linked worktree."""
    working_folder: Path | None
    object_format: str

    @classmethod
    def at(cls, folder: Path) -> "Clone":
        """The repository that holds this folder. Raises GitFailed."""
        asked = ("--absolute-git-dir", "--git-common-dir", "--show-object-format", "--is-inside-work-tree")
        own, shared, object_format, inside, *up = Git(folder).line("rev-parse", *asked, "--show-cdup").split("\n")
        working = (folder / "".join(up)).resolve() if inside == "true" else None
        return cls(Path(own), (folder / shared).resolve(), working, object_format)

    @property
    def git(self) -> Git:
        """For questions about refs, objects and settings. What needs the index or a remote goes to `stand_in`."""
        return Git(self.git_folder, {"GIT_DIR": str(self.git_folder), **_NO_FETCHING})

    def copy_refs(self, folder: Path) -> None:
        """Gives the git folder `folder` this repository's refs and HEAD, each file whole or not at all."""
        listed = (self.git.answer("show-ref", "--head") or "").split("\n")
        head = next((line.split()[0] for line in listed if line.endswith(" HEAD")), "ref: refs/heads/main")
        refs = "".join(f"{line}\n" for line in listed if " refs/" in line and line.isprintable())
        for name, text in (("packed-refs", refs), ("HEAD", f"{head}\n")):
            (folder / f"{name}.new").write_bytes(os.fsencode(text))
            (folder / f"{name}.new").replace(folder / name)

    def lend_to(self, folder: Path) -> None:
        """Makes the git folder `folder`, with this one's history, refs and index. Objects are used in place."""
        start(folder, self.object_format, bare=False)
        (folder / "objects/info/alternates").write_bytes(os.fsencode(f"{self.shared_folder / 'objects'}\n"))
        self.copy_refs(folder)
        shared = ("shallow", "info/exclude", "info/attributes")
        own = ("index", "info/sparse-checkout", *(path.name for path in self.git_folder.glob("sharedindex.*")))
        for source, names in ((self.shared_folder, shared), (self.git_folder, own)):
            for name in names:
                with suppress(FileNotFoundError, NotADirectoryError):
                    shutil.copy2(source / name, folder / name)  # git compares files' times with the index's own.

    def stand_in(self, folder: Path, variables: Mapping[str, str] | None = None) -> Git:
        """Calls that see this repository's history, settings and working files, and write to `folder` alone."""
        self.lend_to(folder)
        working = self.working_folder or folder
        git = Git(working, {"GIT_DIR": str(folder), "GIT_WORK_TREE": str(working)})
        # By difference, since the user's global settings may include others for this repository's path alone.
        theirs, ours = _settings(self.git), set(_settings(git))
        own = [each for each in theirs if each not in ours and not _OWN_LAYOUT.fullmatch(each[0])]
        filters = {key.rpartition(".")[0] for key, _ in theirs if key.startswith("filter.")}
        off = [(f"{name}.{part}", "") for name in filters for part in ("clean", "smudge", "process", "required")]
        return git.with_settings(*own, *off).with_variables(**variables or {})

    @contextmanager
    def standing_in(self) -> Iterator[Git]:
        """A stand-in for as long as the block runs."""
        with tempfile.TemporaryDirectory(prefix="repro-git-") as folder:
            yield self.stand_in(Path(folder))

    def ignored(self, folder: Path, names: Iterable[str]) -> set[str]:
        """Those of these paths, relative to one of its folders, that the repository ignores."""
        with self.standing_in() as stand_in:
            git = Git(folder, {**stand_in.variables, "GIT_LITERAL_PATHSPECS": "0"}, stand_in.settings)
            asked = "".join(f"./{name}\0" for name in names)
            found = git.answer("check-ignore", "-z", "--stdin", stdin=asked) or ""
        return {name[2:] for name in found.split("\0") if name}


def clone_around(folder: Path) -> Clone | None:
    """The repository that holds this folder, if there is one and git is here to read it."""
    try:
        return Clone.at(folder)
    except (GitFailed, GitMissing):
        return None


def lend_history(root: Path, copy: Path) -> None:
    """If `root` is the top of a repository, makes `copy` one too. Many builds take their version from its tags."""
    if (root / ".git").exists() and (clone := clone_around(root)):
        clone.lend_to(copy / ".git")


def changed_since(stand_in: Git, commit: str) -> set[str]:
    """The working files that differ from a commit's, and those that are new and not ignored."""
    # Only hashes are compared. `git diff` would fetch the old files of a partial clone, and 2.47 crashes on that.
    touched = stand_in.text("diff-files", "--name-only", "--ignore-submodules", "-z")
    stand_in.answer("update-index", "--info-only", "--add", "--remove", "--replace", "-z", "--stdin", stdin=touched)
    changed = stand_in.text("diff-index", "--name-only", "--ignore-submodules", "-z", commit, "--")
    untracked = stand_in.text("ls-files", "--others", "--exclude-standard", "-z")
    return set(f"{changed}{untracked}".split("\0")) - {""}


def start(folder: Path, object_format: str = "sha1", bare: bool = True) -> None:
    """Makes an empty git folder. It takes no call, and no template of the user's puts hooks in it."""
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    is_plain = object_format == "sha1"
    settings = f"[core]\n\trepositoryformatversion = {0 if is_plain else 1}\n\tbare = {str(bare).lower()}\n"
    (folder / "config").write_text(settings + ("" if is_plain else f"[extensions]\n\tobjectformat = {object_format}\n"))
    (folder / "HEAD").write_text("ref: refs/heads/main\n")


def _settings(git: Git) -> list[Setting]:
    entries = (entry.partition("\n") for entry in git.text("config", "--list", "--null").split("\0") if entry)
    return [(key, value if has_value else "true") for key, has_value, value in entries]
