"""Whether `--runner auto` can take Docker. Once there is a base it costs a few milliseconds, because every run asks."""

import json
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from repro import progress
from repro.envs import cache
from repro.envs.gpus import given_to, host_gpus
from repro.errors import BadInput, MachineTrouble
from repro.runners.docker.endpoint import Endpoint, find_endpoint
from repro.runners.docker.gpus import offers_gpus
from repro.runners.docker.images.catalog import KIND, Catalog
from repro.runners.docker.images.public import public_base
from repro.scenario.model import Scenario
from repro.secrets import redact

# Docker Desktop stops its machine when idle, and the first question wakes it.
_PROMPT_SECONDS, _WAKING_SECONDS = 3, 45
_USUAL_PYTHON = "3.11"
_SLOW_SECONDS = 10
_REMEMBERED_SECONDS = 600


@dataclass(frozen=True)
class Obstacle:
    reason: str
    remedy: str


def obstacle(scenarios: Sequence[Scenario]) -> Obstacle | None:
    try:
        endpoint = find_endpoint()
        if endpoint.socket_path is None:
            reason = f"the Docker daemon at {redact(endpoint.address)} may not see this machine's files"
            return Obstacle(reason, "If it does, use --runner docker.")
        catalog = _catalog(endpoint)
        return _without_gpus(endpoint, scenarios) or _without_base(endpoint, catalog, scenarios) or _unseen()
    except (BadInput, MachineTrouble) as error:
        cause = error.cause if error.cause.startswith("Docker") else error.cause[0].lower() + error.cause[1:]
        return Obstacle(cause.rstrip("."), error.next_step)
    except PermissionError:
        return Obstacle("you may not use the Docker daemon", "Join the `docker` group, or set up rootless Docker.")
    except TimeoutError:
        return Obstacle(f"the Docker daemon did not answer in {_WAKING_SECONDS} s", "Restart Docker.")
    except OSError:
        return Obstacle("no Docker daemon answers", "Install or start Docker.")


def _pull_refusal(endpoint: Endpoint, image: str, whole: bool) -> str | None:
    """Why the image is not there and cannot be pulled. Only a refusal that took long to get stands for a while."""
    if _asked(endpoint, f"/images/{quote(image, safe='/:@')}/json"):
        return None
    if cache.index_only():
        return "REPRO_INDEX_ONLY rules a registry out"
    kept = cache.area("images") / f"{cache.digest(endpoint.address, image)}.unreachable"
    with suppress(OSError):
        if 0 <= (age := time.time() - kept.stat().st_mtime) < _REMEMBERED_SECONDS and (said := kept.read_text("utf-8")):
            return f"{said}, {age // 60 + 1:.0f} min ago. --runner docker tries again at once"
    from repro.runners.docker.daemon import Daemon
    from repro.runners.docker.images.pulling import pull

    start = time.monotonic()
    refusal = pull(Daemon(), image, whole=whole)
    if refusal and time.monotonic() - start >= _SLOW_SECONDS:
        cache.write_whole(kept, refusal)
    return refusal


def _asked(endpoint: Endpoint, path: str) -> Any:
    with suppress(TimeoutError):
        return endpoint.get(path, _PROMPT_SECONDS)
    with progress.Activity("waiting for the Docker daemon"):
        return endpoint.get(path, _WAKING_SECONDS)


def _catalog(endpoint: Endpoint) -> Catalog:
    listing = _asked(endpoint, f"/images/json?filters={quote(json.dumps({'label': [KIND]}))}")
    if not isinstance(listing, list):
        raise ConnectionError
    return Catalog.of(listing)


def _without_base(endpoint: Endpoint, catalog: Catalog, scenarios: Sequence[Scenario]) -> Obstacle | None:
    if catalog.system:  # Any Python can be added to it.
        return None
    for python in {scenario.python for scenario in scenarios if not scenario.image} if scenarios else {None}:
        public = public_base(python or _USUAL_PYTHON)
        if not catalog.bases(python or "3") and (refusal := _pull_refusal(endpoint, public, whole=bool(python))):
            reason = f"Docker has no base image and cannot pull {public}: {refusal}"
            return Obstacle(reason, "`repro images bootstrap` builds one without a registry.")
    return None


def _without_gpus(endpoint: Endpoint, scenarios: Sequence[Scenario]) -> Obstacle | None:
    wants_gpus = any(given_to(scenario, host_gpus()) for scenario in scenarios)
    if wants_gpus and not offers_gpus(_asked(endpoint, "/info") or {}):
        return Obstacle("Docker cannot use this machine's GPUs", "Install the NVIDIA Container Toolkit.")
    return None


def _unseen() -> Obstacle | None:
    """In a container that was handed the host's socket, our paths mean nothing to the daemon."""
    if not (os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv")):
        return None
    from repro.runners.docker.choosing.sight import sees
    from repro.runners.docker.daemon import Daemon

    if sees(Daemon()):
        return None
    return Obstacle(
        "the Docker daemon cannot see the cache", "Set REPRO_CACHE_DIR to a folder that it sees at that path."
    )
