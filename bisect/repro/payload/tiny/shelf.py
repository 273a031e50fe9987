"""The folder of stand-ins that a trial is given. `repro` writes it and the trial reads it.

index.json          the id of each stand-in, by the key of what was asked for
ID/facts.json       what it stands for, and how it was made
ID/real.json        the config from which it was shrunk
ID/files/           what `from_pretrained` loads
"""

import json
import os
from typing import Any, Dict, NamedTuple, Optional

VARIABLE = "REPRO_TINY_SHELF"
INDEX, FACTS, REAL_CONFIG, FILES = "index.json", "facts.json", "real.json", "files"
WEIGHTS = "model.safetensors"


class Wanted(NamedTuple):
    """What a call of `from_pretrained` names."""

    name: str
    revision: str = ""
    subfolder: str = ""
    trusts_code: bool = False
    family: str = ""
    """The model type of the class that was called. It counts only where the hub does not tell."""

    @property
    def key(self) -> str:
        return json.dumps([self.name, self.revision, self.subfolder, self.trusts_code])


def find(wanted: Wanted) -> Optional[str]:
    """The stand-in's folder, if this trial has one."""
    shelf = os.environ.get(VARIABLE)
    entry = read(os.path.join(shelf, INDEX)).get(wanted.key) if shelf else None
    return os.path.join(shelf, entry) if shelf and entry else None


def read(path: str) -> Dict[str, Any]:
    """Empty if there is no such file."""
    try:
        with open(path, "rb") as file:
            return dict(json.loads(file.read()))
    except FileNotFoundError:
        return {}


def write(path: str, values: Any) -> None:
    with open(path, "w", encoding="utf-8") as file:
        json.dump(values, file, indent=1)
