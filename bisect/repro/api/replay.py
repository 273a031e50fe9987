"""`repro.replay`."""

from pathlib import Path
from typing import Unpack

from repro.api.options import PathLike, Running, check_names, command_line
from repro.api.result import Result
from repro.api.running import Run, one_call
from repro.chains import replay as chain
from repro.describe.replay import result_of
from repro.journal import result as record
from repro.journal.reproducer import Reproducer


def replay(folder: PathLike, **options: Unpack[Running]) -> Result:
    """Runs both sides of a reproducer. It has `passed` if the good one passes and the bad one fails as recorded."""
    check_names(options, Running)
    return Result(replayed(folder, options))


def replayed(folder: PathLike, options: Running) -> record.Result:
    with one_call(options):
        stored = Reproducer.open(Path(folder))
        scenarios = [stored.scenario(name) for name in stored.manifest.sides][::-1]
        opened = Run("replay", command_line("replay", [folder], {}, options), scenarios, {**options, "fresh": True})
        return opened.do(lambda trials: trials.finish(result_of(stored.manifest, chain.replay(stored, trials))))
