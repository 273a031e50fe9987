"""Tells the user what an export holds of theirs, and whether it reproduced."""

import shlex
from pathlib import Path
from textwrap import indent

from repro.reports.export.contents import Contents
from repro.reports.export.folder import Written
from repro.reports.public import public
from repro.reports.stored import StoredRun, label_of


def render(run: StoredRun, written: Written, folder: Path) -> str:
    contents, replayed = written.contents, written.replayed
    rows = [(side, label_of(record)) for side, record in run.sides.items()] + _own_rows(contents)
    rows += [("note", notice) for notice in contents.notices]
    rows.append(("checked", replayed.headline if replayed else f"no. {written.obstacle}".removesuffix(". ")))
    blocks = [public("\n".join(f"  {label:<9} {text}" for label, text in rows))]
    if replayed and written.is_broken:
        blocks.append(indent(public(replayed.output), "    | ", lambda _: True))
        again = shlex.join(["repro", "export", run.journal.name, "-o", str(folder), "--force", "--all-files"])
        blocks.append(f"If a file is missing, take the whole project:  {again}")
    elif not replayed:
        blocks.append(f"Check it:  repro replay {shlex.quote(str(folder))}")
    headline = f"Wrote {folder}" + ", but it does not reproduce" * written.is_broken
    return "\n\n".join(filter(None, (headline, *blocks)))


def _own_rows(contents: Contents) -> list[tuple[str, str]]:
    parts = {"the project": contents.project_files, "the model": contents.weight_files}
    parts |= {f"the package {name}": count for name, count in contents.packages.items()}
    if not (total := sum(parts.values())):
        return []
    rows = [("project", f"{total} file{'s' * (total != 1)} of yours. Read them before you share the folder.")]
    if total != contents.project_files:
        told = ", ".join(f"{count} of {part}" for part, count in parts.items() if count)
        rows.append(("", told + ". Packages are in built/, with their source" * bool(contents.packages)))
    return rows
