"""Lays an overlay over folders: this process reads them as they are, and what it writes lands in a scratch folder."""

import errno
import os
import stat
from contextlib import suppress
from typing import Dict, Iterable, List, NamedTuple, Optional, Sequence

from . import kernel
from .copies import copy_file, copy_tree

_LARGEST_COPIED = 1 << 20


class _Step(NamedTuple):
    target: str
    source: int
    """A descriptor, since the source's path may be covered by the time it is mounted."""
    flags: int
    read_only: bool = False


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Overlay:
    """Gather the folders with `cover`, `replace` and `share`, then `apply`. The deeper of two paths wins."""

    def __init__(self, folder: str) -> None:
        self.is_user = kernel.own_mounts()
        self.folder = folder
        self.uppers: Dict[str, str] = {}
        """By each covered folder, where its changes land."""
        self._mount_points = kernel.mount_points()
        self._steps: Dict[str, _Step] = {}
        self._shared: List[str] = []

    def share(self, path: str) -> None:
        """What is written there is real."""
        self._shared.append(path)
        with suppress(OSError):
            self._add(path, path, kernel.BIND | kernel.RECURSIVE)

    def replace(self, path: str, other: str) -> None:
        self._add(path, other, kernel.BIND)

    def cover(self, path: str, above: Optional[str] = None, hidden: Sequence[str] = ()) -> None:
        """The files of the folder `above` are shown in place of those of the same names. `hidden` ones are absent."""
        if path in self._steps or not os.path.exists(path) or is_within(path, self.folder):
            return
        inner = [point for point in self._mount_points if point != path and is_within(point, path)]
        if not os.path.isdir(path):
            self._cover_file(path)
        elif inner and self.is_user:  # The kernel shows no user what lies under a mount, as an overlay would.
            self._cover_entries(path, above, hidden)
        else:
            self._lay(path, above, hidden)
            for point in inner:
                if not any(is_within(point, shared) and is_within(shared, path) for shared in self._shared):
                    self._cover_part(path, point[len(path) + 1 :], above, hidden)

    def cover_or_lock(self, path: str, above: Optional[str] = None, hidden: Sequence[str] = ()) -> None:
        """Some file systems take no overlay. They become read-only."""
        try:
            self.cover(path, above, hidden)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.ENOMEM):
                raise
            self._add(path, path, kernel.BIND | kernel.RECURSIVE, read_only=True)

    def apply(self) -> None:
        # A server cannot be reached through an overlay of its socket.
        for path in map(os.path.realpath, kernel.sockets()):
            if any(is_within(path, covered) for covered in self._steps):
                self.share(path)
        for _, step in sorted(self._steps.items()):
            if os.path.lexists(step.target):
                self._mount(step)
            os.close(step.source)

    def remove(self) -> None:
        for target in sorted(self._steps, reverse=True):
            with suppress(OSError):
                kernel.unmount(target)

    def _mount(self, step: _Step) -> None:
        try:
            kernel.mount(_path_of(step.source), step.target, step.flags)
        except FileNotFoundError:  # It has been deleted since.
            return
        if step.read_only:
            kernel.make_read_only(step.target)

    def _add(self, target: str, source: str, flags: int, read_only: bool = False) -> None:
        if target not in self._steps:
            self._steps[target] = _Step(target, os.open(source, kernel.O_PATH), flags, read_only)

    def _new(self, kind: str) -> str:
        path = os.path.join(self.folder, kind + os.urandom(4).hex())
        os.mkdir(path)
        return path

    def _lay(self, path: str, above: Optional[str], hidden: Sequence[str]) -> None:
        upper, work = self._new("upper"), self._new("work")
        if above and is_within(above, path):  # Layers may not overlap.
            copy_tree(above, upper, hidden)
            above = None
        _hide(upper, path, hidden)
        _resemble(upper, path)
        # Descriptors need no quoting, whatever the paths hold.
        opened = [os.open(folder, kernel.O_PATH) for folder in (upper, work, above, path) if folder]
        names = [_path_of(descriptor) for descriptor in opened]
        # Without `volatile`, the end of each trial would wait until the whole disk is synced.
        options = "upperdir={},workdir={},lowerdir={},volatile".format(names[0], names[1], ":".join(names[2:]))
        try:
            # It waits on its own work folder until `apply` moves it.
            kernel.mount("overlay", work, 0, "overlay", options + ",userxattr" * self.is_user)
        finally:
            for descriptor in opened:
                os.close(descriptor)
        self._add(path, work, kernel.MOVE)
        self.uppers[path] = upper

    def _cover_part(self, path: str, name: str, above: Optional[str], hidden: Sequence[str]) -> None:
        own = os.path.join(above, name) if above and os.path.isdir(os.path.join(above, name)) else None
        self.cover_or_lock(os.path.join(path, name), own, _below(name, hidden))

    def _cover_file(self, path: str) -> None:
        if os.path.isfile(path):
            copy = os.path.join(self._new("file"), "copy")
            self._copy_or_lock(path, copy)
            self.replace(path, copy)

    def _cover_entries(self, path: str, above: Optional[str], hidden: Sequence[str]) -> None:
        frame = self._new("frame")
        for entry in list(os.scandir(path)):
            if entry.name not in hidden:
                with suppress(FileNotFoundError, PermissionError):  # As for what others keep in /tmp.
                    self._cover_entry(path, entry.name, os.path.join(frame, entry.name), above, hidden)
        _resemble(frame, path)
        self.replace(path, frame)
        self.uppers[path] = frame

    def _cover_entry(self, path: str, name: str, place: str, above: Optional[str], hidden: Sequence[str]) -> None:
        real, shown = os.path.join(path, name), os.path.join(above or path, name)
        if os.path.islink(real):
            os.symlink(os.readlink(real), place)
        elif os.path.isdir(real):
            os.mkdir(place)
            self._cover_part(path, name, above, hidden)
        else:
            self._copy_or_lock(real, place, shown if os.path.isfile(shown) else real)

    def _copy_or_lock(self, path: str, copy: str, source: Optional[str] = None) -> None:
        source = source or path
        with suppress(OSError):
            if os.path.isfile(source) and os.path.getsize(source) <= _LARGEST_COPIED:
                copy_file(source, copy)
                return
        open(copy, "w").close()
        with suppress(OSError):
            self._add(path, source, kernel.BIND, read_only=True)


def _hide(upper: str, lower: str, names: Iterable[str]) -> None:
    """A device numbered 0 is how an overlay notes that a file was deleted."""
    for name in sorted(names):
        folders = name.split("/")[:-1]
        with suppress(FileExistsError, NotADirectoryError):  # It is within another that is hidden.
            for depth in range(len(folders)):
                place = os.path.join(upper, *folders[: depth + 1])
                if not os.path.isdir(place):
                    os.mkdir(place)
                    _resemble(place, os.path.join(lower, *folders[: depth + 1]))
            os.mknod(os.path.join(upper, name), stat.S_IFCHR, 0)


def _resemble(folder: str, original: str) -> None:
    with suppress(OSError):
        facts = os.stat(original)
        os.chmod(folder, stat.S_IMODE(facts.st_mode) | stat.S_IRWXU)
        os.chown(folder, facts.st_uid, facts.st_gid)


def _below(folder: str, names: Iterable[str]) -> List[str]:
    return [name[len(folder) + 1 :] for name in names if name.startswith(folder + "/")]


def _path_of(descriptor: int) -> str:
    return "/proc/self/fd/{}".format(descriptor)
