"""Writes a reproducer's README, Dockerfile and shell script."""

import re
import shlex
from collections.abc import Mapping
from importlib.metadata import version

from repro.journal.reproducer import Manifest, SideName
from repro.journal.result import Result
from repro.journal.why import Why
from repro.reports import markup
from repro.reports.export.contents import Contents
from repro.reports.export.sides import Exported
from repro.reports.public import public
from repro.reports.templating import templates_of

_IMAGE_NAME = re.compile(r"\w[\w./:@-]{0,300}", re.A)


def write_instructions(
    contents: Contents, result: Result, manifest: Manifest, sides: Mapping[SideName, Exported], replayed: Result | None
) -> None:
    """They say that a side passes or fails only if it did so when the folder was `replayed`."""
    templates = templates_of("repro.reports.export", keep_trailing_newline=True)
    templates.filters.update(
        words=lambda text: markup.words(public(text)),
        code=lambda text: markup.code(public(text)),
        fenced=lambda text, language: markup.fenced(public(text), language),
    )
    main = [*sides.values()][-1]
    image = main.scenario.image
    patches = _write_patches(contents, result)
    values = {
        "patches": patches,
        "result": result,
        "replayed": replayed,
        "manifest": manifest,
        "sides": sides,
        "main": main,
        "scenario": main.scenario,
        "arguments": shlex.join(main.scenario.command or main.scenario.args),
        "outside": contents.outside,
        "target": main.lock.target,
        "base": image if image and _IMAGE_NAME.fullmatch(image) else _python_image(main.lock.target.minor),
        "uv": version("uv"),
        "uses_git": any((pin.url or "").startswith("git+") for side in sides.values() for pin in side.lock.pins),
        "emulated": bool(main.record.outcome.noted("emulated")),
        "folders": {path.name for path in contents.folder.iterdir()},
    }
    for name in ("README.md", "Dockerfile", "reproduce.sh"):
        contents.put(name, templates.get_template(f"{name}.jinja").render(values))
    contents.put(".dockerignore", ".envs\n")


def _write_patches(contents: Contents, result: Result) -> dict[str, Why]:
    """Each proved undo, by the name of its file."""
    proved = [why for why in result.why if why.verified and why.patch]
    patches = {f"undo-{nth}.patch" if nth > 1 else "undo.patch": why for nth, why in enumerate(proved, 1)}
    for name, why in patches.items():
        (contents.folder / name).write_bytes(why.patch.encode())
    return patches


def _python_image(minor: str) -> str:
    """Debian 13's glibc refuses some older builds of torch, so the distribution is pinned."""
    return f"python:{minor}-slim-{'bullseye' if minor == '3.6' else 'bookworm'}"
