"""Has the daemon pull an image, with the user's logins. The daemon applies its own mirrors and proxies."""

import json
import os
import re
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker import auth
from docker.errors import DockerException
from docker.utils import parse_repository_tag

from repro import progress
from repro.envs import cache
from repro.errors import BadInput
from repro.runners.docker.daemon import FAILURES, Daemon
from repro.secrets import redact

_IMAGE_NAME = re.compile(r"[a-z0-9][a-z0-9._:/-]{0,255}(?::[\w.-]{1,128})?(?:@sha256:[0-9a-f]{64})?", re.A)
# The daemon gives up on each mirror and registry by itself, after 15 to 30 s.
_SILENT_SECONDS = 300
_PASSING = re.compile(r"time(?:d )?out|deadline exceeded|connection reset|unexpected EOF|\b50[0234]\b", re.I)


def check_name(name: str) -> None:
    if not _IMAGE_NAME.fullmatch(name) or ".." in name:
        raise BadInput(f"{name!r} is not the name of an image.", "Write one like `python:3.11-slim`.")


def pull(daemon: Daemon, name: str, platform: str | None = None, whole: bool = True) -> str | None:
    """Why it cannot be pulled, if so. Unless it is wanted `whole`, the pull is dropped once the first layer is found.

    A pull is the only sure question. Podman lacks the API's own, and before version 25 Docker puts it to one mirror.
    """
    check_name(name)
    if cache.index_only():
        return "REPRO_INDEX_ONLY rules a registry out"
    with progress.Activity(f"pulling {name}" if whole else f"looking for {name}"):
        refusal = _attempt(daemon, name, platform, whole)
        if refusal and _PASSING.search(refusal):
            time.sleep(1)
            refusal = _attempt(daemon, name, platform, whole)
    return refusal and redact(" ".join(refusal.split())).rstrip(".")


def _attempt(daemon: Daemon, name: str, platform: str | None, whole: bool) -> str | None:
    repository, tag = parse_repository_tag(name)
    asked = {"fromImage": repository, "tag": tag or "latest", "platform": platform}
    login = login_for(repository)
    headers = {"X-Registry-Auth": auth.encode_header(login)} if login else {}
    with daemon.asking(f"pull {name}"):
        try:
            with daemon.post("images/create", asked, headers=headers, seconds=_SILENT_SECONDS) as reply:
                if reply.ok:
                    return _refusal_in(map(_step, reply.iter_lines()), whole)
                return _refusal_in(iter([step := _step(reply.content)]), whole) or str(step["message"])
        except FAILURES as error:
            if "timed out" not in str(error):
                raise
            return "the registry did not answer"


def _step(line: bytes) -> dict[str, Any]:
    plain = {"message": line.decode(errors="replace") or "the daemon refused"}
    with suppress(ValueError, TypeError):
        return plain | dict(json.loads(line))
    return plain


def _refusal_in(steps: Iterator[dict[str, Any]], whole: bool) -> str | None:
    for step in steps:
        if error := step.get("error") or (step.get("errorDetail") or {}).get("message"):
            return str(error)
        if not whole and step.get("id") and not str(step.get("status")).startswith("Pulling from"):
            break
    return None


def login_for(repository: str) -> dict[str, str] | None:
    """That of `docker login`, or else of `podman login`. A store that does not work must not bar a public image."""
    own = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    settings = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    podmans = (os.environ.get("REGISTRY_AUTH_FILE"), f"{own}/containers/auth.json", f"{settings}/containers/auth.json")
    warnings.filterwarnings("ignore", module="docker.credentials")
    for path in (None, *(path for path in podmans if path and os.path.isfile(path))):
        with suppress(DockerException, OSError, ValueError):
            registry, _ = auth.resolve_repository_name(repository)
            if found := auth.load_config(path).resolve_authconfig(registry):
                return dict(found)
    return None
