"""Times `repro triage` on light reports against `repro bisect` on a script and ends prepared by hand.

python benchmarks/triage.py [--runs N] [--runner local|docker] [NAME...]
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from timing import CHECKOUT, Timed, time_repro

from repro.envs import cache

PASTES = CHECKOUT / "tests/pastes"
TARGET = 2


def measured(name: str, runs: int, runner: str, folder: Path) -> tuple[Timed, Timed]:
    """They take turns. The first round fills the cache, and does not count."""
    expected = json.loads((PASTES / name / "expect.json").read_text())
    given, shared = expected["by_hand"], ("--runner", runner, "--fresh")
    (project := folder / name).mkdir()
    shutil.copy(PASTES / name / "check.py", project)
    by_hand = ["bisect", "--script", "check.py", "--package", expected["package"], "--python", given["python"]]
    by_hand += ["--good", given["good"], "--bad", given["bad"], *(f"--with={text}" for text in given["with"])]
    commands = ((["triage", PASTES / name / "report.md"], folder), (by_hand, project))
    rounds = [[time_repro([*words, *shared], cache.root(), cwd) for words, cwd in commands] for _ in range(runs + 1)]
    ours, theirs = (
        sorted(each, key=lambda timed: timed.seconds)[(runs - 1) // 2] for each in zip(*rounds[1:], strict=True)
    )
    if {ours.answer, theirs.answer} != {expected["first_bad"]}:
        raise SystemExit(f"{name}: triage says {ours.answer}, and bisect {theirs.answer}")
    return ours, theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many runs")
    parser.add_argument("--runner", default="local", choices=("local", "docker"))
    parser.add_argument("names", nargs="*", default=sorted(path.parent.name for path in PASTES.glob("*/check.py")))
    options, ratios = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.names:
            ours, theirs = measured(name, options.runs, options.runner, Path(folder))
            ratios.append(ours.seconds / theirs.seconds)
            sides = (f"{timed.seconds:5.1f} s, {timed.trials:2} trials" for timed in (ours, theirs))
            print(f"{name:<42}{ratios[-1]:.2f}x   triage {next(sides)}   bisect {next(sides)}", flush=True)
    median = statistics.median(ratios)
    print(f"median: {median:.2f}x bisect's time; the target of {TARGET}x is {'met' if median <= TARGET else 'MISSED'}")


if __name__ == "__main__":
    main()
