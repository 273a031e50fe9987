"""A run as Markdown, ready to paste as the reply to a bug report."""

from collections.abc import Iterator
from textwrap import indent

from repro.envs.lock import Lock
from repro.errors import BadInput
from repro.journal.result import Cell, Evidence, Result
from repro.reports import bump, markup, why
from repro.reports.cells import Grid, grids_of
from repro.reports.public import public
from repro.reports.rows import hunks_of
from repro.reports.shrunk import listings_of
from repro.reports.stored import StoredRun, scenario_yaml, short_point
from repro.verdict.failure import Failure

# GitHub refuses a comment of more than 65,536 characters, which it may count in UTF-16.
LIMIT = 65_000
_MOST_LINES = 60
_MOST_TRIALS = 60
_MOST_CELLS = 400
_MOST_FILES = 8
_CUT = "*Some of this report was left out to fit a comment. `repro report --html` has it all.*"
_SIGNS = {"passed": "\u2713 pass", "failed": "\u2717 **fail {}**", "skipped": "? skip {}"}


def render(run: StoredRun) -> str:
    room, kept, is_cut = LIMIT - len(_CUT), [], False
    for block in _blocks(run):
        size = len(block.encode("utf-16-le")) // 2 + 2
        if size <= room:
            room -= size
            kept.append(block)
        else:
            is_cut = True
    return "\n\n".join([*kept, _CUT] if is_cut else kept) + "\n"


