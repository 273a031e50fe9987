"""Talks to the workflow's runner: messages, outputs and the job summary. No foreign text becomes a command."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from repro.errors import BadInput
from repro.secrets import redact

SUMMARY_LIMIT = (1 << 20) // 4
"""In characters, which take up to four bytes. GitHub drops a summary of more than 1 MiB."""


def variable(name: str) -> str:
    if not os.environ.get(name):
        raise BadInput(f"{name} is not set.", "This runs as a step of the Action. Elsewhere, use `repro bump`.")
    return os.environ[name]


def say(level: Literal["notice", "warning", "error"], text: str) -> None:
    """An annotation. The runner reads one command per line, so text on that line stays its message."""
    escaped = redact(text).replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A").replace("##[", "# #[")
    print(f"::{level} title=repro::{escaped}", flush=True)


@contextmanager
def commands_stopped() -> Iterator[None]:
    """The runner obeys nothing that is printed inside, by this process or by its children."""
    key = secrets.token_hex(24)
    print(f"::stop-commands::{key}", flush=True)
    try:
        yield
    finally:
        print(f"\n::{key}::", flush=True)


def set_outputs(**values: str) -> None:
    end = secrets.token_hex(24)
    _append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in values.items()))


def has_summary() -> bool:
    return all(os.environ.get(name) for name in ("GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "RUNNER_TEMP"))


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def _append(name: str, text: str) -> None:
    with Path(variable(name)).open("a", encoding="utf-8", errors="replace") as file:
        file.write(text)
