"""The names of the public Python images, and whether a registry may be asked for them."""

import os
import time
from contextlib import suppress
from urllib.parse import quote

from repro.envs import cache
from repro.runners.docker.endpoint import Endpoint

_TEMPLATE = "python:{python}-slim-{suite}"
_REGISTRY_SECONDS = 3
_REMEMBERED_SECONDS = 3600


def public_base(python: str) -> str:
    """REPRO_BASE_IMAGE replaces the template, for a mirror."""
    template = os.environ.get("REPRO_BASE_IMAGE", "").strip() or _TEMPLATE
    return template.replace("{python}", python).replace("{suite}", suite_of(python))


def suite_of(python: str) -> str:
    """Python 3.6 ended before Debian 12 came out."""
    return "bullseye" if python.split(".")[:2] == ["3", "6"] else "bookworm"


def can_be_pulled(endpoint: Endpoint, image: str) -> bool:
    """Asks the daemon to ask the registry. A refusal stands for an hour, so that only one run waits for it."""
    if cache.index_only():
        return False
    refusal = cache.area("images") / f"{cache.digest(endpoint.address, image.partition(':')[0])}.unreachable"
    with suppress(OSError):
        if time.time() - refusal.stat().st_mtime < _REMEMBERED_SECONDS:
            return False
    with suppress(OSError):
        if endpoint.get(f"/distribution/{quote(image, safe='/:@')}/json", _REGISTRY_SECONDS):
            return True
    cache.write_whole(refusal, "")
    return False