def _blocks(run: StoredRun) -> Iterator[str]:
    result = run.result
    if run.bump:
        yield public(bump.markdown(run.bump, LIMIT // 2)).strip()
    else:
        yield f"### {_words(result.headline)}"
        yield from _grids(result)
        for listing in listings_of(result):
            yield f"{_code(listing.path)}\n\n{_fenced(listing.text, listing.language, most=300)}"
        if rows := run.rows():
            yield "\n".join(_row(row, run) for row in rows)
        for hunk in hunks_of(result):
            yield f"{_code(hunk.file)}\n\n{_fenced(hunk.text, 'diff')}"
        if output := result.output or _traceback(result.failure):
            yield markup.folded("Output" if result.output else "Traceback", _fenced(output, keep_end=True))
    yield from _reproduction(run)
    if result.trials:
        yield markup.folded(f"{len(result.trials)} trial{'s' * (len(result.trials) != 1)}", _trials(result))


def _without_cells(script: str) -> str:
    """A notebook's code says more than its JSON."""
    from repro.scenario.scripts.forms import as_code

    try:
        return as_code(script).text if script.lstrip().startswith("{") else script
    except BadInput:
        return script


def _row(row: Evidence, run: StoredRun) -> str:
    link = run.pull_request
    if row.label in ("cause", "suspects", "advice"):
        return why.row_in_markdown(row, public)
    lines = row.text.splitlines()[:_MOST_LINES] or [""]
    quote = _code if row.label in ("failure", "changed", "pin") else _words
    shown = [f"<{link}>" if line == link else quote(line) for line in lines]
    if row.label in ("repairs", "missing") and (sentences := run.result.details.get(row.label)):
        shown = [markup.sentence(public(each)) for each in sentences[:_MOST_LINES]]
    if row.label == "commit":
        shown[1:2] = map(_code, lines[1:2])
    label = f"- **{_words(row.label.capitalize())}:**"
    if row.label == "output":
        return f"{label}\n\n{indent(_fenced(row.text), '  ')}\n"
    if row.label == "pin":
        return f"{label} {shown[0]} avoids it"
    return f"{label} {shown[0]}" if len(shown) == 1 else "\n  - ".join([label, *shown])


def _grids(result: Result) -> Iterator[str]:
    grids = grids_of(result.cells[:_MOST_CELLS])
    for grid in grids:
        columns = [_words(f"{grid.column_key} {column}") if grid.column_key else "result" for column in grid.columns]
        rows = [[*map(_words, head), *(_cell(cell, grid) for cell in cells)] for head, cells in grid.rows]
        title = f"**{_words(grid.scenario)}**\n\n" if len(grids) > 1 else ""
        yield title + markup.table([*map(_words, grid.row_keys), *columns], rows)
        if grid.skips:
            skips = enumerate(grid.skips[:_MOST_LINES], 1)
            yield "\n".join(f"- **Skip {number}:** {_code(reason)}" for number, reason in skips)
    if len(result.cells) > _MOST_CELLS:
        yield f"The first {_MOST_CELLS} of {len(result.cells)} cells are shown."


def _cell(cell: Cell | None, grid: Grid) -> str:
    return "" if cell is None else _SIGNS[cell.status].format(grid.number(cell))


def _traceback(failure: Failure | None) -> str:
    if failure is None or not failure.frames:
        return ""
    lines = []
    for frame in failure.frames:
        lines += [
            f'File "{frame.file}", line {frame.line}, in {frame.function}',
            *[f"  {frame.code}"] * bool(frame.code),
        ]
    return "\n".join([*lines, f"{failure.type}: {failure.message}".strip(": ")])


def _reproduction(run: StoredRun) -> Iterator[str]:
    steps = [f"# {' '.join(step.label.split())}\n{step.command}" for step in run.result.next_steps]
    commands = [run.command, *(step for step in steps if not step.endswith(f"\n{run.command}"))]
    yield "**To reproduce**\n\n" + _fenced("\n\n".join(commands), "sh")
    parts = [_fenced(scenario_yaml(form), "yaml", most=200) for form in run.journal.start.scenarios[:5]]
    if script := run.journal.start.script:
        parts.append(_fenced(_without_cells(script), "python", most=300))
    files = list(run.result.details.get("other_files", {}).items())[:_MOST_FILES]
    for name, text in files:
        parts += [_code(name), _fenced(text, "python" if name.endswith(".py") else "text", most=300)]
    yield markup.folded("The scenario and its script" if script or files else "The scenario", "\n\n".join(parts))
    locks = [lock for record in run.sides.values() if (lock := run.lock_of(record))]
    if locks:
        title = "The packages, from the good side (-) to the bad (+)" if len(locks) > 1 else "The packages"
        yield markup.folded(title, _fenced(_packages(locks[0], locks[-1]), "diff", most=400))


def _packages(good: Lock, bad: Lock) -> str:
    before, after = (
        {"": f"Python {lock.target.python} on {lock.target.platform}"}
        | {pin.name: f"{pin}  # built from source, as {pin.tree[-8:]}" if pin.tree else str(pin) for pin in lock.pins}
        for lock in (good, bad)
    )
    lines = []
    for name in sorted(before | after):
        marked = [("-", before.get(name)), ("+", after.get(name))]
        lines += (
            [f"  {before[name]}"] if marked[0][1] == marked[1][1] else [f"{m} {text}" for m, text in marked if text]
        )
    return "\n".join(lines)


def _trials(result: Result) -> str:
    """Repeats of one trial share a row."""
    counts: dict[tuple[str, str, str], int] = {}
    for trial in result.trials:
        key = (f"{trial.subject} {short_point(trial.point)}", trial.verdict, trial.reason * (trial.verdict != "good"))
        counts[key] = counts.get(key, 0) + 1
    rows = [
        [_words(point), verdict, str(count), _code(reason[:160]) if reason else ""]
        for (point, verdict, reason), count in list(counts.items())[:_MOST_TRIALS]
    ]
    more = f"\n\nand {len(counts) - _MOST_TRIALS} more" if len(counts) > _MOST_TRIALS else ""
    return markup.table(["point", "verdict", "runs", "reason"], rows) + more


def _code(text: str) -> str:
    return markup.code(public(text))


def _words(text: str) -> str:
    return markup.words(public(text))


def _fenced(text: str, language: str = "text", most: int = _MOST_LINES, keep_end: bool = False) -> str:
    lines = [line[:2000] for line in public(text).strip("\n").split("\n")]
    if len(lines) > most:
        gap = f"... {len(lines) - most} more lines"
        lines = [gap, *lines[-most:]] if keep_end else [*lines[:most], gap]
    return markup.fenced("\n".join(lines), language)
