"""A package's releases, from the configured indexes."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.envs import cache, origins, scope
from repro.envs.index_settings import IndexSettings, local_path
from repro.envs.indexes import extras, times
from repro.envs.pages import File, Refused, files_at
from repro.envs.releases import Release
from repro.errors import BadInput, MachineTrouble, nearest_choice

FRESH_SECONDS = 600
_WELL_KNOWN = (
    "accelerate datasets deepspeed diffusers huggingface-hub jax numpy packaging pandas peft protobuf pytest "
    "safetensors scikit-learn scipy tensorflow timm tokenizers torch torchaudio torchvision transformers"
)
_parsed: dict[Path, tuple[float, tuple[Release, ...]]] = {}


def releases(package: str) -> tuple[Release, ...]:
    """All of them, yanked ones and pre-releases too, in version order. Empty for an unknown package."""
    name, settings = canonicalize_name(package), extras.in_use()
    if all(map(local_path, settings.sources)):
        found = _group(name, listed_files(name, settings))
    else:
        others = origins.local_state([name], settings), settings.times_index
        source = cache.digest(settings.key, others) if any(others) else settings.key
        found = cached_releases(name, source, lambda: listed_files(name, settings))
    if fallback := _fallback(name, found):
        scope.notice(fallback)
    return found


def fallback_for(name: str) -> scope.Fallback | None:
    """What stands in for the package's upload times, if its index gives none."""
    return _fallback(name, releases(name))


def _fallback(name: str, found: Sequence[Release]) -> scope.Fallback | None:
    files = [release.files[-1] for release in found]
    if lender := next((file.dated_by for file in files if file.dated_by), None):
        return scope.Fallback("borrowed dates", name, lender)
    return scope.Fallback("undated", name) if found and not any(file.uploaded for file in files) else None


def cached_releases(name: str, source: str, fetch: Callable[[], list[File]]) -> tuple[Release, ...]:
    """A recent listing as it is, and an old one only when the index is gone."""
    path = cache.area("listings") / f"{name}-{source}.json"
    with cache.exclusive(path):
        made, known = _parsed.get(path) or _stored(name, path)
        if not known or time.time() - made > FRESH_SECONDS:
            try:
                files = fetch()
                cache.write_note(path, files)
                known = _group(name, files)
            except MachineTrouble:
                if not known:
                    raise
            made = time.time()
        _parsed[path] = made, known
    return known


def known_releases(package: str, where: str = "") -> tuple[Release, ...]:
    """As `releases`, for a name that the user typed at `where`."""
    found = releases(package) if re.fullmatch(r"[A-Za-z0-9][\w.-]*", package) else ()
    if not found:
        guess = nearest_choice(package, _WELL_KNOWN.split())
        is_other = guess.startswith("Did") and guess != f"Did you mean {package}?"
        raise BadInput(
            f"{where and f'{where}: '}the index has no package named {package!r}.",
            guess if is_other else "Check the name that pip installs it by, and the index settings.",
        )
    return found


def find_release(package: str, typed: str, where: str = "") -> Release:
    """The release that `latest`, `4.27`, `v4.27.0` or `==4.27.0` stands for."""
    known = known_releases(package, where)
    if typed.strip().lower() == "latest":
        return (regular(known) or known)[-1]
    wanted = parse_version(typed)
    if found := release_of(known, wanted):
        return found
    labels = [str(release.version) for release in regular(known) or known]
    if wanted is None:
        next_step = f"Give a version such as {labels[-1]}, `latest` or a date. A git ref needs --commits or --repo."
    else:
        place = sum(Version(label) < wanted for label in labels)
        next_step = f"Did you mean {' or '.join(labels[max(place - 1, 0) : place + 1])}?"
    raise BadInput(f"{where and f'{where}: '}{package} has no release {typed}.", next_step)


def release_of(known: Sequence[Release], version: Version | None) -> Release | None:
    exact = (release for release in known if release.version == version)
    public = (release for release in known if version and Version(release.version.public) == version)
    return next(exact, None) or next(public, None)


def parse_version(typed: str) -> Version | None:
    try:
        return Version(typed.strip().removeprefix("=="))
    except ValueError:
        return None


def regular(known: Sequence[Release]) -> list[Release]:
    return [release for release in known if not release.yanked and not release.version.is_prerelease]


def cutoff_after(moment: datetime) -> datetime:
    """The end of the next day: a release's wheels, and releases made for it, are uploaded over some hours."""
    return (moment.astimezone(UTC) + timedelta(days=2)).replace(hour=0, minute=0, second=0, microsecond=0)


def listed_files(name: str, settings: IndexSettings) -> list[File]:
    """As the indexes list them now."""
    files = [file for links in settings.find_links for file in files_at(links) if file.package == name]
    asked: dict[str, list[File]] = {}
    for index in settings.indexes:
        asked[index] = [file for file in _listed(name, index, settings, any(asked.values())) if file.package == name]
        files += asked[index]
        if asked[index] and not settings.merged:
            break
    unasked = [index for index in settings.indexes if index not in asked and not local_path(index)]
    return times.with_times(name, files, asked, (*filter(None, [settings.times_index]), *unasked))


def _listed(name: str, index: str, settings: IndexSettings, is_found: bool) -> list[File]:
    """The default index may refuse only a package that another has. PyTorch's is often the default, before PyPI."""
    is_extra = index in extras.remote(settings)
    try:
        files = files_at(f"{index}/{name}/")
    except Refused as refused:
        if not is_extra and not is_found:
            raise
        extras.check_login(index, refused.status)
        return []
    if files and is_extra:
        extras.note_supplied(index, name)
    return files


def _stored(name: str, path: Path) -> tuple[float, tuple[Release, ...]]:
    try:
        return path.stat().st_mtime, _group(name, [File(*row) for row in cache.read_note(path, or_plain=True)])
    except (OSError, ValueError, TypeError):
        return 0, ()


def _group(name: str, files: list[File]) -> tuple[Release, ...]:
    by_text: dict[str, list[File]] = defaultdict(list)
    for file in files:
        if file.package == name:
            by_text[file.version].append(file)
    by_version: dict[Version, list[File]] = defaultdict(list)
    for text, group in by_text.items():
        if version := parse_version(text):
            by_version[version] += group
    return tuple(Release(version, tuple(by_version[version])) for version in sorted(by_version))
