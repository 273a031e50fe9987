"""Puts a `tiny` run's stand-ins into its reproducer, with the code that loads them and emulates CUDA."""

import shutil
from collections.abc import Iterable

from repro.errors import BadInput
from repro.reports.export.contents import Contents, workload_modules
from repro.reports.export.sides import Exported
from repro.runners.place import PAYLOAD
from repro.runners.tiny import store

_START = '''"""Has each Python process of this reproducer load the stand-ins in models/, and emulate CUDA."""

__import__("_repro_tiny.tiny.imports").tiny.imports.start()
'''


def add_stand_ins(contents: Contents, sides: Iterable[Exported]) -> None:
    entries: dict[str, store.Entry] = {}
    for note in (note for side in sides for note in side.record.outcome.noted("stand_in")):
        if (entry := store.stored(note["id"])) is None:
            raise BadInput(
                f"The cache has lost the stand-in for {note['name']}.", "Repeat the run, and then export it."
            )
        if note["key"] not in entries or not entry.facts["obstacle"]:
            entries[note["key"]] = entry
    for module in (PAYLOAD / "__init__.py", *workload_modules(), *sorted((PAYLOAD / "tiny").glob("*.py"))):
        contents.put(f"tiny/_repro_tiny/{module.relative_to(PAYLOAD)}", module.read_text(encoding="utf-8"))
    contents.put("tiny/sitecustomize.py", _START)
    shutil.copytree(store.shelf_of(entries), contents.folder / "tiny/models")
    if real := sorted({entry.facts["name"] for entry in entries.values() if not entry.facts["why"]}):
        contents.notices.append(f"tiny/models has the config and the tokenizer of {', '.join(real)}.")
