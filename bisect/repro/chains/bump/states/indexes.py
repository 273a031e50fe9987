"""The indexes that a project's dependency files name."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from repro import progress
from repro.chains.bump.request import BumpRequest
from repro.envs import cache
from repro.envs.index_settings import also_using, index_settings
from repro.envs.lockfiles.folders import ANY_TARGET
from repro.envs.lockfiles.formats import read_side


@contextmanager
def using_indexes_of(request: BumpRequest) -> Iterator[None]:
    """Adds the indexes that the files name to the configured ones, which may have the login for the same host."""
    sides = (request.sides.after, request.sides.before)
    states = [read_side(side, ANY_TARGET, request.selection) for side in sides]
    configured = set(map(_bare, index_settings().indexes))
    indexes = _reachable([text for state in states for text in state.indexes], request.directory)
    links = _reachable([text for state in states for text in state.links], request.directory)
    with also_using([url for url in indexes if _bare(url) not in configured], links):
        yield


def _reachable(named: Sequence[str], directory: Path) -> list[str]:
    hosts = {_bare(url).partition("/")[0] for url in index_settings().indexes}
    found = []
    for text in dict.fromkeys(map(os.path.expandvars, named)):
        location = text if "://" in text else (directory / text).as_uri()
        host = _bare(location).partition("/")[0]
        if not host:
            found += [location] if "://" in text or (directory / text).exists() else []
        elif not cache.index_only():
            found.append(location)
        elif host not in hosts:
            progress.note(f"The files name {host}, which REPRO_INDEX_ONLY rules out.")
    return found


def _bare(url: str) -> str:
    return re.sub(r"^[^/]*@", "", url.partition("://")[2]).rstrip("/")
