"""How code inside a trial tells `repro` what it saw: one JSON object a line, in the folder that the trial names."""

import json
import os
import time
from typing import Any

FOLDER_VARIABLE = "REPRO_NOTES"
SKIP_STATUS = 125


def note(kind: str, **fields: Any) -> None:
    """Outside a trial, as in an exported reproducer, this does nothing."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder:
        fields.update(kind=kind, rank=int(os.environ.get("REPRO_RANK", "0")), at=time.time())
        with open(os.path.join(folder, "{}.notes".format(os.getpid())), "a", encoding="utf-8") as file:
            file.write(json.dumps(fields, default=str) + "\n")
