"""Gives the trials of a `tiny` scenario their stand-ins, and sees to it that no release is blamed for one.

A trial that asks for a model which it lacks ends at once. The model is fetched and planned, and the trial runs again.
"""

import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from repro import progress
from repro.envs import cache
from repro.errors import Untestable
from repro.payload.tiny.shelf import Wanted
from repro.runners.inputs import Inputs
from repro.runners.job import Job, Runner
from repro.runners.outcome import Outcome
from repro.runners.tiny import sources, store
from repro.runners.tiny.store import Entry
from repro.scenario.model import Scenario
from repro.scenario.tiny import NO_GPU
from repro.verdict.failure import Failure, failures_of
from repro.verdict.trouble import machine_trouble

MOST_MODELS = 16
_NO_KERNEL = re.compile(r"not implemented for '(?:Half|BFloat16)'|CPU autocast only supports")
_IN_A_MODEL = re.compile(r"transformers/(?:models/|modeling_|configuration_|generation|cache_|pipelines)|_modules/")
_EMULATION = re.compile(r"repro/payload/tiny/(?:cuda|precision)\.py")
_SURVEY = ("python", "-m", "_repro_payload.tiny.survey")


class StandIns:
    """One run's. The first release that can build a model settles its stand-in for all the others."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._making = threading.RLock()
        self._sources: dict[str, sources.Source] = {}
        self._settled: dict[str, Entry] = {}
        self._unmade: dict[str, dict[str, Entry]] = {}
        """By lock, the models that its release cannot build."""
        self._misfits: dict[tuple[str, Entry], Mapping[str, Any] | None] = {}

    def run(self, job: Job, cancel: threading.Event) -> Outcome:
        """Raises what a runner does."""
        while True:
            entries = self._entries(job)
            outcome = self._runner.run(_with(job, entries), cancel)
            wanted = [each for each in map(_wanted, outcome.noted("wanted")) if each.key not in entries]
            if not wanted:
                return replace(outcome, untestable=self._doubt(job, outcome, entries, cancel))
            for each in wanted:
                self._make(each, job, outcome.offline, cancel)

    def adopts(self, outcome: Outcome) -> bool:
        """Whether an earlier run's trial had the stand-ins of this one. Those that are not settled yet become so."""
        with self._making:
            found = {note["key"]: store.stored(note["id"]) for note in outcome.noted("stand_in")}
            usable = {key: entry for key, entry in found.items() if entry and self._is_current(key, entry)}
            if len(usable) == len(found):
                self._settled = self._settled | usable
            return len(usable) == len(found)

    def _is_current(self, key: str, entry: Entry) -> bool:
        facts = entry.facts
        if key in self._settled or facts["obstacle"]:
            return self._settled.get(key) == entry
        source = self._source(Wanted(*facts["wanted"]), facts["with_token"])
        return (source.revision, source.why) == (facts["revision"], facts["why"])

    def _entries(self, job: Job) -> dict[str, Entry]:
        """One that was settled without torch has a tokenizer, and no model."""
        usable = {
            key: each for key, each in self._settled.items() if each.facts["parameters"] or not job.lock.get("torch")
        }
        return self._unmade.get(job.lock.key, {}) | usable

    def _source(self, wanted: Wanted, with_token: bool) -> sources.Source:
        if wanted.key not in self._sources:
            self._sources[wanted.key] = sources.fetch(wanted, with_token)
        return self._sources[wanted.key]

    def _make(self, wanted: Wanted, job: Job, is_cut_off: bool, cancel: threading.Event) -> None:
        with self._making:
            if wanted.key in self._entries(job):
                return
            if wanted.key not in self._sources and len(self._sources) >= MOST_MODELS:
                raise Untestable(f"it loads more than {MOST_MODELS} models, which is the limit of --tiny")
            # Code that is kept from the network is kept from the user's private models too.
            with_token = not is_cut_off or "HF_TOKEN" in job.scenario.pass_env
            source = self._source(wanted, with_token)
            entry = store.entry_of(wanted, with_token, source)
            if (source.config or source.why) and job.lock.get("torch"):
                with progress.Activity(f"making a tiny {wanted.name}"):
                    found = self._survey("plan", job, entry, cancel)
                    try:
                        entry = store.entry_of(wanted, with_token, source, found["plan"], found["error"])
                    except ValueError as error:
                        raise Untestable(f"the stand-in for {wanted.name} cannot be saved: {error}") from None
            elif source.why or job.lock.get("torch"):
                lack = "torch is not among the packages" if source.why else "it has no config.json"
                entry = store.entry_of(wanted, with_token, source, obstacle={"summary": lack, "signs": []})
            if entry.facts["obstacle"]:
                self._unmade[job.lock.key] = self._unmade.get(job.lock.key, {}) | {wanted.key: entry}
            else:
                self._settled = self._settled | {wanted.key: entry}

    def _survey(self, task: str, job: Job, entry: Entry, cancel: threading.Event) -> Mapping[str, Any]:
        """Runs in the job's environment, without the user's code, project and settings."""
        note = cache.area(store.AREA) / f"{task}-{cache.digest(store.code_digest(), entry.id, job.lock.key)}"
        if (known := cache.read_note(note)) is not None:
            return dict(known)
        kept = job.scenario.model_dump(include={"name", "image", "network", "python", "folder"})
        scenario = Scenario(command=(*_SURVEY, task, entry.id), tiny=True, **kept)
        own = Job(scenario, job.lock, Inputs(None, None, None, (), ""), start="plain")
        outcome = self._runner.run(_with(own, {entry.id: entry}), cancel)
        for found in outcome.noted("survey"):
            if not found["error"]:  # An error may be the machine's, so it is met anew in every run.
                cache.write_note(note, found)
            return found
        failures = failures_of(outcome, is_command=True)
        summary = machine_trouble(outcome, failures, scenario) or (
            failures[0].summary if failures else "it said nothing"
        )
        signs = [_sign_of(failure) for failure in failures if failure.frames]
        return {"plan": None, "error": {"summary": summary, "signs": signs} if task == "plan" else None}

    def _doubt(self, job: Job, outcome: Outcome, entries: Mapping[str, Entry], cancel: threading.Event) -> str | None:
        """Why the trial says more about the stand-ins than about the release, if it does."""
        for note in outcome.noted("stand_in_skip"):
            return str(note["reason"])
        failures = failures_of(outcome, is_command=job.scenario.command is not None)
        if reason := _for_want_of_a_gpu(outcome, failures):
            return reason
        keys = {note["key"] for note in outcome.noted("stand_in") if note["role"] != "other"}
        in_models = any(_IN_A_MODEL.search(frame.file) for failure in failures for frame in failure.frames)
        for entry in (entries[key] for key in sorted(keys & entries.keys())):
            name, obstacle = entry.facts["name"], entry.facts["obstacle"]
            if obstacle and not _shows(obstacle, failures):
                return f"no stand-in could be made for {name}: {obstacle['summary']}"
            if in_models and not obstacle and entry.facts["parameters"]:
                misfit = self._check(job, entry, cancel)
                if misfit and _shows(misfit, failures):
                    return f"the stand-in for {name} does not fit this release ({misfit['summary']})"
        return None

    def _check(self, job: Job, entry: Entry, cancel: threading.Event) -> Mapping[str, Any] | None:
        if (job.lock.key, entry) not in self._misfits:
            self._misfits[job.lock.key, entry] = self._survey("check", job, entry, cancel)["error"]
        return self._misfits[job.lock.key, entry]


