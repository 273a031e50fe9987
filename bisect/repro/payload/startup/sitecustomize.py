"""Starts the probe in every Python process of a trial."""

import os

if os.environ.get("REPRO_CONTAINED"):
    __import__("_repro_payload.uncompiled").uncompiled.watch()
if os.environ.get("REPRO_NOTES"):
    __import__("_repro_payload.probe").probe.start()
if os.environ.get("REPRO_AS_IT_IS"):  # The environment's own module of this name is a part of it.
    import sys
    from importlib import machinery, util

    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    own = machinery.PathFinder.find_spec("sitecustomize", others)
    if own and own.loader:
        own.loader.exec_module(util.module_from_spec(own))
