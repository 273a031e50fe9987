"""Counts the points that a search tries between its ends, against halving, on the cases in tests/cases.

python benchmarks/trial_counts.py [--clones FOLDER] [CASE]...
"""

import argparse
import json
import math
import re
from pathlib import Path

import repro

CASES = Path(__file__).resolve().parents[1] / "tests" / "cases"


def halving(count: int, first_bad: int) -> int:
    good, bad, trials = 0, count - 1, 0
    while bad - good > 1:
        middle, trials = (good + bad) // 2, trials + 1
        good, bad = (good, middle) if middle >= first_bad else (middle, bad)
    return trials


def counts(name: str, case: dict, clones: Path | None) -> dict[str, tuple[int, float]]:
    """Ours and halving's, by axis. `git bisect` takes the logarithm of the number of commits, on average."""
    clone = clones and case["first_bad_commit"] and clones / case["repo"].rpartition("/")[2]
    asked = {key: case[key] for key in ("package", "good", "bad", "python")}
    result = repro.bisect(
        script=CASES / name / "check.py", packages=case["with"], repo=clone or None, runner="local", fresh=True, **asked
    )
    if result.stages[0].after != case["first_bad"] or (clone and result.stages[-1].after != case["first_bad_commit"]):
        raise SystemExit(f"{name} has the wrong answer: {result.headline}")
    found = {}
    for stage in result.stages:
        tried = {trial.point for trial in result.trials if trial.axis == stage.axis}.intersection(stage.points[1:-1])
        if stage.axis == "release":
            found["release"] = len(tried), halving(len(stage.points), stage.points.index(stage.after))
        elif commits := re.search(r"of (\d+) commits", str(result)):
            found["commit"] = len(tried), math.log2(int(commits[1]))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clones", type=Path, help="a folder with clones of the cases' repositories")
    parser.add_argument("names", nargs="*")
    arguments, rows = parser.parse_args(), []
    for name in arguments.names or sorted(path.name for path in CASES.iterdir()):
        if "package" in (case := json.loads((CASES / name / "case.json").read_text())):
            rows.append(counts(name, case, arguments.clones))
            print(
                name,
                *(f"{axis}s: {ours} against {theirs:.3g}" for axis, (ours, theirs) in rows[-1].items()),
                flush=True,
            )
    for axis in ("release", "commit"):
        if pairs := [row[axis] for row in rows if axis in row]:
            ours, theirs = map(sum, zip(*pairs, strict=True))
            print(f"all {axis}s: {ours} against {theirs:.3g}, a ratio of {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