def _with(job: Job, entries: Mapping[str, Entry]) -> Job:
    return replace(job, inputs=replace(job.inputs, weights=store.shelf_of(entries))) if entries else job


def _wanted(note: Mapping[str, Any]) -> Wanted:
    name, revision, subfolder, trusts_code, family = note["wanted"]
    return Wanted(str(name), str(revision), str(subfolder), bool(trusts_code), str(family))


def _for_want_of_a_gpu(outcome: Outcome, failures: Sequence[Failure]) -> str | None:
    if not any(note["gpus"] for note in outcome.noted("device")):
        for failure in failures:
            if any(NO_GPU.search(text) or _NO_KERNEL.search(text) for text in failure.texts):
                return f"it needs more of a GPU than the CPU can stand in for ({failure.summary})"
            if any(_EMULATION.search(text) for text in failure.texts):  # A compiler has stumbled over it.
                return f"the emulation of CUDA does not work here ({failure.summary})"
    return None


def _sign_of(failure: Failure) -> dict[str, object]:
    place = {"file": PurePath(failure.frames[-1].file).name, "line": failure.frames[-1].line}
    return place | {"type": failure.type.rpartition(".")[2], "message": failure.message.partition("\n")[0]}


def _shows(error: Mapping[str, Any], failures: Sequence[Failure]) -> bool:
    """Whether the trial failed with the survey's error. A pipeline quotes it in an error of its own."""
    for sign in error["signs"]:
        for failure in failures:
            own = _sign_of(failure) if failure.frames else {}
            is_there = all(own.get(key) == sign[key] for key in ("type", "file", "line"))
            if is_there or (len(sign["message"]) > 20 and any(sign["message"] in text for text in failure.texts)):
                return True
    return False
