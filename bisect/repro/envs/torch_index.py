"""PyTorch's own index: its builds for the CPU and for each CUDA, and its nightlies."""

import functools
import time

from repro import progress
from repro.envs import cache, scope
from repro.envs.index import cached_releases
from repro.envs.index_settings import index_settings, local_path
from repro.envs.indexes import logins
from repro.envs.pages import File, Refused, files_at
from repro.envs.releases import Release
from repro.errors import MachineTrouble

_ADDRESS = "https://download.pytorch.org/whl"
_RECENT_SECONDS = 600
_failed: dict[str, float] = {}


def address(part: str) -> str | None:
    """The URL of a part such as `cpu` or `nightly/cpu`. None where it may not be contacted."""
    root = index_settings().torch_index or (None if cache.index_only() else _ADDRESS)
    return root and f"{root}/{part}"


def builds(package: str, part: str) -> tuple[Release, ...]:
    """Empty where that index cannot be reached."""
    if (url := address(part)) is None:
        return ()
    try:
        return _recent_builds(package, url, cache.root(), time.monotonic() // _RECENT_SECONDS)
    except MachineTrouble:
        _do_without("it cannot be reached")
        return ()


def is_in_reach() -> bool:
    """As far as this run has seen."""
    return address("") is not None and not any(each.kind == "torch index" for each in scope.fallbacks())


def delivers(file: File) -> bool:
    """Its pages and its wheels are on different hosts, and a firewall may let only the first through."""
    host = logins.host_of(file.url)
    if local_path(file.url) or scope.once(("delivers", host), lambda: _answers(file.url)):
        return True
    _do_without(f"its wheels cannot be fetched from {host}")
    return False


def is_gpu_library(name: str) -> bool:
    return name.startswith(("nvidia-", "cuda-")) or name in ("triton", "pytorch-triton")


@functools.lru_cache(maxsize=128)
def _recent_builds(package: str, url: str, _cache: object, _period: float) -> tuple[Release, ...]:
    """Most parts lack most releases, and `cached_releases` would ask again for a list that is empty."""
    return cached_releases(package, cache.digest(logins.without_login(url)), lambda: _page(f"{url}/{package}/"))


def _page(url: str) -> list[File]:
    host = logins.host_of(url)
    if host in _failed and time.monotonic() - _failed[host] < _RECENT_SECONDS:
        raise MachineTrouble(f"{host} has just failed.")
    try:
        return files_at(url, patient=False)
    except MachineTrouble as trouble:
        if isinstance(trouble, Refused) and trouble.status == 403:  # Its way to say that there is no such page.
            return []
        _failed[host] = time.monotonic()
        raise


def _answers(url: str) -> bool:
    import requests

    from repro.envs.indexes.client import fetch

    try:
        with fetch("GET", url, {"Range": "bytes=0-1"}, patient=False) as reply:
            return reply.ok and next(reply.iter_content(2), b"") == b"PK"  # A firewall's own page is no zip file.
    except requests.RequestException:
        return False


def _do_without(reason: str) -> None:
    fallback = scope.Fallback("torch index", logins.without_login(address("") or "").rstrip("/"), reason)
    if fallback not in scope.fallbacks():
        progress.note(f"torch comes from the package index, and not from PyTorch's: {reason}.")
    scope.notice(fallback)
