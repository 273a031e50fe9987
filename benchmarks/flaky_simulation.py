"""Simulates flaky searches, ours and PyPI's git-bayesect, on the same seeded problems.

    python benchmarks/flaky_simulation.py [--searches 1000] [--alone]

It installs git-bayesect into a temporary folder, prints the tables of docs/flaky.md, and fails if our stated
confidence is not honest. Time is counted in reruns, so the figures do not depend on the machine.
"""

import argparse
import importlib
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from uv import find_uv_bin

from repro.search.flaky import Limits, Observation, Try, step

RIVAL = "git-bayesect==1.2"
COMMITS = 64
NEW_ENVIRONMENT = 10
LIMITS = Limits(confidence=0.95, trials=1000)
COMPARED = [(0.0, 1.0), (0.0, 0.5), (0.0, 0.3), (0.0, 0.1), (0.05, 0.5)]
HARDER = [(0.2, 0.6), (0.5, 1.0)]
SAME = [(0.1, 0.1), (0.3, 0.3), (0.5, 0.5)]


class Problem:
    """Position 0 is the good end. The nth run of a position has the same outcome whoever asks for it."""

    def __init__(self, rates: tuple[float, float], seed: int) -> None:
        self.rates = rates
        self.seed = seed
        self.culprit = random.Random(f"culprit {rates} {seed}").randint(1, COMMITS)
        self.runs: list[int] = []
        self.dice: dict[int, random.Random] = {}

    def fails(self, position: int) -> bool:
        self.runs.append(position)
        if position not in self.dice:
            self.dice[position] = random.Random(f"{self.rates} {self.seed} {position}")
        return self.dice[position].random() < self.rates[position >= self.culprit]


Search = Callable[[Problem], int | None]


def ours(new_environment: int) -> Search:
    def search(problem: Problem) -> int | None:
        seen: list[Observation] = []
        while isinstance(move := step(COMMITS + 1, seen, LIMITS), Try):
            [position] = move.positions
            seconds = 1 + new_environment * (position not in problem.dice)
            seen.append(Observation(position, problem.fails(position), seconds))
        return move.after if move.kind == "found" else None

    return search


def rival(bisector: Any) -> Search:
    """The loop of `git bayesect run`, with its default priors. It counts from the newest commit."""

    def search(problem: Problem) -> int | None:
        state = bisector(np.ones(COMMITS + 1))
        with np.errstate(all="ignore"):
            for _ in range(LIMITS.trials):
                index = state.select()
                state.record(index, problem.fails(COMMITS - index))
                if state.distribution.max() >= LIMITS.confidence:
                    # Its last index is the good end, which stands for "no change here".
                    return COMMITS - int(state.distribution.argmax()) or None
        return None

    return search


@dataclass(frozen=True)
class Score:
    named: float
    right: float
    trials: float
    time: float
    """If every environment is kept once it is built."""
    time_in_one_checkout: float
    """If each move to another commit builds anew."""


def score(search: Search, rates: tuple[float, float], searches: int) -> Score:
    problems = [Problem(rates, seed) for seed in range(searches)]
    answers = [search(problem) for problem in problems]
    trials = fmean(len(problem.runs) for problem in problems)
    moves = fmean(1 + sum(a != b for a, b in pairwise(problem.runs)) for problem in problems)
    return Score(
        named=fmean(answer is not None for answer in answers),
        right=fmean(answer == problem.culprit for answer, problem in zip(answers, problems, strict=True)),
        trials=trials,
        time=trials + NEW_ENVIRONMENT * fmean(len(problem.dice) for problem in problems),
        time_in_one_checkout=trials + NEW_ENVIRONMENT * moves,
    )


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def label(rates: tuple[float, float]) -> str:
    return f"{rates[0]:.0%} to {rates[1]:.0%}"


def measure(theirs: Search | None, searches: int) -> bool:
    """Prints the tables, and says whether the confidence was honest throughout."""
    honest = True
    rivals: dict[tuple[float, float], Score] = {}
    heading("failure rate", "right", "wrong", "trials", "git-bayesect: right", "wrong", "trials")
    for rates in COMPARED + HARDER:
        scores = [score(ours(0), rates, searches)]
        honest &= scores[0].right >= LIMITS.confidence * scores[0].named
        if theirs:
            rivals[rates] = score(theirs, rates, searches)
            scores.append(rivals[rates])
        cells = [(f"{one.right:.1%}", f"{one.named - one.right:.1%}", f"{one.trials:.1f}") for one in scores]
        row(label(rates), *(cell for three in cells for cell in three))

    heading("failure rate", "right", "time", "git-bayesect, environments kept", "git-bayesect, one checkout")
    for rates in COMPARED:
        mine = score(ours(NEW_ENVIRONMENT), rates, searches)
        honest &= mine.right >= LIMITS.confidence * mine.named
        times = (rivals[rates].time, rivals[rates].time_in_one_checkout) if theirs else ()
        beside = (f"{time:.0f} (ratio {mine.time / time:.2f})" for time in times)
        row(label(rates), f"{mine.right:.1%}", f"{mine.time:.0f}", *beside)

    heading("rate at both ends", "named a culprit", "trials")
    for rates in SAME:
        mine = score(ours(0), rates, searches)
        honest &= mine.named < 1 - LIMITS.confidence
        row(f"{rates[0]:.0%}", f"{mine.named:.1%}", f"{mine.trials:.0f}")
    return honest


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate flaky searches.")
    parser.add_argument("--searches", type=int, default=1000, help="per setting")
    parser.add_argument("--alone", action="store_true", help=f"leave {RIVAL} out")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        theirs = None
        if not options.alone:
            install = ["pip", "install", "-q", "--python", sys.executable, "--target", folder]
            subprocess.run([find_uv_bin(), *install, RIVAL, f"numpy=={np.__version__}"], check=True)
            sys.path.append(folder)
            theirs = rival(importlib.import_module("git_bayesect").Bisector)
        if not measure(theirs, options.searches):
            sys.exit("The stated confidence was not honest.")


if __name__ == "__main__":
    main()
