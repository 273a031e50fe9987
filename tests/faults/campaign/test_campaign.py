"""Seeded faults over every command. `nox -s faults` makes 1,000.

REPRO_TEST_FAULTS is the range of seeds, such as 0-999. REPRO_TEST_RECORD names a file that gets a line for each fault
once its round has passed. The rounds that it holds are not played again.
"""

import json
import os
from pathlib import Path

import pytest

from tests.faults.campaign.commands import COMMANDS
from tests.faults.campaign.machine import Machine
from tests.faults.campaign.rounds import FAULTS_A_ROUND, Round, command_of

RECORD = os.environ.get("REPRO_TEST_RECORD")


def rounds():
    first, _, last = (os.environ.get("REPRO_TEST_FAULTS") or "0-49").partition("-")
    for number in range(int(first) // FAULTS_A_ROUND, int(last or first) // FAULTS_A_ROUND + 1):
        name = command_of(number)
        marks = [pytest.mark.docker] * (COMMANDS[name].runner == "docker")
        yield pytest.param(number, name, marks=marks, id=f"{number * FAULTS_A_ROUND} {name}")


def recorded():
    lines = Path(RECORD).read_text().splitlines() if RECORD and Path(RECORD).exists() else ()
    return {json.loads(line)["seed"] for line in lines}


@pytest.fixture
def play(index, index_variables, tmp_path):
    def play(number, name, kinds=None):
        with Machine(tmp_path, index, index_variables, COMMANDS[name].runner) as machine:
            return Round(number, name, machine).play(kinds)

    return play


@pytest.mark.slow
@pytest.mark.parametrize(("number", "name"), list(rounds()))
def test_after_any_faults_a_command_resumes_to_the_right_answer_and_leaves_nothing(play, number, name):
    if number * FAULTS_A_ROUND in recorded():
        pytest.skip("it is in the record")
    made = play(number, name)
    assert len(made) == FAULTS_A_ROUND
    if RECORD:
        with open(RECORD, "a") as record:
            record.write("".join(f"{json.dumps(fault)}\n" for fault in made))


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("releases", ["SIGKILL", "Ctrl-C", "SIGTERM", "SIGKILL of the group"]),
        pytest.param(
            "docker releases", ["SIGKILL", "lost daemon", "Ctrl-C"], marks=[pytest.mark.docker, pytest.mark.slow]
        ),
    ],
)
def test_a_killed_search_resumes_with_the_same_answer_and_leaves_nothing(play, name, kinds):
    made = play(0, name, kinds)
    assert [fault["fault"] for fault in made] == kinds and "stopped" in {fault["ended"] for fault in made}


def test_every_command_meets_faults():
    from repro.cli.main import COMMANDS as OFFERED

    assert {command.line.split()[0] for command in COMMANDS.values()} == set(OFFERED)
