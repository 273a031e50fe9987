"""Checks each folder of the cache against its seal once in a run, and keeps the seals up to date.

The caller holds the folder's guard, and removes a folder that has lost something.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from repro.envs.damage import notes, records
from repro.envs.damage.files import hash_of, is_bytecode, looks_in
from repro.envs.damage.seals import Difference, Seal
from repro.payload.scratch import remove_tree

Vouch = Callable[[Path], bool]
"""Says whether a folder is whole that has no seal, because an older version made it or the seal is damaged."""

AREA = "seals"
_WHOLLY = Difference(lost=(".",))
_checked: dict[Path, Seal] = {}


def seal_path(folder: Path) -> Path:
    return folder.parent.parent / AREA / f"{folder.parent.name}-{folder.name}"


def was_checked(folder: Path) -> bool:
    return folder in _checked


def checked() -> list[Path]:
    return list(_checked)


def seal(folder: Path, draft: Path | None = None) -> None:
    """Takes the folder, or the draft that is about to become it, as whole."""
    known: Mapping[str, str | None] = {}
    if _is_layer(folder):
        known = records.hashes_in(draft or folder)
    elif draft is None and folder in _checked:
        known = _checked[folder].unchanged_in(folder)
    _store(folder, Seal.of(draft or folder, known, skip_large=_is_layer(folder)))


def unseal(folder: Path) -> None:
    seal_path(folder).unlink(missing_ok=True)


def check(folder: Path, vouch: Vouch | None = None, *, keep_new_bytecode: bool = False) -> Difference:
    """Removes what was added. Bytecode that no run has sealed goes too, since nothing shows that it is whole."""
    known = _checked.pop(folder, None)
    if folder.is_symlink() or not folder.is_dir():
        return _WHOLLY
    sealed = (known if keep_new_bytecode else None) or Seal.read(seal_path(folder))
    if sealed is None:
        return _check_unsealed(folder, vouch)
    difference, fresh = sealed.compare(folder)
    if difference.lost:
        _note_spoiled(folder, difference.lost, sealed.looks)
        return difference
    spared = [path for path in difference.foreign if keep_new_bytecode and is_bytecode(path)]
    _remove(folder, set(difference.foreign) - {path for path in spared if path not in sealed.looks})
    _checked[folder] = fresh
    if fresh != sealed:
        with suppress(OSError):  # The old seal holds too, and is only slower.
            _store(folder, fresh)
    return difference


def finish(folder: Path) -> None:
    """Seals the bytecode that this run wrote. The folder's next use checks it again."""
    known = _checked.get(folder)
    if known and (new := known.new_bytecode(folder)):
        # Another run may have made the folder again, and its seal with it.
        with suppress(OSError):
            if stored := Seal.read(seal_path(folder)):
                _store(folder, stored.with_new_bytecode(folder, new))
    _checked.pop(folder, None)


def accept_install(draft: Path) -> bool:
    """False if a layer that was just installed has a damaged file, which then came from uv's cache."""
    for record in draft.glob("*.dist-info"):
        spoiled = notes.read(_spoiled_path(draft, record.name)) or []
        if any(hash_of(f"{draft}/{path}") == bad for path, bad in spoiled):
            return False
    agreement = records.agreement(draft, newest_only=True)
    # Nothing could show later that such a file was edited in uv's cache, so the layer keeps no link to it there.
    for path in (draft / name for name in agreement.unclaimed):
        if path.lstat().st_nlink > 1:
            os.replace(shutil.copy2(path, draft / ".copy", follow_symlinks=False), path)
    return not agreement.contradicted


def _check_unsealed(folder: Path, vouch: Vouch | None) -> Difference:
    agreement = records.agreement(folder) if _is_layer(folder) else records.Agreement(())
    if agreement.contradicted:
        _note_spoiled(folder, agreement.contradicted, os.listdir(folder))
        return Difference(lost=agreement.contradicted)
    if not (agreement.is_proven or (vouch and vouch(folder))):
        return _WHOLLY
    if _is_layer(folder):  # A Python comes with its bytecode.
        _remove(folder, filter(is_bytecode, looks_in(folder)))
    seal(folder)
    return Difference()


def _note_spoiled(folder: Path, paths: Iterable[str], contents: Iterable[str]) -> None:
    """A file that was edited in place is edited in uv's cache too, where an install does not read every file."""
    if not _is_layer(folder):
        return
    files = [path for path in paths if os.path.isfile(folder / path) and os.lstat(folder / path).st_nlink > 1]
    spoiled = [[path, hash_of(f"{folder}/{path}")] for path in files]
    for record in (name for name in contents if spoiled and name.endswith(".dist-info") and "/" not in name):
        note = _spoiled_path(folder, record)
        _write(note, notes.text_of([*spoiled, *(notes.read(note) or [])]))


def _spoiled_path(layer: Path, record: str) -> Path:
    return layer.parent.parent / AREA / f"spoiled-{record}"


def _is_layer(folder: Path) -> bool:
    return folder.parent.name == "layers"


def _remove(folder: Path, paths: Iterable[str]) -> None:
    for path in sorted(paths):
        if os.path.isdir(folder / path) and not os.path.islink(folder / path):
            remove_tree(str(folder / path))
        else:
            (folder / path).unlink(missing_ok=True)


def _store(folder: Path, new: Seal) -> None:
    _write(seal_path(folder), new.text)
    _checked[folder] = new


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
