import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.explain.environment import NOT_THE_LIBRARY, diagnose, diagnosis_rows
from repro.journal.result import StageSummary
from repro.runners.outcome import Machine, Outcome, Rank
from repro.scenario.model import Scenario
from repro.verdict.failure import failures_of

MB = 1 << 20
SCENARIO = Scenario.model_validate({"script": "job.py", "shm_size": "64m", "memory": "1g"})
FULL, EMPTY = Machine(shm_size=64 * MB, shm_peak=64 * MB), Machine(shm_size=8192 * MB, shm_peak=MB)
NCCL_WARNING = "host:7:9 [3] include/shm.h:28 NCCL WARN Call to posix_fallocate failed : No space left on device\n"


def raised(line):
    return f'Traceback (most recent call last):\n  File "job.py", line 1, in <module>\n    main()\n{line}\n'


def trial(*ranks, machine=EMPTY):
    outcome = Outcome(ranks, machine=machine)
    return outcome, failures_of(outcome)[0], SCENARIO


@pytest.mark.parametrize(
    ("rank", "machine", "cause"),
    [
        (Rank(0, 1, 0, NCCL_WARNING, raised("RuntimeError: NCCL error: unhandled system error")), EMPTY, "/dev/shm"),
        (Rank(0, 1, stderr=raised("RuntimeError: NCCL error: unhandled system error")), FULL, "/dev/shm"),
        (Rank(0, 1, stderr=raised("RuntimeError: unable to write to file </torch_7_1_0>")), EMPTY, "/dev/shm"),
        (Rank(0, -7), FULL, "/dev/shm"),
        (Rank(0, -9, peak_memory=990 * MB), Machine(memory_kills=1), "the memory limit of 1g"),
        (Rank(0, 1, stderr=raised("RuntimeError: port: 29500, useIpv6: 0, name: EADDRINUSE")), EMPTY, "port 29500"),
        (Rank(0, 1, stderr=raised("OSError: [Errno 24] Too many open files")), EMPTY, "the limit on open files"),
    ],
)
def test_trouble_is_recognised_from_evidence(rank, machine, cause):
    assert diagnose(*trial(rank, machine=machine)).cause.startswith(cause)


@pytest.mark.parametrize(
    ("rank", "machine"),
    [
        (Rank(0, -7), EMPTY),
        (Rank(0, -9), EMPTY),
        (Rank(0, 1, stderr=raised("RuntimeError: NCCL error: unhandled system error")), EMPTY),
        (Rank(0, 1, 0, NCCL_WARNING, raised("KeyError: 'loss'")), FULL),
        (Rank(0, 1, stderr="Address already in use, trying the next\n" + raised("KeyError: 'loss'")), EMPTY),
    ],
)
def test_a_failure_without_that_evidence_is_left_to_the_library(rank, machine):
    assert diagnose(*trial(rank, machine=machine)) is None


def test_the_library_is_not_cleared_when_a_release_makes_the_difference():
    failed = trial(Rank(0, -7), machine=FULL)
    assert NOT_THE_LIBRARY in diagnosis_rows(*failed)[0].text
    assert NOT_THE_LIBRARY not in diagnosis_rows(*failed, StageSummary("release", "torch"))[0].text


def test_the_cure_gives_the_size_that_the_search_found():
    found = StageSummary("setting", "shm_size", "fix", "64m", "128m")
    assert diagnosis_rows(*trial(Rank(0, -7), machine=FULL), found)[-1].text.endswith("to 128m")


def test_ranks_are_listed_with_the_root_cause_first():
    echo = raised("RuntimeError: Connection closed by peer [127.0.0.1]:1234")
    ranks = (
        Rank(0, 1, 1.0, stderr=echo),
        Rank(1, None),
        Rank(2, 1, 1.1, stderr=raised("KeyError: 'a'")),
        Rank(3, 0, 0.5),
    )
    assert diagnosis_rows(*trial(*ranks))[0].text.splitlines() == [
        "2: KeyError: 'a' (the root cause)",
        "0: RuntimeError: Connection closed by peer [127.0.0.1]:1234",
        "1: still running when the trial ended",
        "3: no failure",
    ]


@given(st.lists(st.sampled_from([NCCL_WARNING, "/dev/shm", "EADDRINUSE", "\x1b[31m", "\n"]) | st.text()).map("".join))
def test_any_log_gives_short_rows(log):
    assert all(len(row.text) < 1000 for row in diagnosis_rows(*trial(Rank(0, 1, 0, log, log), machine=FULL)))
