"""Where a package's files come from. Two sources may hold different files under one name and version."""

import functools
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from repro.envs import cache, scope
from repro.envs.index_settings import IndexSettings, local_path
from repro.envs.indexes import extras, logins
from repro.envs.pages import File, files_at

_FileState = tuple[str, int, int]


def of_release(name: str, version: str, hashes: tuple[str, ...], part: str | None = None) -> str:
    """For a package from the configured indexes, or from that part of PyTorch's."""
    settings = extras.in_use()
    source = logins.without_login(f"{settings.torch_index or ''}/{part}") if part else settings.key
    own = [state for file, state in _local_files(name, settings) if file.version == version and not part]
    if own:
        return cache.digest(source, own)
    later = _upload(cache.root(), cache.digest(name, version, source), hashes) if hashes else ""
    return cache.digest(source, later) if part or later else source


def of_reference(url: str, hashes: tuple[str, ...]) -> str:
    """For a package that is given by a URL. That of a repository holds its commit."""
    if path := local_path(url):
        from repro.envs.local_files import Sources

        return Sources.at(path).digest if path.exists() else ""
    return cache.digest(sorted(hashes)) if hashes else ""


def local_state(names: Iterable[str], settings: IndexSettings) -> str:
    """Changes when a folder of wheels gains, loses or changes a file of these packages. Empty if they have none."""
    states = [state for name in sorted(set(names)) for _, state in _local_files(name, settings)]
    return cache.digest(states) if states else ""


def _local_files(name: str, settings: IndexSettings) -> list[tuple[File, _FileState]]:
    def listed() -> list[tuple[File, _FileState]]:
        pages = [*settings.find_links, *(f"{index}/{name}/" for index in settings.indexes)]
        files = [file for path in filter(None, map(local_path, pages)) for file in _listing(path).get(name, ())]
        return [(file, _state(file)) for file in files]

    return scope.once(("local files", name, settings), listed)


def _listing(path: Path) -> dict[str, list[File]]:
    changed = [os.stat(each).st_ctime_ns for each in (path, path / "index.html") if os.path.exists(each)]
    return _listing_as_of(path, tuple(changed))


@functools.lru_cache(maxsize=4096)
def _listing_as_of(path: Path, _changed: object) -> dict[str, list[File]]:
    by_package: dict[str, list[File]] = {}
    for file in files_at(path.as_uri()):
        by_package.setdefault(file.package, []).append(file)
    return by_package


def _state(file: File) -> _FileState:
    with suppress(OSError):
        if path := local_path(file.url):
            facts = path.stat()
            return file.name, facts.st_size, facts.st_ctime_ns
    return file.name + (file.sha256 or ""), 0, 0


@functools.lru_cache(maxsize=4096)
def _upload(_cache: Path, release: str, hashes: tuple[str, ...]) -> str:
    """Empty for the first files that were seen of a release. A company's index may let them be replaced.

    The hashes cannot go into the origin as they are, since one lock lists a release's every file and another just one.
    """
    path = cache.area("listings") / f"_uploads-{release}.json"
    with cache.exclusive(path):
        seen: list[list[str]] = cache.read_note(path) or []
        known = next((each for each in seen if set(each) & set(hashes)), None)
        if known is None:
            seen.append(known := sorted(hashes))
            cache.write_note(path, seen)
    return "" if known is seen[0] else cache.digest(known)
