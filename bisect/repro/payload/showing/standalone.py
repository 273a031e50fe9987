"""In an exported reproducer: has a side record what it shows, and says whether that is the recorded difference."""

import glob
import json
import os
import sys
from typing import Any, Dict, List

from ..notes import FOLDER_VARIABLE
from . import recorder
from .difference import Difference
from .files import note_files
from .items import shown_in

_STARTUP = """import sys
sys.path.insert(0, {!r})
from {} import recorder
del sys.path[0]
recorder.start()
"""


def variables_for(compared: Dict[str, Any], scratch: str, project: str, variables: Dict[str, str]) -> Dict[str, str]:
    notes, package = os.path.join(scratch, "notes"), os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    os.mkdir(notes)
    with open(os.path.join(notes, "sitecustomize.py"), "w", encoding="utf-8") as file:
        file.write(_STARTUP.format(os.path.dirname(package), __package__))
    own = {FOLDER_VARIABLE: notes, recorder.VARIABLE: json.dumps(compared), "REPRO_PROJECT": os.path.realpath(project)}
    return dict(variables, PYTHONPATH=os.pathsep.join(filter(None, (notes, variables["PYTHONPATH"]))), **own)


def status_of(
    failure: Dict[str, Any], variables: Dict[str, str], workdir: str, outputs: List[str], passed: bool
) -> int:
    """0 for the expected output, 1 for the recorded change, and 125 for anything else."""
    os.environ[FOLDER_VARIABLE] = variables[FOLDER_VARIABLE]
    note_files(json.loads(variables[recorder.VARIABLE])["files"], workdir)
    notes = []
    for path in glob.glob(os.path.join(glob.escape(variables[FOLDER_VARIABLE]), "*.notes")):
        with open(path, encoding="utf-8") as file:
            notes += [json.loads(line) for line in file]
    inside = variables["REPRO_PROJECT"] + os.sep
    shown = shown_in(notes, [output.replace(inside, "") for output in outputs], {})
    hunted = Difference.from_json(failure["difference"])
    side = hunted.side(shown) if passed or hunted.item_in(shown).text else None
    if side != "good":
        expected, actual = (hunted.towards(shown, "bad") or hunted).texts()
        sys.stdout.buffer.write("--- expected ---\n{}\n--- actual ---\n{}\n".format(expected, actual).encode())
        sys.stdout.flush()
    return 1 if side == "bad" else 0 if side == "good" and (passed or hunted.stops) else 125
