"""Whether the daemon sees this machine's files."""

import tempfile
from pathlib import Path

from docker.errors import APIError

from repro.envs import cache
from repro.runners.docker import owners
from repro.runners.docker.confinement import NOBODY, confined
from repro.runners.docker.daemon import Daemon


def sees(daemon: Daemon, folder: Path) -> bool:
    """A daemon refuses to create a container with a mount that it cannot find. False too if it has no image to try."""
    with cache.disk_errors(), tempfile.TemporaryDirectory(dir=folder, prefix=".", suffix=".draft") as new:
        with daemon.asking("create a container"):
            for image in daemon.api.images(quiet=True)[:1]:
                config = confined(image, ["true"], (NOBODY, NOBODY), {}, {"/repro/seen": Path(new)})
                try:
                    created = daemon.api.create_container_from_config(config | {"Labels": owners.own_labels()})
                except APIError:
                    return False
                owners.remove(daemon, created["Id"])
                return True
    return False
