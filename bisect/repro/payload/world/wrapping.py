"""Puts a watcher in front of the calls for which Python raises no audit event, and mends renames under an overlay.

Every Python process of a trial imports this, so it imports little.
"""

import errno
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, Optional, Tuple

    Listener = Callable[[str, Tuple[Any, ...]], None]

_ABILITIES = ("supports_fd", "supports_dir_fd", "supports_follow_symlinks", "supports_effective_ids")
_WRITING_MODES = {"w": os.O_WRONLY | os.O_TRUNC, "x": os.O_WRONLY | os.O_EXCL, "a": os.O_WRONLY, "+": os.O_RDWR}


class Watched:
    """An object, because a function would become a method in the classes that keep `os.stat` as an attribute."""

    def __init__(self, owner: "Any", name: str, event: str, listener: "Listener") -> None:
        self.__wrapped__ = getattr(owner, name)
        self.__module__, self.__name__, self.__qualname__ = owner.__name__, name, name
        self.__doc__ = self.__wrapped__.__doc__
        self._event, self._listener = event, listener
        setattr(owner, name, self)
        for ability in (getattr(os, each) for each in _ABILITIES):
            if self.__wrapped__ in ability:
                ability.add(self)

    def __call__(self, *arguments: "Any", **options: "Any") -> "Any":
        __tracebackhide__ = True  # For pytest.
        if not options or not any(options.get(key) for key in ("dir_fd", "src_dir_fd", "dst_dir_fd")):
            self._listener(self._event, self.told(arguments, options))
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> str:
        return self.__name__

    def told(self, arguments: "Tuple[Any, ...]", options: "Dict[str, Any]") -> "Tuple[Any, ...]":
        """The arguments of its audit event."""
        return arguments or (options.get("path"),)


class _Open(Watched):
    def told(self, arguments: "Tuple[Any, ...]", options: "Dict[str, Any]") -> "Tuple[Any, ...]":
        path = arguments[0] if arguments else options.get("file", options.get("path"))
        mode = arguments[1] if len(arguments) > 1 else options.get("flags", options.get("mode", "r"))
        if isinstance(mode, str):
            mode = sum(flags for letter, flags in _WRITING_MODES.items() if letter in mode)
        return path, None, mode


class _Start(Watched):
    def told(self, arguments: "Tuple[Any, ...]", options: "Dict[str, Any]") -> "Tuple[Any, ...]":
        return None, arguments[0], None, None


class _Rename(Watched):
    """An overlay renames no folder that was there before, and nothing from one overlay to another."""

    def __call__(self, *arguments: "Any", **options: "Any") -> "Any":
        __tracebackhide__ = True
        try:
            return Watched.__call__(self, *arguments, **options)
        except OSError as error:
            if error.errno != errno.EXDEV or options.get("src_dir_fd") or options.get("dst_dir_fd"):
                raise
            source, target = (os.fsdecode(path).rstrip("/") for path in (error.filename, error.filename2))
        return _move(source, target, self.__wrapped__)


def _move(source: str, target: str, rename: "Callable[[str, str], None]") -> None:
    import shutil

    draft = os.path.join(os.path.dirname(target), ".repro-" + os.urandom(5).hex())
    is_folder = os.path.isdir(source) and not os.path.islink(source)
    remove: Any = shutil.rmtree if is_folder else os.unlink
    if is_folder:
        shutil.copytree(source, draft, symlinks=True)
    else:
        shutil.copy2(source, draft, follow_symlinks=False)
    try:
        rename(draft, target)
    except OSError as error:
        remove(draft)
        raise OSError(error.errno, error.strerror, source, None, target) from None
    remove(source)


def wrap(listener: "Listener") -> None:
    for name in ("stat", "lstat", "access"):
        Watched(os, name, "os.stat", listener)
    for name in ("rename", "replace"):
        _Rename(os, name, "os.rename", listener)
    hook: Optional[Any] = getattr(sys, "addaudithook", None)
    if hook:
        hook(listener)
    else:
        _wrap_what_is_audited(listener)


def _wrap_what_is_audited(listener: "Listener") -> None:
    """Python 3.6 and 3.7 have no audit hooks."""
    import _posixsubprocess
    import builtins
    import io
    from importlib.machinery import SourceFileLoader

    for owner in (builtins, io, os):
        _Open(owner, "open", "open", listener)
    for name in ("listdir", "scandir", "remove", "rmdir", "mkdir", "truncate", "chmod", "utime", "link", "symlink"):
        Watched(os, name, "os." + name, listener)
    for name, event in (("unlink", "os.remove"), ("system", "os.system"), ("execv", "os.exec"), ("execve", "os.exec")):
        Watched(os, name, event, listener)
    _Start(_posixsubprocess, "fork_exec", "subprocess.Popen", listener)
    facts_of = SourceFileLoader.path_stats

    def path_stats(loader: SourceFileLoader, path: str) -> "Any":
        listener("open", (path, None, 0))
        return facts_of(loader, path)

    SourceFileLoader.path_stats = path_stats  # type: ignore[method-assign, assignment]
