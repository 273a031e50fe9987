"""What release 0.1.0 stored still opens, reports, resumes and replays, and its JSON has lost no key."""

import json
import shlex
from dataclasses import asdict

import pytest

from repro.envs.lock import Lock
from repro.journal.reading import StoredJournal
from repro.journal.reproducer import Reproducer
from repro.reports import markdown
from repro.reports.html import page
from repro.reports.json import as_object
from repro.reports.stored import StoredRun
from repro.scenario.reader import load_scenario
from tests.command_line import OWN_PYTHON
from tests.released import store
from tests.released.store import STORED

# Mappings whose keys are points or packages, and so differ from run to run.
_BY_POINT = ("values", "rates", "probabilities", "counts")


@pytest.fixture
def fill(repro, index):
    return store.set_up(repro, index)


def cases(names, quick):
    """Each takes seconds, so only the `quick` ones run by default."""
    marks = {
        name: [pytest.mark.slow] * (name not in quick) + [pytest.mark.docker] * (name == "docker") for name in names
    }
    return [pytest.param(name, marks=marks[name]) for name in names]


def released_answer(name, fill):
    return json.loads(fill((STORED / "answers" / f"{name}.json").read_text()))


def ask(repro, fill, line):
    return repro.json(*shlex.split(fill(line)))


def keys_of(value, place=""):
    """Every key, however deep, with the kind of its value."""
    if isinstance(value, list):
        return {found for item in value for found in keys_of(item, f"{place}[]")}
    if not isinstance(value, dict) or place.endswith(_BY_POINT):
        return set()
    kinds = {key: "number" if type(item) in (int, float) else type(item).__name__ for key, item in value.items()}
    own = {f"{place}.{key}" for key in value}
    own |= {f"{place}.{key}: {kind}" for key, kind in kinds.items() if kind != "NoneType"}
    return own.union(*(keys_of(item, f"{place}.{key}") for key, item in value.items()))


def conclusion(answer):
    return {
        "status": answer["status"],
        "culprit": answer["culprit"],
        "failure": answer["failure"] and answer["failure"]["kind"],
        "last stage": [(stage["axis"], stage["before"], stage["after"]) for stage in answer["stages"][-1:]],
        "cells": [(cell["values"], cell["status"]) for cell in answer.get("cells", ())],
        "culprits": [(each["package"], each["last_good"], each["first_bad"]) for each in answer.get("culprits", ())],
    }


def holds(today, released):
    """Whether every value of `released` is there today, beside whatever was added."""
    if isinstance(released, dict):
        return all(key in today and holds(today[key], value) for key, value in released.items())
    if isinstance(released, list):
        return len(today) == len(released) and all(map(holds, today, released))
    return today == released


def plain(value):
    return json.loads(json.dumps(value, default=str))


def test_every_journal_opens_whole_and_gives_both_reports(repro, fill):
    paths = sorted(STORED.glob("*/*.jsonl"))
    assert len(paths) == len(store.RUNS) + len(store.STALLS)
    for stored in paths:
        path = repro.write("journal.jsonl", fill(stored.read_text()))
        journal, records = StoredJournal(path), list(map(json.loads, path.read_text().splitlines()))
        for kind, read in (("trial", journal.trial), ("lock", journal.lock)):
            for name, body in {each["id"]: each["body"] for each in records if each["record"] == kind}.items():
                assert holds(plain(asdict(read(name))), body), (stored, kind, name)
        run = StoredRun(journal)
        assert len(run.result.trials) == len({each["id"] for each in records if each["record"] == "verdict"}) > 0
        assert (run.result.status == "unfinished") == (stored.parent.name == "interrupted"), stored
        for text in (markdown.render(run), page.render(run)):
            assert run.result.headline.split()[-1].strip("()%") in text, stored


@pytest.mark.parametrize("name", store.RUNS)
def test_a_finished_journal_gives_the_json_that_its_run_printed(repro, fill, name):
    path = store.restore_journal(repro, STORED / f"finished/{name}.jsonl", fill)
    today, released = plain(as_object(StoredJournal(path).result())), released_answer(name, fill)
    if released["failure"] and released["failure"]["where"]:  # The user's own line now follows the library's.
        assert today["failure"]["where"].startswith(released["failure"].pop("where"))
    assert [key for key, value in released.items() if not holds(today[key], value)] == []


@pytest.mark.parametrize("name", cases(store.STALLS, quick=("releases", "matrix", "bump")))
def test_an_interrupted_run_resumes_to_the_released_answer(repro, fill, name):
    path = store.restore_journal(repro, STORED / f"interrupted/{name}.jsonl", fill)
    written = path.read_bytes()
    assert "has not finished" in repro("report").out
    today, released = ask(repro, fill, store.RUNS[name]), released_answer(name, fill)
    assert conclusion(today) == conclusion(released)
    assert keys_of(released) - keys_of(today) == set()
    assert path.read_bytes() == written


