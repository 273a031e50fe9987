"""Builds the world that a request describes, and moves a process into it."""

import json
import os
import stat
from contextlib import suppress
from typing import Any, Dict, Optional

from ..scratch import Scratch
from . import copies, remains, watching, zones


class World:
    """`plan` is made by `repro.runners.world.plan`."""

    def __init__(self, plan: Dict[str, Any], scratch: Scratch) -> None:
        self.plan = plan
        self.scratch = scratch
        self.project: str = plan["root"] or scratch.work
        """Where the trial sees its project."""
        self.has_project = bool(plan["root"] or plan["source"])
        self.log = os.path.join(scratch.notes, watching.LOG)
        self._state = os.path.join(scratch.root, "world.json")
        self._overlay: Any = None

    def furnish(self) -> None:
        """Makes the copies. The trial's time has not begun."""
        plan = self.plan
        if plan["source"]:
            copies.copy_tree(plan["source"], self.scratch.work, set(plan["hidden"]), plan["follow_into"])
        for name, real in sorted(plan["project_links"].items()):
            _link(os.path.join(self.scratch.work, name), real)
        for name, real in sorted(plan["home_links"].items()):
            _link(os.path.join(self.scratch.home, name), real)
        for name, real in plan["home_files"].items():
            with suppress(OSError):
                os.makedirs(os.path.dirname(os.path.join(self.scratch.home, name)), exist_ok=True)
                copies.copy_file(real, os.path.join(self.scratch.home, name))

    def enter(self) -> None:
        """For the one process from which all the others start."""
        try:
            self._keep({"uppers": self._cover() if self.plan["covers"] else {}})
        except OSError as error:
            self._keep({"error": "its overlay could not be mounted ({}). REPRO_OVERLAY=0 does without".format(error)})
            raise
        for variable, name in self.plan["in_home"].items():
            os.environ[variable] = os.path.normpath(os.path.join(self.scratch.home, name))
        os.environ[watching.VARIABLES] = " ".join(self.plan["watched_variables"])
        own = [*self.plan["covers"], *self.plan["own"], self.scratch.root]
        os.environ[zones.VARIABLE] = zones.spelled(
            own, self.plan["shared"], self.plan["guarded"], self.plan["installed"]
        )

    def give_up_privileges(self) -> None:
        if self._overlay and self._overlay.is_user:
            from . import kernel

            kernel.drop_capabilities()

    def fence_in(self) -> None:
        """It can mount nothing afterwards. Where the kernel has no fence, no program that cannot be watched starts."""
        if self.plan["fence"]:
            from . import fence

            if not fence.put_up([*self.plan["fence"], self.scratch.root]):
                os.environ[watching.NO_PROGRAMS] = "1"

    def changes_of_edited_code(self) -> bytes:
        """As entries of the log. The files tell what compiled code and other programs have written."""
        if not self.plan["fence"]:
            return b""
        folders = {**self._uppers(), **({self.project: self.scratch.work} if self.plan["source"] else {})}
        began, changed = os.stat(self._state).st_mtime_ns, []
        for seen_at, folder in folders.items():
            for parent, _, names in os.walk(folder):
                for path in (os.path.join(parent, name) for name in names):
                    with suppress(OSError):
                        facts = os.lstat(path)
                        # An overlay notes a deletion as a device.
                        if facts.st_mtime_ns >= began or stat.S_ISCHR(facts.st_mode):
                            changed.append(seen_at + path[len(folder) :])
        kept = (path for path in changed if "/__pycache__/" not in path)
        return b"".join(os.fsencode(watching.WROTE + path) + b"\0" for path in kept)

    def leave(self) -> None:
        if self._overlay:
            self._overlay.remove()
        self.give_up_privileges()

    def _uppers(self) -> Dict[str, str]:
        """After the trial: by each covered folder, where its changes are. Raises OSError if there was no world."""
        state: Dict[str, Any] = {}
        with suppress(OSError, ValueError), open(self._state, encoding="utf-8") as file:
            state = json.load(file)
        if "error" in state:
            raise OSError(state["error"])
        return dict(state.get("uppers", {}))

    def keep_bytecode(self) -> bool:
        """Once the world is left. Says whether an installer was at work in it."""
        return remains.keep_bytecode(self._uppers(), (*zones.Zones("").installed, *self.plan["installed"]))

    def changes_in_project(self) -> Optional[str]:
        """The folder that holds what the trial made there."""
        return self.scratch.work if self.plan["source"] or not self.plan["root"] else self._uppers().get(self.project)

    def _cover(self) -> Dict[str, str]:
        from .overlay import Overlay

        plan, layers = self.plan, os.path.join(self.scratch.root, "overlay")
        os.mkdir(layers)
        overlay = self._overlay = Overlay(layers)
        overlay.replace(self.scratch.root, self.scratch.root)
        for path in plan["shared"]:
            overlay.share(path)
        if plan["root"] and plan["source"]:
            overlay.replace(plan["root"], self.scratch.work)
        elif plan["root"]:
            overlay.cover(plan["root"], plan["pinned"], plan["hidden"])
        for path in plan["covers"]:
            overlay.cover_or_lock(path)
        overlay.apply()
        return overlay.uppers

    def _keep(self, state: Dict[str, Any]) -> None:
        with open(self._state, "w", encoding="utf-8") as file:
            json.dump(state, file)


def _link(place: str, real: str) -> None:
    """For a path that is shared on purpose."""
    if os.path.realpath(os.path.dirname(place)) == os.path.dirname(place) and not os.path.lexists(place):
        os.makedirs(os.path.dirname(place), exist_ok=True)
        os.symlink(real, place)
