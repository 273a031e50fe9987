"""Hunts a 20% slowdown in a real repository of 64 commits, while other processes keep the machine busy.

    python benchmarks/slowdown.py [--searches 5]

One process spins all the time and another in bursts. It fails unless every search names the right commit.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.command_line import OWN_PYTHON, REPRO
from tests.repositories import Repository, project

COMMITS = 64
LIBRARY = "REVISION = {revision}\n\ndef step():\n    total = 0\n    for _ in range({work}):\n        total ^= 1\n"
SCRIPT = """
import statistics, timeit, demo
print("step_time:", statistics.median(timeit.repeat(demo.step, number=1, repeat=9)))
"""
SPIN = "while True: pass"
BURSTS = """
import random, time
while True:
    until = time.monotonic() + random.uniform(0.5, 4)
    while time.monotonic() < until: pass
    time.sleep(random.uniform(0.5, 4))
"""


def search(folder: Path, culprit: int) -> bool:
    repository = Repository(folder / "demo")
    good = repository.commit("Start", project("demo", "1.0", LIBRARY.format(revision=0, work=250_000)))
    codes = (LIBRARY.format(revision=n, work=300_000 if n >= culprit else 250_000) for n in range(1, COMMITS + 1))
    commits = repository.commit_many(("Change it", {"src/demo/__init__.py": code}) for code in codes)
    work = folder / "work"
    work.mkdir()
    (work / "steps.py").write_text(SCRIPT)
    (work / "slow.yaml").write_text(f"script: steps.py\nmetric: step_time\npython: '{OWN_PYTHON}'\n")
    ends = ["--package", "demo", "--repo", str(repository.path), "--good", good, "--bad", commits[-1]]
    began = time.monotonic()
    ran = subprocess.run(
        [REPRO, "bisect", "slow.yaml", *ends, "--runner", "local", "--json"],
        cwd=work,
        env=os.environ | {"REPRO_CACHE_DIR": str(folder / "cache")},
        capture_output=True,
        text=True,
    )
    if not ran.stdout:
        sys.exit(ran.stderr)
    result = json.loads(ran.stdout)
    is_right = (result["culprit"] or {}).get("point") == commits[culprit - 1]
    size = result["failure"]["message"] if is_right else result["headline"]
    cells = (
        culprit,
        "right" if is_right else "NOT right",
        len(result["trials"]),
        f"{time.monotonic() - began:.0f}",
        size,
    )
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return is_right


def main() -> None:
    parser = argparse.ArgumentParser(description="Hunt a slowdown on a busy machine.")
    parser.add_argument("--searches", type=int, default=5)
    culprits = random.Random(0).choices(range(1, COMMITS + 1), k=parser.parse_args().searches)
    loads = [subprocess.Popen([sys.executable, "-c", code]) for code in (SPIN, BURSTS)]
    print("| slow from commit | answer | trials | seconds | step_time |\n| --- | --- | --- | --- | --- |")
    try:
        answers = []
        for culprit in culprits:
            with tempfile.TemporaryDirectory() as folder:
                answers.append(search(Path(folder), culprit))
    finally:
        for load in loads:
            load.kill()
            load.wait()
    if not all(answers):
        sys.exit("A search did not name the right commit.")


if __name__ == "__main__":
    main()