@pytest.mark.parametrize("name", cases(store.RUNS, quick=("run_failed", "replay")))
def test_each_command_gives_the_released_answer_with_every_released_key(repro, fill, name):
    if name == "docker":
        from tests.docker_base import base_image

        base_image()
    store.restore_journal(repro, STORED / f"finished/{name}.jsonl", fill)
    store.copy(STORED / "reproducers/releases", repro.folder / "reproducer", fill)
    today, released = ask(repro, fill, store.RUNS[name]), released_answer(name, fill)
    assert conclusion(today) == conclusion(released)
    assert keys_of(released) - keys_of(today) == set()


@pytest.mark.parametrize("name", cases(store.WITHOUT_A_RUN, quick=("bad_input", "cache", "prune")))
def test_the_other_commands_keep_every_released_key(repro, fill, name):
    if name == "images":
        from tests.docker_base import base_image

        base_image()
    if name in ("cache", "prune"):
        ask(repro, fill, store.RUNS["run_passed"])
    # How much of the disk is free, or shared with uv, is not known on every machine.
    released = {key for key in keys_of(released_answer(name, fill)) if ":" not in key}
    assert released - keys_of(ask(repro, fill, store.WITHOUT_A_RUN[name])) == set()


@pytest.mark.parametrize("name", cases(store.EXPORTED, quick=("commits",)))
def test_a_reproducer_replays(repro, fill, name):
    store.copy(STORED / "reproducers" / name, repro.folder.parent / "shared", fill)
    assert repro.json("replay", "../shared")["status"] == "passed"


@pytest.mark.parametrize("name", cases(["releases", "command", "setting", "matrix", "bump"], quick=("releases",)))
def test_a_journal_exports_a_reproducer_that_replays(repro, fill, name):
    store.restore_journal(repro, STORED / f"finished/{name}.jsonl", fill)
    assert repro("export").status == 0
    assert repro.json("replay", "reproducer")["status"] == "passed"


def test_a_password_that_the_release_stored_among_arguments_is_not_shown(repro, fill):
    def with_password(text):
        return fill(text).replace('"python","check.py"', '"python","check.py","--password","spindle"')

    store.restore_journal(repro, STORED / "finished/command.jsonl", with_password)
    shown = repro("report").out
    assert "--password '***'" in shown and "the *** is bent" in shown and "spindle" not in shown


def test_a_reproducers_lock_holds_the_pins_of_its_journal(repro, fill):
    store.copy(STORED / "reproducers/releases", repro.folder / "reproducer", fill)
    run = StoredRun(StoredJournal(store.restore_journal(repro, STORED / "finished/releases.jsonl", fill)))
    lock = run.lock_of(run.sides["bad"])
    assert [(pin.name, pin.version, len(pin.hashes)) for pin in lock.pins] == [("demo", "1.3", 1), ("gear", "1.1", 1)]
    assert Lock.of(lock.target, Reproducer.open(repro.folder / "reproducer").pins("bad")).pins == lock.pins


def test_a_cached_lock_is_still_read_in_place_of_resolving(repro, fill):
    line = "run --script check.py --python @MINOR@ --with demo --fresh"
    ask(repro, fill, line)
    (cached,) = repro.cache.glob("locks/*.json")
    cached.write_text((STORED / "lock.json").read_text())
    (demo,) = (pin for pin in json.loads(cached.read_text()) if pin["name"] == "demo")
    ask(repro, fill, line)
    run = StoredRun(StoredJournal(max(repro.cache.glob("journals/*/*.jsonl"))))
    (trial,) = run.sides.values()
    assert demo["version"] != "1.5" and run.lock_of(trial).get("demo").hashes == tuple(demo["hashes"])


def test_scenarios_read_as_they_did(repro, fill):
    for name, file in (("releases", "spin.yaml"), ("metric", "loss.yaml"), ("setting", "plain.yaml")):
        start = json.loads(fill((STORED / f"finished/{name}.jsonl").read_text()).partition("\n")[0])
        assert holds(load_scenario(repro.folder / file).model_dump(mode="json"), start["body"]["scenarios"][0])
    assert load_scenario(repro.write("starter.yaml", fill((STORED / "starter.yaml").read_text()))).model.type == "gpt2"
    store.copy(STORED / "reproducers/releases", repro.folder / "reproducer", fill)
    exported = load_scenario(repro.folder / "reproducer/scenario.yaml")
    assert (exported.python, exported.bisect.good, exported.bisect.bad) == (OWN_PYTHON, "1.2", "1.3")
