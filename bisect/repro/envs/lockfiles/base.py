"""The commit that a branch started from, fetched if a shallow checkout lacks it, and its files."""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from repro import progress
from repro.envs.cache import index_only
from repro.envs.lockfiles.document import LIMIT_MB, Document
from repro.errors import BadInput, MachineTrouble
from repro.scenario.text import decode
from repro.secrets import redact

_DEPTHS = (50, 500, 5000)
_NOT_ON_REMOTE = re.compile(r"couldn't find remote ref|not our ref|invalid refspec|unadvertised object", re.I)


@dataclass(frozen=True)
class Checkout:
    root: Path
    variables: Mapping[str, str]
    """Added to git's environment."""

    @classmethod
    def around(cls, directory: Path, variables: Mapping[str, str] | None = None) -> "Checkout":
        found = cls(directory, {}).git("rev-parse", "--show-toplevel")
        if found.returncode:
            raise BadInput(
                f"git finds no repository at {directory}: {_complaint(found)}",
                "Run in the project's checkout, or name the two files with --before and --after.",
            )
        return cls(Path(os.fsdecode(found.stdout).rstrip("\n")), variables or {})

    def git(self, *words: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        variables = {**os.environ, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **self.variables}
        try:
            return subprocess.run(["git", "-C", self.root, *words], input=stdin, capture_output=True, env=variables)
        except FileNotFoundError:
            raise MachineTrouble("git is not installed.", "Install it, or use --before and --after.") from None

    def answer(self, *words: str) -> str | None:
        done = self.git(*words)
        return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")

    def commit(self, ref: str) -> str | None:
        return self.answer("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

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
        changed = self.answer("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", commit, "--") or ""
        untracked = self.answer("ls-files", "--others", "--exclude-standard", "-z") or ""
        return {self.root / name for name in f"{changed}\0{untracked}".split("\0") if name}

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
            found = self.commit("FETCH_HEAD") if self._fetch(remote, depth, [branch]) else None
        if found is None:
            raise unknown
        return found

    def _deepen(self, depth: int, *tips: str) -> None:
        # A commit that was made here is unknown to the remote, which then refuses the whole request.
        for wanted in ([self.commit("HEAD") or "HEAD", *tips], tips, ()):
            if self._fetch("origin", [f"--deepen={depth}"], list(wanted)):
                return

    def _fetch(self, remote: str, options: list[str], refs: list[str]) -> bool:
        url = self.answer("remote", "get-url", remote)
        if url is None:
            return False
        if index_only() and not (url.startswith("file:") or (self.root / url).is_dir()):
            raise BadInput(
                f"The base is not in this checkout, and REPRO_INDEX_ONLY forbids fetching it from {remote}.",
                "Fetch it first, for example with `git fetch --unshallow`.",
            )
        with progress.Activity(f"fetching the base from {remote}"):
            done = self.git("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *options, "--", remote, *refs)
        if done.returncode and not _NOT_ON_REMOTE.search(done.stderr.decode(errors="replace")):
            raise MachineTrouble(
                f"Cannot fetch the base from {remote}: {_complaint(done)}",
                "Try again, or check out with the history (`fetch-depth: 0` in a workflow).",
            )
        return done.returncode == 0


@dataclass(frozen=True)
class Commit:
    """A commit's files, under the paths that they would have in the checkout."""

    checkout: Checkout
    hash: str

    def open(self, path: Path) -> Document | None:
        if not path.is_relative_to(self.checkout.root) or "\n" in str(path):
            return None
        inside = path.relative_to(self.checkout.root).as_posix()
        request = os.fsencode(f"{self.hash}:{inside}\n")
        header, _, data = self.checkout.git("cat-file", "--batch", "--follow-symlinks", stdin=request).stdout.partition(
            b"\n"
        )
        if not re.fullmatch(rb"[0-9a-f]+ blob \d+", header):
            return None
        name = f"{inside} at {self.hash[:9]}"
        return Document(self, path, name, decode(data[:-1], name, LIMIT_MB))

    def files_in(self, folder: Path) -> list[Path]:
        if not folder.is_relative_to(self.checkout.root):
            return []
        inside = "/".join(folder.relative_to(self.checkout.root).parts)
        names = self.checkout.answer("ls-tree", "--name-only", "-z", f"{self.hash}:{inside}") or ""
        return sorted(folder / name for name in names.split("\0") if name)


def _complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    return redact(done.stderr.decode(errors="replace").strip().partition("\n")[0])
