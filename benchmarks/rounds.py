"""Simulates how many rounds of trials a search takes, against the number of workers.

    python benchmarks/rounds.py

It drives the search's own choice of points, as the main loop does, and prints the tables of docs/cluster.md. Time is
counted in trials, so the figures do not depend on the machine. It fails if any search names a wrong culprit.
"""

import heapq
import math
import random
from collections.abc import Callable
from statistics import fmean

from repro.search.positions import Verdict, flips, next_position

WORKERS = (1, 2, 3, 4, 8, 16, 32, 64)
POINTS = (20, 1000)
SEARCHES = 60


def search(points: int, culprit: int, workers: int, length: Callable[[], float]) -> tuple[float, int]:
    """The time that it takes, and the trials that it starts. A trial that no longer matters frees its worker."""
    verdicts: dict[int, Verdict] = {0: "good", points: "bad"}
    running: list[tuple[float, int]] = []
    now, started = 0.0, 0
    while True:
        flip = flips(verdicts, 0, points)[0]
        running = sorted(trial for trial in running if trial[1] in flip.candidates)
        busy = {position for _, position in running}
        while len(busy) < workers and (pick := next_position(verdicts, 0, points, (), busy)) is not None:
            heapq.heappush(running, (now + length(), pick))
            busy.add(pick)
            started += 1
        if not running:
            if list(flip.candidates) != [culprit]:
                raise SystemExit(f"{workers} workers found {list(flip.candidates)}, and the culprit is {culprit}")
            return now, started
        now = running[0][0]
        while running and running[0][0] == now:
            position = heapq.heappop(running)[1]
            verdicts[position] = "good" if position < culprit else "bad"


def row(points: int, workers: int) -> str:
    chance = random.Random(points)
    culprits = [1 + index * points // SEARCHES for index in range(SEARCHES)]
    equal = [search(points, culprit, workers, lambda: 1) for culprit in culprits]
    uneven = [search(points, culprit, workers, lambda: chance.uniform(0.5, 1.5)) for culprit in culprits]
    bound = max(math.log(points, workers + 1), 1)
    figures = fmean(time for time, _ in equal), bound, fmean(time for time, _ in uneven), fmean(n for _, n in equal)
    return f"| {workers} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |"


def main() -> None:
    for points in POINTS:
        print(f"\n{points:,} points\n")
        print("| workers | rounds | lower bound | rounds, uneven trials | trials started |\n|---|---|---|---|---|")
        for workers in WORKERS:
            print(row(points, workers), flush=True)


if __name__ == "__main__":
    main()
