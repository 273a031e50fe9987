"""Whose a path is. Every Python process of a trial imports this, so it imports little."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable, Optional

VARIABLE = "REPRO_ZONES"
# own: what is written there is thrown away. shared: it is real, on purpose. guarded: it is refused.
OWN, SHARED, GUARDED, _INSTALLED = "o", "s", "g", "i"
_SEPARATOR = "\x1e"


def spelled(own: "Iterable[str]", shared: "Iterable[str]", guarded: "Iterable[str]", installed: "Iterable[str]") -> str:
    kinds = ((SHARED, shared), (OWN, own), (GUARDED, guarded), (_INSTALLED, installed))
    return _SEPARATOR.join(kind + path.rstrip("/") + "/" for kind, paths in kinds for path in paths)


class Zones:
    def __init__(self, text: str) -> None:
        zones = [(zone[1:], zone[0]) for zone in text.split(_SEPARATOR) if zone]
        self._zones = sorted((zone for zone in zones if zone[1] != _INSTALLED), key=lambda zone: -len(zone[0]))
        python, payload = os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
        self.installed = (python + "/", payload + "/", *(path for path, kind in zones if kind == _INSTALLED))
        """The environment, Python and the payload, which the lock vouches for."""

    def of(self, path: str) -> "Optional[str]":
        """None outside the trial's world."""
        path += "/"
        for folder, kind in self._zones:
            if path.startswith(folder):
                return kind
        return None
