"""Compares the models and the locks of two trials, and puts first what bears on the failure."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from repro.envs.lock import Lock
from repro.journal.result import Change
from repro.runners.outcome import Outcome
from repro.verdict.failure import Failure

# The words by which a failure points to each kind of change.
_SPEAKS_OF = {
    "dtype": r"dtype|\btype\b|\b(?:bool|byte|half|b?float|double|long|u?int)\d*\b|precision|\bnan\b|\binf\b",
    "shape": r"shape|size|dimension|broadcast",
    "parameter": r"missing|unexpected|key|attribute|unused|did not receive grad",
    "buffer": r"missing|unexpected|key|attribute",
    "saved": r"missing|unexpected|key|state.?dict",
    "role": r"grad|parameter|buffer",
    "config": r"config",
    "version": r"import|module|requires|version",
}
_ORDER = ("dtype", "shape", "saved", "role", "parameter", "buffer", "config", "version")
_BOOKKEEPING = {"transformers_version", "_commit_hash", "_name_or_path", "name_or_path"}


@dataclass(frozen=True)
class Tensor:
    role: str
    dtype: str
    shape: tuple[int, ...]
    saved: bool


@dataclass(frozen=True)
class Snapshot:
    tensors: Mapping[str, Tensor]
    config: Mapping[str, str]

    @classmethod
    def of(cls, note: Mapping[str, Any]) -> "Snapshot":
        rows = note["tensors"].items()
        return cls(
            {name: Tensor(role, dtype, tuple(shape), saved) for name, (role, dtype, shape, saved) in rows},
            note["config"],
        )


def snapshots_in(outcome: Outcome) -> dict[str, Snapshot]:
    return {note["label"]: Snapshot.of(note) for note in outcome.noted("model")}


def model_changes(before: Mapping[str, Snapshot], after: Mapping[str, Snapshot]) -> list[Change]:
    """Only models that both sides built are compared. With several, each name starts with its model's."""
    pairs = [(label, before[label], after[label]) for label in before if label in after]
    if not pairs and len(before) == len(after) == 1:
        pairs = [("", *before.values(), *after.values())]  # type: ignore[list-item]
    differing = [(label, found) for label, old, new in pairs if (found := list(_differences(old, new)))]
    return [
        Change(
            f"{label}: {change.name}" if len(differing) > 1 else change.name,
            change.what,
            change.before,
            change.after,
            change.of,
        )
        for label, found in differing
        for change in found
    ]


def package_changes(before: Lock, after: Lock, subject: str | None) -> list[Change]:
    return [
        Change(
            move.name,
            "version",
            move.before.version if move.before else None,
            move.after.version if move.after else None,
            "package",
        )
        for move in before.moves_to(after)
        if move.name != subject
    ]


def ranked(changes: Sequence[Change], failure: Failure | None) -> tuple[Change, ...]:
    said = f"{failure.type} {failure.message}" if failure else ""
    passed_through = " ".join(f"{frame.file} {frame.code}" for frame in failure.frames[-3:]) if failure else ""

    def weight(change: Change) -> tuple[int, bool, int]:
        tail = ".".join(change.name.split(".")[-2:]).replace("-", "_")
        is_named = re.search(rf"\b{re.escape(tail)}\b", said) is not None
        is_passed = re.search(rf"\b{re.escape(tail)}\b", passed_through) is not None and change.name != "torch"
        score = 4 * is_named + 2 * bool(re.search(_SPEAKS_OF[change.what], said, re.I)) + is_passed
        is_new_option = change.what == "config" and None in (change.before, change.after)
        return -score, is_new_option, _ORDER.index(change.what)

    return tuple(sorted(changes, key=weight))


def grouped(changes: Sequence[Change]) -> list[str]:
    """A line for each change, with the same change to repeated layers on one."""
    groups: dict[tuple[str, str, str | None, str | None], list[Change]] = {}
    for change in changes:
        pattern = re.sub(r"(?:(?<=\.)|^)\d+(?=\.|$)", "*", change.name)
        groups.setdefault((pattern, change.what, change.before, change.after), []).append(change)
    lines = []
    for (pattern, *_), members in groups.items():
        first, count = members[0], len(members)
        name = pattern if count > 1 else first.name
        tail = f" ({count} {first.of}s)" if count > 1 else f" ({first.of})" if first.of else ""
        lines.append(f"{name}: {_told(first)}{tail}")
    return lines


def _told(change: Change) -> str:
    if change.before is None:
        return f"added, {change.after}"
    return f"removed, was {change.before}" if change.after is None else f"{change.before} -> {change.after}"


def _differences(before: Snapshot, after: Snapshot) -> Iterator[Change]:
    for name in {**before.tensors, **after.tensors}:
        old, new = before.tensors.get(name), after.tensors.get(name)
        if old and new:
            saved = {True: "in state_dict", False: "not in state_dict"}
            yield from (
                change
                for change in (
                    Change(name, "dtype", old.dtype, new.dtype, new.role),
                    Change(name, "shape", str(list(old.shape)), str(list(new.shape)), new.role),
                    Change(name, "role", old.role, new.role, "tensor"),
                    Change(name, "saved", saved[old.saved], saved[new.saved], new.role),
                )
                if change.before != change.after
            )
        elif only := old or new:
            told = f"{only.dtype} {list(only.shape)}"
            what = "parameter" if only.role == "parameter" else "buffer"
            yield Change(name, what, told if old else None, told if new else None, only.role)  # type: ignore[arg-type]
    for key in {**before.config, **after.config}:
        values = before.config.get(key), after.config.get(key)
        if key not in _BOOKKEEPING and values[0] != values[1] and set(values) != {None, "None"}:
            yield Change(f"config.{key}", "config", *values, "config value")
