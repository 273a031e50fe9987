"""Runs a setup.py with a stand-in for setuptools, to learn the arguments of setup() without a build.

It starts in an empty folder, and asks its parent for each file just before setup.py looks at it. One JSON list a line
goes out on stdout, and each question's answer comes back on stdin. Whatever only a real build could do ends it.
"""

import builtins
import fnmatch
import importlib.machinery
import io
import json
import os
import sys
import types
from typing import Any, Callable, Dict, List, NoReturn, Optional, Sequence

_ROOT = os.getcwd()
_STOOD_IN_FOR = ("setuptools", "distutils")
_CHANGES = ("mkdir", "remove", "unlink", "rmdir", "rename", "replace", "symlink", "link", "chmod")
_PROCESSES = ("system", "fork", "posix_spawn", "execv", "execve")
_calls: List[Dict[str, Any]] = []
_modules: Dict[str, List[str]] = {}
_pipes: List[Any] = []


def _ask(*question: object) -> Any:
    _pipes[1].write(json.dumps(question, default=_plain) + "\n")
    _pipes[1].flush()
    return json.loads(_pipes[0].readline())


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type):
        return value.__name__
    if hasattr(value, "__iter__") and not isinstance(value, bytes):
        return sorted(value) if isinstance(value, (set, frozenset)) else list(value)
    return {"unknown": type(value).__name__}


def _give_up(reason: str) -> NoReturn:
    _ask("build", reason)
    os._exit(0)  # An exception could be caught by setup.py.


def _relative(path: Any) -> Optional[str]:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    full = os.path.abspath(os.fsdecode(path))
    return full[len(_ROOT) + 1 :] if (full + "/").startswith(_ROOT + "/") else None


def _asking(kind: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        path = _relative(args[0] if args else options.get("path", options.get("file", ".")))
        if path is not None:
            mode = args[1] if len(args) > 1 else options.get("mode", options.get("flags", "r"))
            writes = set(mode) & set("wax+") if isinstance(mode, str) else mode & (os.O_WRONLY | os.O_RDWR)
            if kind == "open" and writes:
                _give_up("setup.py writes " + path)
            _ask("list" if kind == "list" else "look", path)
        return function(*args, **options)

    # Old pathlib keeps these functions in a class, where a plain function would become a method.
    return type("Asking", (), {"__call__": staticmethod(call)})()  # type: ignore[no-any-return]


def _refusing(what: str) -> Callable[..., NoReturn]:
    return lambda *args, **options: _give_up("setup.py " + what)


def _finder(namespaces: bool) -> Callable[..., List[str]]:
    def find(where: Any = ".", exclude: Sequence[str] = (), include: Sequence[str] = ("*",)) -> List[str]:
        def among(name: str, patterns: Sequence[str]) -> bool:
            return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)

        found = _ask("packages", _relative(where), namespaces)
        return [name for name in found if among(name, include) and not among(name, exclude)]

    return find


class _Command:
    user_options: List[Any] = []
    boolean_options: List[Any] = []
    sub_commands: List[Any] = []


class _Setuptools(types.ModuleType):
    __path__: List[str] = []

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        if name == "setup":
            return lambda **arguments: _calls.append(arguments)
        if name in ("find_packages", "find_namespace_packages"):
            return _finder(name == "find_namespace_packages")
        if name == "Command" or ".command." in self.__name__:
            return type(name, (_Command,), {})
        if name in ("core", "cmd", "command") or self.__name__.endswith(".command"):
            return _Setuptools(self.__name__ + "." + name)
        _give_up("setup.py uses " + self.__name__ + "." + name)


def _modules_in(folder: str) -> List[str]:
    if folder not in _modules:
        _modules[folder] = _ask("modules", folder)
    return _modules[folder]


class _Importer:
    def find_spec(self, name: str, path: Optional[Sequence[str]] = None, target: object = None) -> Any:
        if name.partition(".")[0] in _STOOD_IN_FOR:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        for folder in sys.path if path is None else path:
            inside, last = _relative(folder), name.rpartition(".")[2]
            if inside is not None and last in _modules_in(inside):
                stem = os.path.join(inside, last)
                _ask("look", stem + ".py")
                if _ask("look", stem):
                    _ask("look", stem + "/__init__.py")
                sys.path_importer_cache.pop(folder, None)
        return None

    def create_module(self, spec: Any) -> types.ModuleType:
        return _Setuptools(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


def _watch() -> None:
    import _posixsubprocess

    for name in ("stat", "lstat", "access", "chdir"):
        setattr(os, name, _asking("look", getattr(os, name)))
    for name in ("listdir", "scandir"):
        setattr(os, name, _asking("list", getattr(os, name)))
    for module, name in ((builtins, "open"), (io, "open"), (io, "open_code"), (os, "open")):
        if hasattr(module, name):
            setattr(module, name, _asking("open", getattr(module, name)))
    for name in _CHANGES:
        setattr(os, name, _refusing("changes files"))
    for module, name in [(os, name) for name in _PROCESSES] + [(_posixsubprocess, "fork_exec")]:
        setattr(module, name, _refusing("runs a program"))
    importlib.machinery.SourceFileLoader.get_data = _source  # type: ignore[method-assign, assignment]
    sys.meta_path.insert(0, _Importer())


def _source(loader: object, path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def main() -> None:
    _pipes.extend((os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _watch()
    script = os.path.join(_ROOT, "setup.py")
    sys.argv = [script, "bdist_wheel"]
    sys.path.insert(0, _ROOT)
    try:
        exec(compile(_source(None, script), script, "exec"), {"__name__": "__main__", "__file__": script})
    except BaseException as error:
        if not (isinstance(error, SystemExit) and not error.code):
            _give_up("setup.py raises " + type(error).__name__)
    if len(_calls) != 1:
        _give_up("setup.py does not call setup() once")
    _calls[0].pop("long_description", None)
    _ask("done", _calls[0])


if __name__ == "__main__":
    main()
