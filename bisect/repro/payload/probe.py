"""Watches a trial's Python processes from inside: stacks on demand, and where the subject is imported from."""

import faulthandler
import os
import sys
from importlib.machinery import PathFinder

from . import imported
from .failing import endings
from .why import deprecations
from .world import watching

# SIGURG, which programs without the probe ignore.
STACK_SIGNAL = 16 if sys.platform == "darwin" else 23


def start() -> None:
    """Every process of a trial pays for this module's imports, so they are few."""
    endings.watch()
    deprecations.watch()
    watching.start(os.path.join(os.environ["REPRO_NOTES"], watching.LOG))
    _refuse_a_notebook()
    stacks = os.path.join(os.environ["REPRO_NOTES"], os.environ.get("REPRO_RANK", "0") + ".stacks")
    try:
        faulthandler.register(STACK_SIGNAL, os.open(stacks, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600))
        faulthandler.enable()
    except (OSError, RuntimeError, ValueError):  # Another user's process, or one with no stderr.
        return
    if not any(isinstance(finder, _OriginCheck) for finder in sys.meta_path):
        sys.meta_path.insert(0, _OriginCheck())
    if os.environ.get("REPRO_TINY_DEVICES"):
        from .tiny import imports

        imports.start()
    if os.environ.get("REPRO_COMPARE"):
        from .showing import recorder

        recorder.start()
    if os.environ.get("REPRO_TRACE"):
        from .why import tracing

        tracing.start()
    if os.environ.get("REPRO_RECORD_MODELS"):
        from .recording import start_recording

        start_recording()


def _refuse_a_notebook() -> None:
    """Its JSON can be a valid Python literal, which would pass."""
    name = (getattr(sys, "argv", None) or [""])[0]
    if name.endswith(".ipynb") and os.path.isfile(name):
        with open(name, "rb") as file:
            is_notebook = b'"nbformat"' in file.read()
        if is_notebook:
            os.write(2, os.fsencode(name) + b" is a notebook, and Python would run none of its cells\n")
            os._exit(125)


class _OriginCheck:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        subject = os.environ.get("REPRO_SUBJECT_MODULES", "").split()
        if name.partition(".")[0] in subject:
            imported.add(name)
        if name in subject:
            spec = PathFinder.find_spec(name)
            origin = spec.origin if spec and spec.has_location else None
            if origin and not _is_from(origin, os.environ["REPRO_SITE_PACKAGES"]):
                from .notes import note

                note("foreign", module=name, origin=origin)


def _is_from(origin: str, site_packages: str) -> bool:
    file = os.path.basename(origin)
    relative = os.path.join(os.path.basename(os.path.dirname(origin)), file) if file.startswith("__init__.") else file
    return os.path.realpath(origin) == os.path.realpath(os.path.join(site_packages, relative))
