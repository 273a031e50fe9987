"""A pytest plugin that notes how each test is put together, so that `repro shrink` can call it from a script."""

import ast
import inspect
import os
import sys
from importlib import import_module
from typing import Any, Dict, List, Optional

_note = import_module("_repro_payload.notes").note
_LONGEST = 2000


def pytest_collection_finish(session: Any) -> None:
    for item in session.items:
        if hasattr(item, "_fixtureinfo"):
            _note("test_plan", **_plan(item))


def _plan(item: Any) -> Dict[str, Any]:
    definitions = item._fixtureinfo.name2fixturedefs
    given = getattr(getattr(item, "callspec", None), "params", {})
    plugins = [plugin for plugin in item.config.pluginmanager.get_plugins() if inspect.ismodule(plugin)]
    return {
        "test": item.nodeid,
        "file": _own(item.module.__file__),
        "owner": item.cls.__qualname__ if item.cls else None,
        "function": getattr(item, "originalname", None) or item.name,
        "is_unittest": hasattr(item.cls, "assertEqual"),
        "arguments": list(item._fixtureinfo.argnames),
        "used": list(item.fixturenames),
        "fixtures": {name: [_fixture(each) for each in chain] for name, chain in definitions.items()},
        "parameters": {name: _parameter(item, name, value) for name, value in given.items()},
        "plugins": sorted(filter(None, (_own(getattr(plugin, "__file__", None)) for plugin in plugins)), key=len),
        "paths": list(filter(None, map(_own, sys.path))),
    }


def _fixture(definition: Any) -> Dict[str, Any]:
    function = inspect.unwrap(getattr(definition.func, "__func__", definition.func))
    return {
        "file": _own(getattr(getattr(function, "__code__", None), "co_filename", None)),
        "function": function.__name__,
        "is_method": inspect.ismethod(definition.func),
        "is_generator": inspect.isgeneratorfunction(function),
        "arguments": list(definition.argnames),
    }


def _parameter(item: Any, name: str, value: Any) -> Dict[str, Any]:
    """Its text if that is a literal, and its position among the values that were listed for it."""
    text: Optional[str] = repr(value)
    try:
        if len(text or "") > _LONGEST or type(ast.literal_eval(text or "")) is not type(value):
            text = None
    except Exception:
        text = None
    return {"text": text, "position": _position(item, name, value)}


def _position(item: Any, name: str, value: Any) -> Optional[int]:
    rows: List[Any] = [
        [each] for chain in item._fixtureinfo.name2fixturedefs.get(name, ()) for each in chain.params or ()
    ]
    for mark in item.iter_markers("parametrize"):
        names = mark.args[0] if len(mark.args) > 1 else ()
        names = [each.strip() for each in names.split(",") if each.strip()] if isinstance(names, str) else list(names)
        if name in names:
            rows = [[row] if len(names) == 1 and not hasattr(row, "marks") else row for row in mark.args[1]]
            rows = [[(row.values if hasattr(row, "marks") else row)[names.index(name)]] for row in rows]
    return next((nth for nth, row in enumerate(rows) if row[0] is value), None)


def _own(path: Optional[str]) -> Optional[str]:
    """From the project's root. None for what is not the project's."""
    root = os.environ.get("REPRO_PROJECT", "").rstrip(os.sep)
    full = os.path.abspath(path) if path is not None else ""
    return os.path.relpath(full, root) if root and (full + os.sep).startswith(root + os.sep) else None
