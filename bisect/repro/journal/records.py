"""The records of a journal, one JSON object a line: a start, then stages, locks, trials, verdicts and a result."""

import functools
import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter

from repro.journal.result import FORMAT, Command
from repro.runners.outcome import Outcome

T = TypeVar("T")
# These may be reused, and a changed byte could turn a failure into a pass. Release 0.1.0 wrote no checksum.
_SEALED = ("trial", "lock")
_SEAL = b',"crc":'


@dataclass(frozen=True, slots=True)
class Start:
    command: Command
    arguments: tuple[str, ...]
    """The command line after `repro`."""
    scenarios: tuple[dict[str, Any], ...]
    """With the flags applied and secrets hidden."""
    runner: str
    started: str
    """UTC, in ISO form."""
    script: str | None = None
    """The text of the first scenario's script."""
    format: int = FORMAT
    folder: str = ""
    """The working folder in which the run was started."""


@dataclass(frozen=True)
class TrialRecord:
    axis: str
    subject: str
    point: str
    lock: str | None
    """The key of a lock record. None if the point could not be resolved."""
    outcome: Outcome
    changed: dict[str, Any] = field(default_factory=dict)
    """The scenario's keys that differ from the first scenario of the start record."""


_adapter: Callable[[Any], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def line_of(record: str, identifier: str, body: Any) -> bytes:
    """The kind and the id come first, so a reader can index a journal without parsing its logs."""
    text = json.dumps({"record": record, "id": identifier, "body": body}, default=_fields, separators=(",", ":"))
    head = text.encode()[:-1]
    return head + (b"%s%d" % (_SEAL, zlib.crc32(head)) if record in _SEALED else b"") + b"}\n"


def body_of(line: bytes, kind: type[T], clean: Callable[[Any], Any] | None = None) -> T:
    """Raises ValueError for a line that is cut or damaged."""
    head, seal, checksum = line.rstrip().removesuffix(b"}").rpartition(_SEAL)
    if seal and checksum.isdigit() and int(checksum) != zlib.crc32(head):
        raise ValueError("the line has changed since it was written")
    try:
        body = json.loads(line)["body"]
        value: T = _adapter(kind).validate_python(clean(body) if clean else body)
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    return value


def _fields(value: Any) -> Any:
    names = getattr(value, "__dataclass_fields__", None)
    return str(value) if names is None else {name: getattr(value, name) for name in names}
