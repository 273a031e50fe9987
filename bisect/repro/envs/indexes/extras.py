"""Goes on past an extra index that lacks a package or is down, unless a stranger's package could take its place."""

import functools
import time
from dataclasses import replace
from pathlib import Path

from repro.envs import cache, scope
from repro.envs.index_settings import IndexSettings, index_settings, local_path
from repro.envs.indexes import logins
from repro.errors import MachineTrouble

# Azure Artifacts answers the first for a package that it lacks, and PyTorch's index the second.
REFUSALS = (401, 403)
_PROBE_SECONDS = 60
_DOWN = 503


def in_use() -> IndexSettings:
    """The settings, without the extra indexes that are down and can be done without."""
    settings = index_settings()
    return scope.once(("in use", settings), lambda: _without_the_dead(settings)) if remote(settings) else settings


def remote(settings: IndexSettings) -> list[str]:
    """The extra indexes that are servers."""
    return [index for index in settings.indexes[:-1] if not local_path(index)]


def note_supplied(index: str, package: str) -> None:
    cache.write_note(_supplied_path(index), package)


def check_login(index: str, status: int | None = None) -> None:
    """A refusal, by default that of any package, means `no such package` only from an index that lets us in."""
    from repro.envs.indexes.client import login_for

    status = status or _status(f"{index}/pip/")
    has_login = status in REFUSALS and login_for(index, index_settings()) is not None
    if status != 401 and not has_login:
        return
    known = _supplied(index)
    if all(_status(page) in REFUSALS for page in (*([f"{index}/{known}/"] if known else []), f"{index}/")):
        raise refusal(index, status)


def refusal(url: str, status: int) -> MachineTrouble:
    from repro.envs.indexes.client import login_for

    if login_for(url, index_settings()):
        reason, step = "it turned your login down", "Check that it has not expired, and that the package is there."
    else:
        reason, step = "it wants a login", "Give one in its URL, in ~/.netrc or in your keyring."
    return MachineTrouble(
        f"The package index failed at {logins.without_login(url)}: {reason} (status {status}).",
        f"{step} The same command then resumes.",
    )


def _without_the_dead(settings: IndexSettings) -> IndexSettings:
    extra, default = remote(settings), settings.indexes[-1]
    with scope.Pool(len(extra)) as pool:
        down = [index for index, is_down in zip(extra, pool.map(_is_down, extra), strict=True) if is_down]
    # With no network at all, the cache may still hold what the run needs, under the settings as they are.
    if not down or (not local_path(default) and _is_down(default)):
        return settings
    dropped = [index for index in down if settings.merged or not _may_be_private(index, settings)]
    for index in dropped:
        scope.notice(scope.Fallback("index left out", logins.without_login(index), "it cannot be reached"))
    return replace(settings, indexes=tuple(index for index in settings.indexes if index not in dropped))


def _may_be_private(index: str, settings: IndexSettings) -> bool:
    """uv's order of indexes promises that no later one supplies a name that this one has. pip's promises nothing."""
    from repro.envs.indexes.client import login_for

    return bool(_supplied(index) or login_for(index, settings))


def _is_down(index: str) -> bool:
    return _status(f"{index}/pip/") >= 500


def _status(url: str) -> int:
    return _recent_status(url, index_settings(), time.monotonic() // _PROBE_SECONDS)


@functools.lru_cache(maxsize=64)
def _recent_status(url: str, _settings: IndexSettings, _period: float) -> int:
    import requests

    from repro.envs.indexes.client import fetch

    status = _DOWN
    for _ in range(2):
        try:
            with fetch("GET", url, {}, patient=False) as reply:
                status = reply.status_code
        except (requests.ReadTimeout, requests.exceptions.SSLError):
            return 200  # It is there. Whoever asks it for a package will say what is wrong.
        except requests.RequestException:
            status = _DOWN
        if status < 500:
            break
    return status


def _supplied(index: str) -> str:
    """A package that has been found on that index, if one has."""
    return str(cache.read_note(_supplied_path(index)) or "")


def _supplied_path(index: str) -> Path:
    return cache.area("listings") / f"_supplied-{cache.digest(logins.without_login(index))}.json"
