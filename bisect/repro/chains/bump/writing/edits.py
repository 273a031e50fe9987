"""Drafts the edits that hold the culprits back, proves that the edited files pass, and applies them."""

import difflib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from repro.chains.bump.states.locks import Locker
from repro.chains.bump.writing.draft import Draft, drafting
from repro.chains.bump.writing.restoring import saved_like
from repro.envs import scope
from repro.envs.lock import Lock, Move
from repro.envs.lockfiles import inventory
from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.formats import LOCKS, format_of, read_side
from repro.errors import BadInput, Untestable


@dataclass(frozen=True)
class Edit:
    path: Path
    before: bytes
    after: bytes


@dataclass(frozen=True)
class Proof:
    """One scenario's way to check what is written."""

    locker: Locker
    safe: Lock
    passes: Callable[[Lock], bool]


def edits_for(held: Sequence[Move], culprits: Collection[str], proofs: Sequence[Proof]) -> list[Edit]:
    """After these, a fresh install gives the safe set, or else one that has passed too. Raises Untestable."""
    locker, safe = proofs[0].locker, proofs[0].safe
    sides = locker.request.sides
    with drafting(sides) as draft:
        draft.hold_back(held, locker.target, may_build=locker.request.write or not locker.target.image)
        if format_of(sides.after.documents[0]) not in LOCKS:
            for stray in safe.moves_to(lock_of(draft, locker)):
                if stray.name in culprits and stray.before and stray.after and not stray.before.tree:
                    draft.limit(stray.before)
        _refuse_other_changes(draft, {move.name for move in held}, locker)
        for proof in proofs:
            proven(draft, proof)
        return edits_in(draft)


def proven(draft: Draft, proof: Proof) -> Lock:
    """What the edited files install. Unless that is the safe set, it has to pass too. Raises Untestable."""
    lock = lock_of(draft, proof.locker)
    if (moves := proof.safe.moves_to(lock)) and not proof.passes(lock):
        names = ", ".join(str(move.after or f"no {move.name}") for move in moves)
        raise Untestable(f"the edited files would give {names}, which does not pass")
    return lock


def edits_in(draft: Draft) -> list[Edit]:
    """Raises Untestable if the user has edited one of the files during the run."""
    for document in draft.originals.values():
        if (now := Disk().open(document.path)) is None or now.text != document.text:
            raise Untestable(f"{document.name} changed during the run")
    originals = ((each, text, each.path.read_bytes()) for each, text in draft.edited)
    return [Edit(each.path, data, saved_like(data, each.text, text)) for each, text, data in originals]


def apply(edits: Sequence[Edit]) -> None:
    """All are prepared before the first takes its file's place. Raises Untestable."""
    drafts: list[str] = []
    try:
        for edit in edits:
            descriptor, draft = tempfile.mkstemp(prefix=f".{edit.path.name}.", dir=edit.path.resolve().parent)
            drafts.append(draft)
            with open(descriptor, "wb") as file:
                file.write(edit.after)
            shutil.copymode(edit.path, draft)
        for edit, draft in zip(edits, drafts, strict=True):
            os.replace(draft, edit.path.resolve())
    except OSError as error:
        raise Untestable(f"{error.filename} cannot be written: {error.strerror}") from None
    finally:
        for draft in drafts:
            Path(draft).unlink(missing_ok=True)


def patch_of(edits: Sequence[Edit], root: Path) -> str:
    """For `git apply` in the repository's root. Raises Untestable."""
    parts = []
    for edit in edits:
        name = os.path.relpath(edit.path.resolve(), root)
        try:
            before, after = (re.findall(r"[^\n]*\n|[^\n]+", data.decode()) for data in (edit.before, edit.after))
        except UnicodeDecodeError:
            raise Untestable(f"a patch cannot hold {name}, which is not UTF-8") from None
        lines = difflib.unified_diff(before, after, f"a/{name}", f"b/{name}")
        parts += [line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines]
    return "".join(parts)


def lock_of(draft: Draft, locker: Locker) -> Lock:
    try:
        new = locker.setting(draft.sides.after)
        with scope.one_run():  # A run builds each folder once, and this one is being edited.
            setting = locker.setting(draft.side)
        return locker.lock(setting, new)
    except BadInput as error:
        raise Untestable(f"the edited files cannot be read: {error.cause}") from None


def _refuse_other_changes(draft: Draft, held: set[str], locker: Locker) -> None:
    """A tool with other settings may rewrite a whole lock."""
    sides = draft.sides
    allowed = held | inventory.changed_packages(sides.before, sides.after)
    if others := inventory.changed_packages(sides.after, draft.side) - allowed:
        raise Untestable(f"the edit would also change {', '.join(sorted(others))}")
    refuse_other_index(draft, locker)


def refuse_other_index(draft: Draft, locker: Locker) -> None:
    sides = (draft.side, draft.sides.after)
    written, new = (read_side(side, locker.target, locker.request.selection) for side in sides)
    if added := set(written.indexes) - set(new.indexes):
        raise Untestable(f"the lock would name another index, {min(added)}")
