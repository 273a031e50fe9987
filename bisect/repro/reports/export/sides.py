"""Describes one side of a run for the reproducer: its scenario, its lock and what run.py starts."""

import math
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from repro.engine.trials import Spot
from repro.envs.lock import Lock
from repro.errors import BadInput
from repro.journal.records import TrialRecord
from repro.journal.reproducer import Side, SideName
from repro.reports.export.locks import is_built_here
from repro.reports.stored import StoredRun, label_of
from repro.runners.seen import Seen
from repro.scenario.model import Scenario
from repro.scenario.reader import validate
from repro.scenario.values import size_label
from repro.secrets import HIDDEN
from repro.verdict.failure import Failure, failures_of

_MOST_TRIALS_READ = 50


@dataclass(frozen=True)
class Exported:
    record: TrialRecord
    lock: Lock
    scenario: Scenario
    """As it ran, except that its secret variables are left to the host."""

    @classmethod
    def of(cls, run: StoredRun, record: TrialRecord) -> "Exported":
        lock = run.lock_of(record)
        if lock is None:
            raise BadInput(f"The journal has no lock for {label_of(record)}.", "Repeat the run, and then export it.")
        if lock.target.conda or lock.target.existing:
            what = "has conda packages" if lock.target.conda else "ran in an environment of yours, as it is"
            raise BadInput(
                f"{label_of(record)} {what}, and a reproducer holds only pip's packages.",
                "Share the two environments' exports with the command, or the answer from `repro report`.",
            )
        form = run.scenario_of(record)
        if secret := [name for name, value in form.get("env", {}).items() if HIDDEN in value]:
            form["env"] = {name: value for name, value in form["env"].items() if name not in secret}
            form["pass_env"] = [*form.get("pass_env", ()), *secret]
        form["folder"] = Path(form.get("folder", "."))
        return cls(record, lock, validate(form, lambda _: "The run's files have moved"))

    @property
    def local_weights(self) -> Path | None:
        name = self.scenario.model.name if self.scenario.model else None
        folder = self.scenario.folder / Path(name).expanduser() if name else None
        return folder if folder and folder.is_dir() else None

    @property
    def secret_arguments(self) -> list[str]:
        """The variables that put back the secrets which were taken out of the arguments."""
        count = sum(word.count(HIDDEN) for word in self.scenario.command or self.scenario.args)
        return [f"REPRO_SECRET_{nth}" for nth in range(1, count + 1)]

    @property
    def variables(self) -> list[str]:
        """Those that the reproducer takes from its host."""
        return [*self.scenario.pass_env, *self.secret_arguments]

    @property
    def docker_options(self) -> str:
        scenario, options = self.scenario, ["--rm", "--init"]
        options += ["--shm-size", size_label(scenario.shm_size or 1 << 30)]
        if scenario.memory:
            options += ["--memory", size_label(scenario.memory), "--memory-swap", size_label(scenario.memory)]
        options += ["--cpus", f"{scenario.cpus:g}"] if scenario.cpus else []
        options += ["--network", "none"] if scenario.network is False else []
        if scenario.gpu_count and not self.record.outcome.noted("emulated"):
            options += ["--gpus", str(scenario.gpu_count)]
        return shlex.join([*options, *(word for name in self.variables for word in ("-e", name))])

    def side(
        self, changed: dict[str, Any], workdir: str, script: str | None, red_tests: list[str], number: float | None
    ) -> Side:
        scenario, lock, record = self.scenario, self.lock, self.record
        variables = dict(scenario.env)
        if red_tests:
            skipped = shlex.join(f"--deselect={test}" for test in red_tests)
            variables["PYTEST_ADDOPTS"] = f"{variables.get('PYTEST_ADDOPTS', '')} {skipped}".strip()
        workload = scenario.workload_spec() if scenario.model else None
        if workload and self.local_weights:
            workload["model"]["name"] = "weights"
        job = {
            "workload": workload,
            "script": script and [os.path.normpath(script), *scenario.args],
            "command": scenario.command,
            "ranks": scenario.ranks,
            "distributed": scenario.ranks > 1 or scenario.strategy in ("ddp", "fsdp"),
            "timeout": scenario.timeout,
            "workdir": workdir,
            "env": variables,
        }
        if scenario.tiny:
            had_gpus = any(note["gpus"] for note in record.outcome.noted("device"))
            job["emulated_gpus"] = 0 if had_gpus else max(scenario.gpu_count, scenario.ranks)
        return Side(
            label=label_of(record),
            axis=record.axis,
            subject=record.subject,
            point=record.point,
            python=lock.target.python,
            platform=lock.target.platform,
            changed=changed,
            needs={pin.name: pin.needs for pin in lock.pins if pin.needs},
            torch_index={pin.name: pin.index for pin in lock.pins if pin.index},
            built={pin.name: pin.version for pin in lock.pins if is_built_here(pin)},
            number=number,
            job=job,
        )


