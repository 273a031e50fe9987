"""Finds the commit of a release: by its tag, or else by its files and the version in the source."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.axes.history.log import Commit, commits, edits
from repro.axes.history.mirror import Mirror
from repro.axes.history.refs import refs_of, too_shallow
from repro.axes.history.tree import blob_id, entries_at
from repro.envs import cache
from repro.errors import BadInput

_PLAIN_WORDS = {"v", "ver", "version", "r", "rel", "release", "releases", "tag", "tags", "py", "python", "stable"}
_BRANCHES = ("--branches", "--tags", "--remotes", "--glob=refs/fetched/heads/*", "--glob=refs/fetched/tags/*")
_BEFORE_UPLOAD, _AFTER_UPLOAD = timedelta(days=45), timedelta(days=7)
_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "VERSION", "version.txt", "Cargo.toml", "meson.build")
_VERSION_MODULES = ("__init__.py", "_version.py", "version.py", "__version__.py", "__about__.py", "VERSION")
_DECLARED = re.compile(
    r"""(?im)(?:(?<![\w-])_{0,2}version_{0,2}["']?[ \t]{0,9}(?::[ \t]?str[ \t]?)?[=:][ \t]{0,9}["']?|\A)"""
    r"(\d{1,9}\.\d[\w.+-]{0,40})"
)


@dataclass(frozen=True)
class Match:
    commit: str
    tag: str | None = None
    differing: int = 0
    """How many files differ between the release and this commit, which is then only the nearest one."""
    later: tuple[str, ...] = ()
    """Descendants to try if the commit does not behave as the release does, which may hold later changes."""


def tagged(mirror: Mirror, name: str, version: str) -> Match | None:
    tags = refs_of(mirror, "tags")
    tag = tag_for(name, version, list(tags))
    if tag is None:
        return tagged(mirror, name, version) if mirror.refresh() else None
    commit = mirror.git.answer("rev-parse", "--quiet", "--verify", f"{tags[tag]}^{{commit}}")
    return Match(commit, tag) if commit else None


def tag_for(name: str, version: str, tags: Sequence[str]) -> str | None:
    """The tag that spells this release, such as v1.2, 1.2.0, demo-1.2, demo/v1.2, demo@1.2 or rel_1_2."""
    wanted = Version(Version(version).public)
    own_name = re.compile(r"(?<![a-z0-9])" + "[-_.]?".join(map(re.escape, canonicalize_name(name).split("-"))))
    ranked = []
    for tag in tags:
        rest, named = own_name.subn("", tag.lower(), count=1)
        prefix, number = re.split(r"(?=\d)", f"{rest} 0", maxsplit=1)
        number = number.removesuffix(" 0")
        if number != "0" and set(re.findall(r"[a-z]+", prefix)) <= _PLAIN_WORDS:
            spellings = (number, re.sub(r"(?<=\d)[_-](?=\d)", ".", re.sub(r"[.-](?:final|release)$", "", number)))
            if wanted in map(_version, spellings):
                # In a repository of several packages, a tag that names this one outranks a plain one.
                ranked.append((not named, "py" not in prefix, number != version, len(tag), tag))
    return min(ranked)[-1] if ranked else None


def matched(mirror: Mirror, name: str, version: str, installed: Path, uploaded: datetime | None) -> Match:
    """The commit that is nearest to a release's installed files."""
    tips = mirror.git.text("rev-parse", *_BRANCHES).split()
    kept = cache.area("matches") / cache.digest(name, version, installed.name, uploaded, tips, sorted(mirror.cut_off))
    if fields := cache.read_note(kept):
        return Match(**fields | {"later": tuple(fields["later"])})
    match = _Release(mirror, version, installed, uploaded, tips[0]).nearest() if tips else None
    if mirror.cut_off and (match is None or match.differing):
        raise too_shallow(mirror, f"{name} {version} is not in it")
    if match is None:
        raise BadInput(
            f"{mirror.name} has no tag for {name} {version}, and no commit that is like its files.",
            "Check that the repository is this package's and is up to date, or give commits as --good and --bad.",
        )
    cache.write_note(kept, asdict(match))
    return match


class _Release:
    def __init__(self, mirror: Mirror, version: str, installed: Path, uploaded: datetime | None, like: str) -> None:
        self.mirror = mirror
        self.version = Version(Version(version).public)
        self.uploaded = uploaded
        self.blobs = {
            path.relative_to(installed).as_posix(): _blob_ids(path.read_bytes(), like)
            for top in installed.iterdir()
            if top.name not in ("bin", "__pycache__") and top.suffix != ".dist-info" and not top.name.startswith(".")
            for path in (top.rglob("*.py") if top.is_dir() else [top] if top.suffix == ".py" else [])
        }
        self.tops = sorted({path.partition("/")[0] for path in self.blobs})

    def nearest(self) -> Match | None:
        if self.uploaded:
            ends = (self.uploaded - _BEFORE_UPLOAD).timestamp(), (self.uploaded + _AFTER_UPLOAD).timestamp()
            match, certain = self._among(f"--max-age={ends[0]:.0f}", f"--min-age={ends[1]:.0f}")
            if certain:
                return match
        return self._among()[0]

    def _among(self, *limits: str) -> tuple[Match | None, bool]:
        """The nearest of these commits, and whether looking further is needless."""
        found = commits(self.mirror, "--date-order", "--reverse", *limits, *_BRANCHES)
        if not found:
            return None, False
        files = {path: entry.blob for path, entry in entries_at(self.mirror, found[-1].hash).items()}
        prefixes = self._prefixes(files)
        distances = self._distances(found, files, prefixes)
        least = min(distances.values())
        nearest = [commit for commit in found if distances[commit.hash] == least]
        declared = self._declared(nearest, prefixes)
        exact = [commit for commit in nearest if self.version in declared[commit.hash]]
        series = [c for c in nearest if any(v.release[:2] == self.version.release[:2] for v in declared[c.hash])]
        if not (exact or series) and (not self.blobs or least > len(self.blobs) // 4):
            return None, False
        choices = exact or series or nearest
        uploaded = [commit for commit in choices if self.uploaded and commit.committed <= self.uploaded]
        best = uploaded[-1] if uploaded else choices[0]
        inside = all(parent in distances for parent in nearest[0].parents) and nearest[-1] is not found[-1]
        certain = inside or (bool(exact) and least == 0)
        return Match(best.hash, None, least, self._later(best, found)), certain

    def _prefixes(self, files: Mapping[str, str]) -> list[str]:
        """The folders that may hold the package, which can move in the course of history."""
        votes: Counter[str] = Counter()
        for path in files:
            steps = path.split("/")
            for depth, step in enumerate(steps):
                if step in self.tops and "/".join(steps[depth:]) in self.blobs:
                    votes[path.removesuffix("/".join(steps[depth:]))] += 1
        return list(dict.fromkeys([*(prefix for prefix, _ in votes.most_common(1)), "src/", "lib/", ""]))

    def _distances(self, found: Sequence[Commit], last: Mapping[str, str], prefixes: Sequence[str]) -> dict[str, int]:
        """How many Python files differ from the release's, in each commit. Each follows from a parent's by its diff."""
        places = {prefix + top: prefix for prefix in prefixes for top in self.tops}
        released = {prefix + path: blobs for prefix in prefixes for path, blobs in self.blobs.items()}

        def cost(path: str, blob: str | None) -> int:
            """Measured from an empty commit, which lacks every released file."""
            if blob is None or not path.endswith(".py"):
                return 0
            return -(blob in released[path]) if path in released else 1

        inside = tuple(f"{place}/" for place in places)
        own = (cost(path, blob) for path, blob in last.items() if path in places or path.startswith(inside))
        distances = {found[-1].hash: len(self.blobs) + sum(own)}
        listed = {commit.hash for commit in found}
        steps = [(c.parents[0] if c.parents and c.parents[0] in listed else found[-1].hash, c.hash) for c in found[:-1]]
        if not places:
            return dict.fromkeys(listed, 0)
        for (before, after), changed in zip(steps, edits(self.mirror, steps, list(places)), strict=True):
            distances[after] = distances[before] + sum(cost(e.path, e.after) - cost(e.path, e.before) for e in changed)
        return distances

    def _declared(self, found: Sequence[Commit], prefixes: Sequence[str]) -> dict[str, set[Version]]:
        """The versions that each commit's source spells out."""
        roots = {"", prefixes[0], posixpath.dirname(prefixes[0].rstrip("/"))}
        paths = {posixpath.join(root, name) for root in roots for name in _PROJECT_FILES}
        for place in (prefix + top for prefix in prefixes for top in self.tops[:5]):
            paths |= {place} if place.endswith(".py") else {f"{place}/{name}" for name in _VERSION_MODULES}
        first = {path: e.blob for path, e in entries_at(self.mirror, found[0].hash).items() if path in paths}
        held = {found[0].hash: first}
        steps = [(found[0].hash, commit.hash) for commit in found[1:]]
        for (_, commit), changed in zip(steps, edits(self.mirror, steps, sorted(paths)), strict=True):
            now = first | {edit.path: edit.after or "" for edit in changed if edit.path in paths}
            held[commit] = {path: blob for path, blob in now.items() if blob}
        spelled = {
            blob: set(filter(None, map(_version, _DECLARED.findall(content.decode(errors="replace")))))
            for blob, content in self.mirror.blobs(blob for files in held.values() for blob in files.values())
        }
        return {commit: set().union(*(spelled[blob] for blob in files.values())) for commit, files in held.items()}

    def _later(self, best: Commit, found: Sequence[Commit]) -> tuple[str, ...]:
        """On the longest line of descendants, the last before the upload, and the last of the week after it."""
        depths = {best.hash: 0}
        for commit in found:
            if above := [depths[parent] for parent in commit.parents if parent in depths]:
                depths[commit.hash] = max(above) + 1
        moment = self.uploaded or best.committed + _BEFORE_UPLOAD
        lasts = (
            max(
                (c.hash for c in found if c.hash in depths and c.committed <= limit), key=depths.__getitem__, default=""
            )
            for limit in (moment, moment + _AFTER_UPLOAD)
        )
        return tuple(dict.fromkeys(commit for commit in lasts if commit and commit != best.hash))


def _blob_ids(content: bytes, like: str) -> set[str]:
    """A wheel that was built on Windows may have other line ends than its repository."""
    return {
        blob_id(form, like) for form in ([content, content.replace(b"\r\n", b"\n")] if b"\r" in content else [content])
    }


def _version(text: str) -> Version | None:
    try:
        return Version(text) if len(text) < 100 else None
    except ValueError:
        return None
