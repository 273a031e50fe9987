"""Gives tests a base image, bootstrapping it once on a machine that has none. No test may remove it."""

import functools

import pytest

from repro.errors import MachineTrouble
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.bootstrap import python_image, system_image
from tests.command_line import OWN_PYTHON


def daemon():
    """Skips the test where no daemon answers."""
    try:
        return Daemon()
    except MachineTrouble as trouble:
        pytest.skip(trouble.cause)


@functools.cache
def base_image(python=OWN_PYTHON):
    """The tag of the base image for this Python."""
    docker = daemon()
    known = docker.catalog().bases(python)
    return (known[0] if known else python_image(docker, system_image(docker), python)).tag


def containers_of(pid):
    """The containers, running or not, that the `repro` process with this id started."""
    listing = daemon().api.containers(all=True, filters={"label": "repro.process"})
    return [entry for entry in listing if entry["Labels"]["repro.process"].split()[0] == str(pid)]
