"""Writes new files for the user without losing any of theirs."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from repro.errors import BadInput


def refuse_to_overwrite(paths: Iterable[Path]) -> None:
    for path in paths:
        if os.path.isdir(path):
            raise BadInput(f"{path} is a folder.", "Give -o the name of a file.")
        if os.path.lexists(path):
            raise BadInput(f"{path} exists.", "Choose another name with -o, or overwrite it with --force.")


def write_files(files: Mapping[Path, str]) -> None:
    for path, text in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="replace")
        except OSError as error:
            raise BadInput(f"Cannot write {path}: {error.strerror}.", "Choose another place with -o.") from None
