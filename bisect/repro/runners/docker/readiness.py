"""Whether `--runner auto` can take Docker. It costs a few milliseconds, because every run asks."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from repro.errors import BadInput, MachineTrouble
from repro.runners.docker.catalog import KIND, Catalog
from repro.runners.docker.endpoint import Endpoint, find_endpoint
from repro.runners.docker.gpus import offers_gpus
from repro.runners.docker.public import can_be_pulled, public_base
from repro.runners.local import host_gpus
from repro.scenario.model import Scenario
from repro.secrets import redact

_DAEMON_SECONDS = 5
_USUAL_PYTHON = "3.11"


@dataclass(frozen=True)
class Obstacle:
    reason: str
    remedy: str


def obstacle(scenarios: Sequence[Scenario]) -> Obstacle | None:
    try:
        endpoint = find_endpoint()
    except BadInput as error:
        return Obstacle(error.cause[0].lower() + error.cause[1:].rstrip("."), error.next_step)
    if endpoint.socket_path is None:
        reason = f"the Docker daemon at {redact(endpoint.address)} may not see this machine's files"
        return Obstacle(reason, "If it does, use --runner docker.")
    try:
        listing = endpoint.get(f"/images/json?filters={quote(json.dumps({'label': [KIND]}))}", _DAEMON_SECONDS)
        if not isinstance(listing, list):
            raise ConnectionError
        return (
            _without_base(endpoint, Catalog.of(listing), scenarios) or _without_gpus(endpoint, scenarios) or _unseen()
        )
    except PermissionError:
        return Obstacle("you may not use the Docker daemon", "Join the `docker` group, or set up rootless Docker.")
    except OSError:
        return Obstacle("no Docker daemon answers", "Install or start Docker.")


def _without_base(endpoint: Endpoint, catalog: Catalog, scenarios: Sequence[Scenario]) -> Obstacle | None:
    if catalog.system:  # Any Python can be added to it.
        return None
    for python in {scenario.python for scenario in scenarios if not scenario.image} if scenarios else {None}:
        public = public_base(python or _USUAL_PYTHON)
        if catalog.bases(python or "3") or endpoint.get(f"/images/{quote(public, safe='/:@')}/json", _DAEMON_SECONDS):
            continue
        if not can_be_pulled(endpoint, public):
            return Obstacle("Docker has no base image and cannot pull one", "`repro images bootstrap` builds it.")
    return None


def _without_gpus(endpoint: Endpoint, scenarios: Sequence[Scenario]) -> Obstacle | None:
    wants_gpus = any(scenario.gpu_count for scenario in scenarios) and host_gpus()
    if wants_gpus and not offers_gpus(endpoint.get("/info", _DAEMON_SECONDS) or {}):
        return Obstacle("Docker cannot use this machine's GPUs", "Install the NVIDIA Container Toolkit.")
    return None


def _unseen() -> Obstacle | None:
    """In a container that was handed the host's socket, our paths mean nothing to the daemon."""
    if not (os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv")):
        return None
    from repro.runners.docker.daemon import Daemon
    from repro.runners.docker.sight import sees

    try:
        if sees(Daemon()):
            return None
    except MachineTrouble as trouble:
        return Obstacle("the Docker daemon does not work from here", trouble.next_step)
    return Obstacle(
        "the Docker daemon cannot see the cache", "Set REPRO_CACHE_DIR to a folder that it sees at that path."
    )
