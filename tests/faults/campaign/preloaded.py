"""Imports what the commands need, once, for the runs that are forked from this process."""

import gc
import importlib
import pkgutil

from pydantic import BaseModel

import repro
import tests.faults.campaign.victim  # noqa: F401

_NOT_NEEDED = ("repro.payload", "repro.runners.dask", "repro.sessions", "repro.github")

for name in ("bs4.dammit", "docker", "pypi_simple", "requests"):
    importlib.import_module(name)
for module in pkgutil.walk_packages(repro.__path__, "repro."):
    if not module.name.startswith(_NOT_NEEDED) and not module.name.endswith("__main__"):
        for value in list(vars(importlib.import_module(module.name)).values()):
            if isinstance(value, type) and issubclass(value, BaseModel) and value.__module__ == module.name:
                value.model_rebuild()
gc.freeze()
