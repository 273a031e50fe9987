"""Runs `repro` and its rivals on the same cases, and prints the ratios, the trials and where our time goes.

python benchmarks/speed.py [--runs N] [--transformers PATH] [--only releases light ...]
"""

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from baselines import ByHand, Case, install_tools
from timing import CHECKOUT, REPRO, Timed, time_command, time_repro

from repro.axes.history.mirror import Mirror
from repro.axes.history.releases import matched
from repro.envs import index, interpreters
from repro.envs.layers import layer_of
from repro.envs.lock import Pin

CASES = CHECKOUT / "tests/cases"
GPT2 = Case(
    "transformers", "4.20.0", "4.27.4", CASES / "gpt2_gloo_spawn/check.py", requirements=("torch==1.13.1", "numpy<2")
)
LIGHT = Case("packaging", "20.4", "24.2", CASES / "packaging_parse_rejects_legacy_version/check.py")
REMOVED = Case("huggingface-hub", "0.20.0", "0.30.0", CASES / "hub_cached_download_removed/check.py")
SCENARIO = ("bisect", CHECKOUT / "scenarios/gpt2_gloo.yaml")
PARTS = ("help", "light", "removed", "releases", "docker", "commits", "tools")


class Bench:
    def __init__(self, folder: Path, runs: int) -> None:
        self.folder = folder
        self.runs = runs
        self.cache = folder / "cache"

    def medians(self, *measures: Callable[[], Timed], runs: int | None = None) -> list[Timed]:
        """They take turns, so that a machine whose speed drifts favours none."""
        rounds = [[measure() for measure in measures] for _ in range(runs or self.runs)]
        ranked = (sorted(results, key=lambda timed: timed.seconds) for results in zip(*rounds, strict=True))
        return [results[(len(results) - 1) // 2] for results in ranked]

    def repro(self, *arguments: object, runner: str = "local", empty: bool = False, cwd: Path | None = None) -> Timed:
        cache = self.folder / "empty" if empty else self.cache
        if empty:
            shutil.rmtree(cache, ignore_errors=True)
        return time_repro([*arguments, "--runner", runner], cache, cwd or self.folder)

    def help(self) -> None:
        ours, bare = (
            Timed(statistics.median(time_command(command, self.folder)[0] for _ in range(30)))
            for command in ([REPRO, "--help"], [sys.executable, "-c", "pass"])
        )
        show("repro --help", ours, "python -c pass", bare, 1 / 15)

    def light(self) -> None:
        ours, theirs = self.from_nothing("light", LIGHT, runs=3 * self.runs)
        show("a light package, cache empty", ours, "the loop, with its venv", theirs, 1.2)

    def removed(self) -> None:
        script = self.folder / "slow.py"
        script.write_text(f"import time\ntime.sleep(10)\n{REMOVED.script.read_text()}")
        ours, theirs = self.from_nothing("removed", replace(REMOVED, script=script), runs=1)
        show("a removed name, in a script of 10 s, cache empty", ours, "the loop, with its venv", theirs, 1.3)

    def from_nothing(self, name: str, case: Case, runs: int) -> list[Timed]:
        """`repro` with an empty cache, and the loop with no venv. Both find their downloads in uv's cache."""
        by_hand = ByHand(case, self.folder / name)
        (project := self.folder / f"{name}-project").mkdir()
        shutil.copy(case.script, project / "check.py")
        flags = ("bisect", "--script", "check.py", "--package", case.package, "--good", case.good, "--bad", case.bad)
        flags += ("--python", case.python)

        def loop() -> Timed:
            setting_up = by_hand.set_up()
            timed = by_hand.loop()
            return replace(timed, seconds=timed.seconds + setting_up)

        by_hand.download()
        return self.medians(lambda: self.repro(*flags, empty=True, cwd=project), loop, runs=runs)

    def releases(self, by_hand: ByHand, setting_up: float) -> None:
        self.repro(*SCENARIO)
        loop, warm, again, cold = self.medians(
            by_hand.loop,
            lambda: self.repro(*SCENARIO, "--fresh"),
            lambda: self.repro(*SCENARIO),
            lambda: self.repro(*SCENARIO, empty=True),
        )
        show(
            "GPT-2 releases, cache empty",
            cold,
            "the loop, with its venv",
            replace(loop, seconds=loop.seconds + setting_up),
            2,
        )
        show("GPT-2 releases, layers cached, --fresh", warm, "the loop", loop, 6)
        show("the same finished command again", again, "the loop", loop, 25)

    def docker(self) -> None:
        self.repro(*SCENARIO), self.repro(*SCENARIO, runner="docker")
        local, contained = self.medians(
            lambda: self.repro(*SCENARIO, "--fresh"), lambda: self.repro(*SCENARIO, "--fresh", runner="docker")
        )
        show("GPT-2 releases, --fresh, --runner docker", contained, "the local runner", local, 1 / 1.3)

    def commits(self, by_hand: ByHand, repository: Path) -> None:
        ends = ("4.26.1", "4.27.0")
        flags = (*SCENARIO, "--good", ends[0], "--bad", ends[1], "--repo", repository, "--fresh")
        first = self.repro(*flags)
        good, bad = (commit_of(repository, version) for version in ends)
        baseline, ours = self.medians(lambda: by_hand.git_bisect(repository, good, bad), lambda: self.repro(*flags))
        show("GPT-2 commits, first time", first, "git bisect run", baseline, None)
        show("GPT-2 commits, layers cached, --fresh", ours, "git bisect run", baseline, 7)

    def tools(self, by_hand: ByHand) -> None:
        tools = install_tools(self.folder / "tools")
        self.repro(*SCENARIO)
        (ours,) = self.medians(lambda: self.repro(*SCENARIO, "--fresh"))
        show("GPT-2 releases, layers cached, --fresh", ours, "bisecter", by_hand.bisecter(tools), None)
        show("GPT-2 releases, layers cached, --fresh", ours, "pypi-version-bisect", by_hand.version_bisect(tools), None)


def commit_of(repository: Path, version: str) -> str:
    """The history may have no tags, so `git bisect` is given the commits that `repro` maps the releases to."""
    layer = layer_of(Pin(GPT2.package, version), interpreters.find(GPT2.python).target)
    release = index.release_of(index.releases(GPT2.package), index.parse_version(version))
    assert release is not None
    return matched(Mirror.open(str(repository)), GPT2.package, version, layer, release.date).commit


def show(case: str, ours: Timed, rival: str, theirs: Timed, target: float | None) -> None:
    ratio = theirs.seconds / ours.seconds
    verdict = "" if target is None else f"; the target of {target:.2f}x is {'met' if ratio >= target else 'MISSED'}"
    print(f"{case}: {ratio:.2f}x the speed of {rival}{verdict}")
    for name, timed in (("repro", ours), (rival, theirs)):
        facts = [
            f"{timed.seconds:.3f} s",
            *([f"{timed.trials} trials", f"answer {timed.answer[:10]}"] * bool(timed.answer)),
        ]
        facts += [f"{timed.megabytes:.0f} MB"] * bool(timed.megabytes)
        phases = ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in timed.phases.items())
        print(f"    {name:<26}{', '.join(facts)}" + (f" ({phases})" if phases else ""), flush=True)


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="each figure is the median of this many runs")
    parser.add_argument("--transformers", type=Path, help="a clone of transformers, for the commit case")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.runs)
        for part in (bench.help, bench.light, bench.removed, bench.docker):
            if part.__name__ in options.only:
                part()
        if {"releases", "commits", "tools"} & set(options.only):
            by_hand = ByHand(GPT2, bench.folder / "gpt2")
            by_hand.download()
            setting_up = by_hand.set_up()
            if "releases" in options.only:
                bench.releases(by_hand, setting_up)
            if "commits" in options.only and options.transformers:
                bench.commits(by_hand, options.transformers.resolve())
            if "tools" in options.only:
                bench.tools(by_hand)


if __name__ == "__main__":
    main(sys.argv[1:])
