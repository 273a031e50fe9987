"""Builds images such as users have, on top of the tests' base image, and removes them."""

import functools
import io
import os
import tarfile
from contextlib import contextmanager, suppress

from docker.errors import APIError

from repro.runners.docker.bases import Bases
from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image, daemon
from tests.loopback_index import wheel_files


@functools.cache
def prefix_of(python=OWN_PYTHON):
    base_image(python)
    return Bases(daemon()).for_python(python).executable.parents[1]


def installed(packages, folder):
    """The files of `{name: (version, code, *requirements)}` in a folder of packages. Each is like the index's."""
    files = {}
    for name, (version, code, *requires) in packages.items():
        own = {f"{name.replace('-', '_')}/__init__.py": f"VERSION = {version!r}\n{code}\n"}
        files |= {f"{folder}/{path}": text for path, text in wheel_files(name, version, own, requires).items()}
    return files


@contextmanager
def user_image(files=None, env=None, packages=None, python=OWN_PYTHON, tag=None, user=None):
    """Gives its name. A file that starts with `#!` is executable, and a text that starts with `->` makes a link."""
    api, name = daemon().api, tag or f"user-image-{os.urandom(4).hex()}:1"
    everything = installed(packages or {}, f"{prefix_of(python)}/lib/python{python}/site-packages") | (files or {})
    container = api.create_container(base_image(python), ["true"])["Id"]
    try:
        api.put_archive(container, "/", _archive(everything))
        settings = {"Env": [f"{key}={value}" for key, value in (env or {}).items()], "User": user}
        api.commit(container, *name.split(":"), conf=settings, pause=False)
    finally:
        api.remove_container(container, force=True)
    try:
        yield name
    finally:
        with suppress(APIError):
            api.remove_image(name, force=True, noprune=True)


def _archive(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(str(path).lstrip("/"))
            entry.mode = 0o755 if text.startswith("#!") else 0o644
            if text.startswith("->"):
                entry.type, entry.linkname = tarfile.SYMTYPE, text[2:]
            else:
                entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()
