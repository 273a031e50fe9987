"""The commit that a branch started from, fetched if a shallow checkout lacks it, and its files."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from repro import progress
from repro.envs.lockfiles.document import LIMIT_MB, Document
from repro.errors import BadInput, MachineTrouble
from repro.git.calls import Git, GitFailed
from repro.git.clones import Clone, changed_since, lend_history
from repro.offline import index_only
from repro.scenario.text import decode

_DEPTHS = (50, 500, 5000)
_NOT_ON_REMOTE = re.compile(r"couldn't find remote ref|not our ref|invalid refspec|unadvertised object", re.I)


@dataclass(frozen=True)
class Checkout:
    root: Path
    git: Git
    """What it fetches is kept for as long as this object, and the user's repository is only read."""
    clone: Clone

    @classmethod
    def around(cls, directory: Path) -> "Checkout":
        clone, root = _clone_at(directory)
        folder = tempfile.mkdtemp(prefix="repro-git-")
        checkout = cls(root, clone.stand_in(Path(folder)), clone)
        weakref.finalize(checkout, shutil.rmtree, folder, ignore_errors=True)
        return checkout

    @classmethod
    def of_job(cls, directory: Path, variables: Mapping[str, str]) -> "Checkout":
        """A workflow's own checkout. Fetches go into it, since the steps that need them have no token."""
        clone, root = _clone_at(directory)
        return cls(root, Git(root, variables), clone)

    def answer(self, *words: str) -> str | None:
        return self.git.answer(*words)

    def commit(self, ref: str) -> str | None:
        question = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        # Only the repository itself knows its reflogs, its current branch and ORIG_HEAD.
        return self.clone.git.answer(*question) or self.answer(*question)

    def parents(self) -> list[str]:
        """HEAD's parents, read from the commit itself, because a shallow checkout says that it has none."""
        header = (self.answer("cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
        return re.findall(r"^parent ([0-9a-f]+)$", header, re.M)

    def base(self, ref: str) -> "Commit":
        """Where HEAD left `ref`. What `ref` has gained since is no part of the bump."""
        if ref.startswith("-") or not ref.strip() or ":" in ref:
            raise BadInput(f"--base {ref} is not a git ref.", "Name a branch, a tag or a commit, such as origin/main.")
        tip = self.commit(ref) or self.commit(f"origin/{ref}") or self._fetched(ref)
        if tip in self.parents():
            return Commit(self, tip)
        for depth in (*_DEPTHS, None):
            if start := self.answer("merge-base", tip, "HEAD"):
                return Commit(self, start)
            if depth is None or not self._is_shallow():
                break
            self._deepen(depth, tip)
        raise BadInput(
            f"HEAD and {ref} have no commit in common here.",
            "Fetch their history with `git fetch --unshallow`, or name the two files with --before and --after.",
        )

    def changed_since(self, commit: str) -> set[Path]:
        """Files that differ in the working tree, and those that are new and not ignored."""
        return {self.root / name for name in changed_since(self.git, commit)}

    def _is_shallow(self) -> bool:
        return self.answer("rev-parse", "--is-shallow-repository") == "true"

    def _fetched(self, ref: str) -> str:
        unknown = BadInput(f"git does not know the ref {ref}.", "Check its spelling, or fetch it first.")
        if relative := re.fullmatch(r"(?:HEAD|@)(?:[~^](\d{0,3}))", ref):
            if self._is_shallow():
                self._deepen(int(relative[1] or 1))
            found = self.commit(ref)
        else:
            remote, _, branch = ref.removeprefix("refs/remotes/").partition("/")
            if not branch or remote not in (self.answer("remote") or "").split():
                remote, branch = "origin", ref
            depth = ["--depth=1"] if self._is_shallow() else []
            found = self.answer("rev-parse", "FETCH_HEAD^{commit}") if self._fetch(remote, depth, [branch]) else None
        if found is None:
            raise unknown
        return found

    def _deepen(self, depth: int, *tips: str) -> None:
        # A commit that was made here is unknown to the remote, which then refuses the whole request.
        for wanted in ([self.commit("HEAD") or "HEAD", *tips], tips, ()):
            if self._fetch("origin", [f"--deepen={depth}"], list(wanted)):
                return

    def _fetch(self, remote: str, options: list[str], refs: list[str]) -> bool:
        url = self.answer("ls-remote", "--get-url", remote)
        if url is None or url == remote:
            return False
        if index_only() and not (url.startswith("file:") or (self.root / url).is_dir()):
            raise BadInput(
                f"The base is not in this checkout, and REPRO_INDEX_ONLY forbids fetching it from {remote}.",
                "Fetch it first, for example with `git fetch --unshallow`.",
            )
        try:
            with progress.Activity(f"fetching the base from {remote}"):
                self.git.text("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *options, "--", remote, *refs)
        except GitFailed as error:
            if _NOT_ON_REMOTE.search(error.output):
                return False
            raise MachineTrouble(
                f"Cannot fetch the base from {remote}: {error.output.splitlines()[0]}",
                "Try again, or check out with the history (`fetch-depth: 0` in a workflow).",
            ) from None
        return True


@dataclass(frozen=True)
class Commit:
    """A commit's files, under the paths that they would have in the checkout."""

    checkout: Checkout
    hash: str

    def open(self, path: Path) -> Document | None:
        if not path.is_relative_to(self.checkout.root) or "\n" in str(path):
            return None
        inside = path.relative_to(self.checkout.root).as_posix()
        found = self.checkout.git.data("cat-file", "--batch", "--follow-symlinks", stdin=f"{self.hash}:{inside}\n")
        header, _, data = found.partition(b"\n")
        if not re.fullmatch(rb"[0-9a-f]+ blob \d+", header):
            return None
        name = f"{inside} at {self.hash[:9]}"
        return Document(self, path, name, decode(data[:-1], name, LIMIT_MB))

    def copy_to(self, folder: Path, only: Path | None = None) -> None:
        """Writes out its files, or the one named. With all of them go the tags, from which builds take a version."""
        with tempfile.TemporaryDirectory(prefix="repro-git-") as scratch:
            git = self.checkout.git.with_variables(GIT_INDEX_FILE=f"{scratch}/index")
            git.text("read-tree", self.hash)
            git.answer("checkout-index", f"--prefix={folder}/", *(("--", str(only)) if only else ("--all",)))
        if only is None:
            lend_history(self.checkout.root, folder)

    def files_in(self, folder: Path) -> list[Path]:
        if not folder.is_relative_to(self.checkout.root):
            return []
        inside = "/".join(folder.relative_to(self.checkout.root).parts)
        names = self.checkout.answer("ls-tree", "--name-only", "-z", f"{self.hash}:{inside}") or ""
        return sorted(folder / name for name in names.split("\0") if name)


def _clone_at(directory: Path) -> tuple[Clone, Path]:
    try:
        clone = Clone.at(directory)
        if clone.working_folder:
            return clone, clone.working_folder
        why = "it has no working files"
    except GitFailed as error:
        why = error.output.splitlines()[0]
    raise BadInput(
        f"git finds no repository at {directory}: {why}",
        "Run in the project's checkout, or name the two files with --before and --after.",
    )
