"""The cached mirror of a repository. Every command runs there, so a user's clone is only ever read.

A URL is fetched without its files, which come in batches when they are needed. A local clone lends its objects
through git's alternates, so nothing is copied.
"""

import os
import re
import threading
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

from repro import progress
from repro.axes.history.addresses import clone_url, is_url, without_credentials
from repro.envs import cache
from repro.errors import BadInput, MachineTrouble, ReproError
from repro.git.calls import Git, GitFailed
from repro.git.clones import Clone, start

_REFUSED = re.compile(
    r"not found|does not appear to be a git repo|Authentication failed|could not read Username|Permission denied"
    r"|returned error: 40[134]|is this a git repository|Unable to find remote helper|not a git command|not allowed"
    r"|couldn't find remote ref|protocol '.{0,40}' is not supported|URL rejected|is not a valid|strange \w+",
)


class Mirror:
    def __init__(self, name: str, path: Path, url: str | None = None, clone: Clone | None = None) -> None:
        self.name = name
        """The repository as messages name it, without credentials."""
        self.path = path
        self.clone = clone
        self.git = Git(path, {"GIT_DIR": str(path)})
        self._url = url
        self._fetched: set[tuple[str, ...]] = set()
        self._fetching = threading.RLock()

    @classmethod
    def open(cls, address: str, folder: Path = Path()) -> "Mirror":
        """The mirror of a URL, or of a clone whose path may be relative to `folder`."""
        address = address.strip()
        if not address or address.startswith("-") or not address.isprintable():
            raise BadInput(f"{address!r} is not a repository.", "Give --repo a git URL or the folder of a clone.")
        local = folder / os.path.expanduser(address)
        if os.path.exists(local) or not is_url(clone_url(address)):
            return cls._of_folder(local)
        return cls._of_url(clone_url(address))

    @classmethod
    def of_clone(cls, clone: Clone) -> "Mirror":
        shown = clone.working_folder or clone.git_folder
        path = cache.area("mirrors") / _folder_name(shown.name, str(clone.git_folder), clone.object_format)
        mirror = cls(str(shown), cache.build_once(path, lambda draft: _start(draft, clone.object_format)), clone=clone)
        mirror.borrow_from(clone)
        with cache.changing(path):
            mirror._copy_refs(clone)
        return mirror

    @classmethod
    def empty(cls, name: str) -> "Mirror":
        """Somewhere to record a working folder that is in no repository."""
        return cls(name, cache.build_once(cache.area("mirrors") / "folders", _start))

    @classmethod
    def _of_folder(cls, folder: Path) -> "Mirror":
        try:
            clone = Clone.at(folder)
        except GitFailed as error:
            if "dubious ownership" in error.output:
                raise BadInput(f"git does not trust {folder}.", error.output) from None
            cause = "is not a git repository" if os.path.exists(folder) else "does not exist"
            raise BadInput(f"{folder} {cause}.", "Give --repo a git URL or the folder of a clone.") from None
        return cls.of_clone(clone)

    @classmethod
    def _of_url(cls, url: str) -> "Mirror":
        name = without_credentials(url)
        plain = name.rstrip("/").removesuffix(".git")
        mirror = cls(name, cache.area("mirrors") / _folder_name(plain.rpartition("/")[2], plain), url)

        def fetch(draft: Path) -> None:
            if not mirror.may_fetch:
                raise BadInput(
                    f"{name} is not mirrored here, and REPRO_INDEX_ONLY forbids fetching it.",
                    "Give a local clone with --repo PATH.",
                )
            _start(draft)
            cls(name, draft, url)._fetch_refs(mirror._refspecs)
            mirror._fetched.add(mirror._refspecs)

        cache.build_once(mirror.path, fetch, vouch=lambda _: mirror._passes_fsck())
        return mirror

    @property
    def url(self) -> str | None:
        """Where missing commits and files come from. It may hold credentials."""
        return self._url or (_upstream(self.clone) if self.clone else None)

    @property
    def may_fetch(self) -> bool:
        url = self.url
        return url is not None and (not cache.index_only() or url.startswith("file://") or not is_url(url))

    @property
    def own_objects(self) -> Path:
        """Objects made from working folders. Written here, git cannot see a user's copies and renew their times."""
        return self.path / "objects" / "own"

    @property
    def cut_off(self) -> frozenset[str]:
        """The commits whose parents a shallow clone lacks."""
        return frozenset(_lines(self.path / "shallow"))

    def borrow_from(self, clone: Clone) -> None:
        listing = self.path / "objects" / "info" / "alternates"
        with cache.changing(self.path):
            known = _lines(listing)
            wanted = [line for line in known if (self.path / "objects" / line).is_dir()]
            wanted = list(dict.fromkeys([*wanted, str(clone.shared_folder / "objects")]))
            if wanted != known:
                cache.write_whole(listing, "".join(f"{line}\n" for line in wanted))

    def refresh(self) -> bool:
        """Fetches the branches and tags, at most once in a run. Returns whether it did so now."""
        if self.clone is None:
            return self._fetch_once(self._refspecs, "--prune")
        # A whole clone is taken as the user keeps it. Only a shallow one is completed.
        return bool(self.cut_off) and self._fetch_once(self._refspecs, "--unshallow")

    def fetch_ref(self, source: str, target: str) -> None:
        """Fetches one ref or commit, if the remote has it."""
        try:
            self._fetch_once((f"+{source}:{target}",))
        except ReproError as error:
            if not re.search(r"couldn't find remote ref|not our ref|unadvertised object", error.cause):
                raise

    def blobs(self, ids: Iterable[str]) -> Iterator[tuple[str, bytes]]:
        """The contents of files, in any order."""
        missing = yield from self._read(list(dict.fromkeys(ids)))
        if missing:
            self._fetch_blobs(missing)
            if (yield from self._read(missing)):
                raise self._lacks_files()

    def have_blobs(self, ids: Iterable[str]) -> None:
        """Fetches those of these files that the mirror lacks."""
        found = self.git.text("cat-file", "--batch-check=%(objectname)", stdin="".join(f"{blob}\n" for blob in ids))
        if missing := [line.split()[0] for line in found.splitlines() if line.endswith(" missing")]:
            self._fetch_blobs(missing)

    def _read(self, ids: list[str]) -> Generator[tuple[str, bytes], None, list[str]]:
        missing: list[str] = []
        if ids:
            with self.git.stream("cat-file", "--batch", "--buffer", stdin="".join(f"{i}\n" for i in ids)) as output:
                for blob, header in zip(ids, iter(output.readline, b""), strict=False):
                    if header.endswith(b" missing\n"):
                        missing.append(blob)
                        continue
                    size = int(header.split()[2])
                    content = output.read(size)
                    if output.read(1):  # Otherwise git died half-way, which leaving the block reports.
                        yield blob, content
        return missing

    def _fetch_blobs(self, ids: list[str]) -> None:
        if not self.may_fetch:
            raise self._lacks_files()
        with progress.Activity(f"fetching {len(ids)} files from {self.name}"), cache.changing(self.path):
            self._fetch("--stdin", stdin="".join(f"{blob}\n" for blob in ids), negotiate=False)

    def _lacks_files(self) -> ReproError:
        why = "REPRO_INDEX_ONLY forbids fetching them" if self.url and not self.may_fetch else "they cannot be fetched"
        return BadInput(f"The mirror of {self.name} lacks files, and {why}.", "Give a full clone with --repo PATH.")

    @property
    def _refspecs(self) -> tuple[str, ...]:
        if self.clone:
            return "+refs/heads/*:refs/fetched/heads/*", "+refs/tags/*:refs/fetched/tags/*"
        return "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"

    def _fetch_once(self, refspecs: tuple[str, ...], *options: str) -> bool:
        with self._fetching:
            if refspecs in self._fetched or not self.may_fetch:
                return False
            self._fetched.add(refspecs)
            with cache.changing(self.path):
                self._fetch_refs(refspecs, *options)
            return True

    def _fetch_refs(self, refspecs: tuple[str, ...], *options: str) -> None:
        with progress.Activity(f"fetching the history of {self.name}"):
            self._fetch(*options, "--", *refspecs)
            if refspecs == self._refspecs and self.clone is None:
                self._follow_head()

    def _passes_fsck(self) -> bool:
        """It takes seconds, and fetching the history again would take minutes."""
        with progress.Activity(f"checking the mirror of {self.name}"):
            git = self._connected().with_variables(GIT_NO_LAZY_FETCH="1")
            # Many real histories have commits that fsck finds malformed, which is no damage.
            is_sound = git.answer("fsck", "--connectivity-only", "--no-dangling", "--no-progress") is not None
            packs = map(str, self.path.glob("objects/pack/*.idx"))
            return is_sound and all(git.answer("verify-pack", pack) is not None for pack in packs)

    def _follow_head(self) -> None:
        listed = self._connected().answer("ls-remote", "--symref", "origin", "HEAD") or ""
        if head := re.match(r"ref: (refs/heads/\S+)", listed):
            self.git.text("symbolic-ref", "HEAD", head[1])

    def _fetch(self, *args: str, stdin: str = "", negotiate: bool = True) -> None:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
        try:
            self._connected(negotiate).text("fetch", *options, "origin", *args, stdin=stdin)
        except GitFailed as error:
            cause = f"Cannot fetch {without_credentials(self.url or self.name)}: {error.output}"
            if _REFUSED.search(error.output):
                raise BadInput(cause, "Check the address and git's credentials, or give --repo PATH.") from None
            raise MachineTrouble(cause, "Run the same command again, or give a local clone with --repo PATH.") from None

    def _connected(self, negotiate: bool = True) -> Git:
        """Only these calls know the remote, so no other can reach the network or fetch files one at a time."""
        settings = {
            "remote.origin.url": self.url or "",
            "remote.origin.promisor": "true",
            "remote.origin.partialCloneFilter": "blob:none",
            "fetch.negotiationAlgorithm": "consecutive" if negotiate else "noop",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "300",
        }
        return self.git.with_settings(*settings.items())

    def _copy_refs(self, clone: Clone) -> None:
        clone.copy_refs(self.path)
        edges = {*_lines(clone.shared_folder / "shallow"), *self.cut_off}
        if cut_off := sorted(commit for commit in edges if self._lacks_parents(commit)):
            cache.write_whole(self.path / "shallow", "".join(f"{commit}\n" for commit in cut_off))
        else:
            (self.path / "shallow").unlink(missing_ok=True)

    def _lacks_parents(self, commit: str) -> bool:
        header = (self.git.answer("cat-file", "commit", commit) or "").partition("\n\n")[0]
        parents = re.findall(r"^parent (\w+)$", header, re.M)
        return any(self.git.answer("cat-file", "-e", parent) is None for parent in parents)


def _start(folder: Path, object_format: str = "sha1") -> None:
    start(folder, object_format)
    (folder / "objects" / "own").mkdir()
    (folder / "objects" / "info" / "alternates").write_text("own\n")


def _upstream(clone: Clone) -> str | None:
    """Where it was cloned from. A fork's `upstream` has the pull requests, so it comes first."""
    listed = clone.git.answer("config", "--get-regexp", r"^remote\..*\.url$") or ""
    urls = dict(line.partition(" ")[::2] for line in listed.splitlines())
    url = urls.get("remote.upstream.url") or urls.get("remote.origin.url") or next(iter(urls.values()), None)
    return url if url is None or is_url(url) else str((clone.working_folder or clone.git_folder) / url)


def _folder_name(readable: str, *identity: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_-]', '', readable)[:40] or 'repository'}-{cache.digest(*identity)}"


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8").splitlines()
    except FileNotFoundError:
        return []