@dataclass(frozen=True)
class Pair:
    """The sides that a run has, with what its other trials tell of them."""

    run: StoredRun
    sides: dict[SideName, Exported]

    def seen(self) -> list[Seen | None]:
        """From the ends' trials too, since a side's own may have run only the tests that were hunted."""
        trials = self.run.result.trials
        spots = {(side.record.subject, side.record.point) for side in self.sides.values()}
        chosen = [trial for nth, trial in enumerate(trials) if nth < 2 or (trial.subject, trial.point) in spots]
        records = [side.record for side in self.sides.values()]
        changes = [record.changed for record in records]
        records += filter(None, (self.run.journal.trial(trial.id) for trial in chosen[:_MOST_TRIALS_READ]))
        return [record.outcome.seen for record in records if record.outcome.ranks and record.changed in changes]

    def failures(self) -> tuple[Failure | None, list[str]]:
        """The bad side's failure, and the tests that fail on the good side too."""
        shown = {
            name: failures_of(side.record.outcome, side.scenario.command is not None)
            for name, side in self.sides.items()
        }
        red = [failure.test for failure in shown.get("good", ()) if failure.test]
        own = next((failure for failure in shown.get("bad", ()) if failure.test not in red), None)
        told = self.run.result.failure
        if told and self.run.result.command == "shrink":  # Its answer names the file that it wrote.
            told = _as_it_ran(told, own)
        return (told or own) if "bad" in shown else None, red

    def number(self, side: Exported) -> float | None:
        record = side.record
        for stage in self.run.result.stages:
            values = stage.details.get("metric", {}).get("values", {}).get(record.point)
            if values and (stage.axis, stage.subject) == (record.axis, record.subject):
                return float(median(values))
        return None

    def tries(self) -> int:
        """Enough runs to see a flaky failure 99 times in 100, at the rate that was measured."""
        bad = self.sides["bad"].record if "bad" in self.sides and not self.sides["bad"].scenario.metric else None
        trials = [t for t in self.run.result.trials if bad and (t.subject, t.point) == (bad.subject, bad.point)]
        failed, passed = (sum(trial.verdict == verdict for trial in trials) for verdict in ("bad", "good"))
        return min(math.ceil(math.log(0.01) / math.log(passed / (failed + passed))), 1000) if failed and passed else 1


def _as_it_ran(told: Failure, own: Failure | None) -> Failure:
    if told.kind == "output":
        from repro.verdict.showing.failures import difference_in, place_of

        return replace(told, place=place_of(difference_in(told.difference).good))
    return own.knowing(told) if own and own.test == told.test else told


def ends_between(good: Spot, bad: Spot) -> dict[str, Any]:
    """The pair, as the ends of a scenario's search."""
    if good.subject != bad.subject or bad.axis not in ("release", "setting"):
        return {}
    if good.point == bad.point or " " in good.point + bad.point:
        return {}
    key = "package" if bad.axis == "release" else "setting"
    return {"bisect": {key: bad.subject, "good": good.point, "bad": bad.point}}
