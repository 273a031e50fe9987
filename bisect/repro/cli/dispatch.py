"""Calls one command through typer, and gives each way of stopping its message and exit status."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

import typer

from repro.cli.signals import stopping_on_signals
from repro.errors import BadInput, ReproError, as_trouble, nearest_choice
from repro.secrets import redact, secrets_among

_PIPS_OPTIONS = ("-r", "--requirement", "-e", "--editable", "-c", "--constraint")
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
    as_json = any(word.partition("=")[0] == "--json" for word in arguments[:split])
    try:
        with stopping_on_signals():
            if name not in commands:
                raise BadInput(f"{name!r} is not a command.", nearest_choice(name, commands))
            invocation = Invocation(tuple(arguments), tuple(arguments[split + 1 :]))
            status = _call(name, commands[name], _joined(own), invocation)
    except ReproError as error:
        return _stop(error, as_json, arguments)
    except (OSError, MemoryError) as error:
        if os.environ.get("REPRO_DEBUG"):
            raise
        return 141 if isinstance(error, BrokenPipeError) else _stop(as_trouble(error), as_json, arguments)
    if status == 130:
        raise KeyboardInterrupt
    return status


def _joined(words: list[str]) -> list[str]:
    """`--with -r FILE` and `--with -e .` need no quotes."""
    joined: list[str] = []
    for word in words:
        if joined[-2:-1] == ["--with"] and joined[-1] in _PIPS_OPTIONS and not word.startswith("-"):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    return joined


def _call(name: str, summary: str, arguments: list[str], invocation: Invocation) -> int:
    """A module has either a function `command`, or a typer `app` of subcommands."""
    module = import_module(f"repro.cli.{name}")
    app = getattr(module, "app", None)
    if app is None:
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(name, short_help=summary)(module.command)
    command = typer.main.get_command(app)
    try:
        status = command.main(
            arguments, f"repro {name}", standalone_mode=False, obj=invocation, help_option_names=["-h", "--help"]
        )
    except typer.TyperException as mistake:
        if not arguments and app.info.no_args_is_help is True:
            print(mistake.format_message(), file=sys.stderr)
            return 2
        raise BadInput(mistake.format_message(), f"`repro {name} --help` lists the options.") from None
    except typer.Abort:
        return 130
    except SystemExit as leaving:
        status = leaving.code
    return status if isinstance(status, int) else 0


def _stop(error: ReproError, as_json: bool, arguments: list[str]) -> int:
    secrets = secrets_among(arguments)
    cause, next_step = (redact(text, values=secrets) for text in (error.cause, error.next_step))
    print(f"repro: {cause}\n{next_step}".rstrip(), file=sys.stderr)
    if as_json:
        status = _STATUS_WORDS.get(error.exit_status, "inconclusive")
        print(json.dumps({"format": 1, "status": status, "error": cause, "next_step": next_step}))
    return error.exit_status
