"""`repro.matrix`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

from repro.api.options import (
    InProject,
    Pairs,
    PathLike,
    Source,
    Texts,
    as_flags,
    check_names,
    command_line,
    command_words,
    listed,
    sources,
    spelt,
    texts,
    version,
)
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.api.scenarios import scenario_from
from repro.axes.cells import is_package, plan
from repro.chains import matrix as chain
from repro.describe.commands import CommandLine
from repro.describe.matrix import result_of
from repro.errors import BadInput
from repro.reports import grid

_OF_THIS_RUN = ("runner", "jobs", "scheduler", "fresh", "no_shortcuts")


def matrix(
    *scenarios: Source | Sequence[Source],
    vary: Pairs | None = None,
    exclude: Sequence[Mapping[str, object] | str] | None = None,
    images: bool = False,
    row: Texts | None = None,
    junit: PathLike | None = None,
    **options: Unpack[InProject],
) -> Result:
    """Runs scenarios across versions, settings and image rows. `cells` has each one's status."""
    check_names(options, InProject)
    named, rules = sources(scenarios), [",".join(texts(rule)) for rule in listed(exclude)]
    own = {"vary": vary, "exclude": rules, "images": images, "row": row, "junit": junit}
    if junit and (Path(junit).is_dir() or not Path(junit).absolute().parent.is_dir()):
        raise BadInput(f"--junit cannot write {junit}.", "Name a file in a folder that exists.")

    def bisect_command(position: int, arguments: Sequence[str]) -> str:
        kept = as_flags({name: value for name, value in options.items() if name not in _OF_THIS_RUN})
        runner = as_flags({"runner": options.get("runner")})
        scenario = [spelt(source)] if (source := named[position]) else []
        return CommandLine(["bisect", *scenario, *kept, *command_words(options)]).changed(*arguments, *runner)

    for key, values in vary.items() if isinstance(vary, Mapping) else ():
        for value in listed(values) if is_package(key) or key == "python" else ():
            version(value, f"A value of {key}")
    with one_call(options):
        ready = [scenario_from(source, options) for source in named]
        planned = plan(ready, _varied(texts(vary)), list(map(_pairs, rules)), _rows(images, texts(row)))
        variants = {id(cell.scenario): cell.scenario for cell in planned if cell.scenario.container_settings}
        opened = Run(
            "matrix", command_line("matrix", named, own, options), ready, options, variants=[*variants.values()]
        )
        stored = opened.do(
            lambda trials: trials.finish(result_of(ready, planned, chain.matrix(planned, trials), bisect_command))
        )
        if junit:
            from repro.reports.junit import render

            Path(junit).write_text(render(stored), encoding="utf-8")
    return Result(stored, grid.render)


def _varied(typed: Sequence[str]) -> dict[str, list[str]]:
    varied: dict[str, list[str]] = {}
    for text in typed:
        key, _, values_typed = text.partition("=")
        if not (values := [value.strip() for value in values_typed.removeprefix("=").split(",") if value.strip()]):
            raise BadInput(f"--vary {text} has no values.", "Write it like --vary world_size=1,2.")
        varied.setdefault(key.strip(), []).extend(values)
    return varied


def _pairs(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in re.split(r"[,\s]+", text.strip())]
    if not all(key and value for key, _, value in parts):
        raise BadInput(
            f"--exclude {text} is not a list of values.", "Write it like --exclude strategy=ddp,precision=bf16."
        )
    return {key: value for key, _, value in parts}


def _rows(every: bool, named: Sequence[str]) -> list[str]:
    if not every and not named:
        return []
    from repro.runners.docker.rows import load_rows, rows_named

    return [row.name for row in rows_named(named, load_rows())]
