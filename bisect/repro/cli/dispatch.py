"""Calls one command through typer, and gives each way of stopping its message and exit status."""

import errno
import json
import os
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

import typer

from repro.errors import BadInput, MachineTrouble, ReproError, nearest_choice
from repro.secrets import redact

_STATUS_WORDS = {2: "bad_input", 3: "machine_trouble", 125: "skipped"}


@dataclass(frozen=True)
class Invocation:
    """The command line. A command finds it as its context's `obj`."""

    arguments: tuple[str, ...]
    """All that follows `repro`."""
    command: tuple[str, ...]
    """What follows `--`."""


def dispatch(arguments: list[str], commands: Mapping[str, str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    name, *own = arguments[:split] or [""]
    for stream in (sys.stdout, sys.stderr):
        getattr(stream, "reconfigure", dict)(errors="backslashreplace")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        if name not in commands:
            raise BadInput(f"{name!r} is not a command.", nearest_choice(name, commands))
        _call(name, commands[name], own, Invocation(tuple(arguments), tuple(arguments[split + 1 :])))
    except SystemExit as leaving:
        if leaving.code == 130:
            raise KeyboardInterrupt from None
        return leaving.code if isinstance(leaving.code, int) else 0
    except ReproError as error:
        return _stop(error, "--json" in own)
    except (OSError, MemoryError) as error:
        if os.environ.get("REPRO_DEBUG"):
            raise
        return 141 if isinstance(error, BrokenPipeError) else _stop(_as_trouble(error), "--json" in own)
    return 0


def _call(name: str, summary: str, arguments: list[str], invocation: Invocation) -> None:
    """A module has either a function `command`, or a typer `app` of subcommands."""
    module = import_module(f"repro.cli.{name}")
    app = getattr(module, "app", None)
    if app is None:
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(name, short_help=summary)(module.command)
    command = typer.main.get_command(app)
    command.main(arguments, f"repro {name}", obj=invocation, help_option_names=["-h", "--help"])


def _as_trouble(error: OSError | MemoryError) -> ReproError:
    if isinstance(error, MemoryError):
        return MachineTrouble("The machine ran out of memory.", "Free some. The same command then resumes.")
    cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error}."
    if error.errno in (errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ENAMETOOLONG):
        return BadInput(cause, "Check the path.")
    return MachineTrouble(cause, "Once that is put right, the same command resumes.")


def _stop(error: ReproError, as_json: bool) -> int:
    print(f"repro: {redact(str(error))}", file=sys.stderr)
    if as_json:
        status = _STATUS_WORDS.get(error.exit_status, "inconclusive")
        print(json.dumps({"format": 1, "status": status, "error": redact(error.cause), "next_step": error.next_step}))
    return error.exit_status
