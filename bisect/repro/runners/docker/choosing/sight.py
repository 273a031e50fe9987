"""Whether the daemon sees the cache."""

from docker.errors import APIError

from repro.envs import cache
from repro.runners.docker import owners
from repro.runners.docker.confinement import NOBODY, confined
from repro.runners.docker.daemon import Daemon


def sees(daemon: Daemon) -> bool:
    """A daemon refuses to create a container with a mount that it cannot find. False too if it has no image to try."""
    with cache.temporary_folder("images") as new, daemon.asking("create a container"):
        for image in daemon.api.images(quiet=True)[:1]:
            config = confined(image, ["true"], (NOBODY, NOBODY), {}, {"/repro/seen": new})
            try:
                created = daemon.api.create_container_from_config(config | {"Labels": owners.own_labels()})
            except APIError:
                return False
            owners.remove(daemon, created["Id"])
            return True
    return False
