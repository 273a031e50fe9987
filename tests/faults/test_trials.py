"""Trials that misbehave, and runs that share a cache."""

import json
import os
import subprocess

import pytest

from tests.command_line import Ran
from tests.faults import widget
from tests.faults.watching import assert_none_left, drafts_in, processes_naming

MISDEEDS = {
    "1.0": "assert sys.stdin.read() == ''",
    "1.1": "subprocess.Popen(['sh', '-c', 'trap \"\" TERM; sleep 600 & sleep 600 &', MARK], start_new_session=True)",
    "1.2": "ctypes.string_at(0)",
    "1.3": "os.write(2, b'caf\\xe9 \\xff\\xfe\\x00\\n'); raise ValueError('caf\\udce9')",
    "1.4": "os.killpg(0, signal.SIGKILL)",
    "1.5": "os.close(1); os.close(2); os._exit(7)",
}


def outcomes(cache):
    lines = (line for path in cache.glob("journals/*/*.jsonl") for line in path.read_bytes().splitlines())
    return [record["body"]["outcome"] for record in map(json.loads, lines) if record["record"] == "trial"]


def test_each_misdeed_gets_its_own_verdict_and_leaves_nothing(index, repro, runner, tmp_path):
    for version, code in MISDEEDS.items():
        index.add("widget", version, f"import ctypes, os, signal, subprocess, sys\nMARK = {str(tmp_path)!r}\n{code}")
    repro.write("check.yaml", "script: check.py\n")
    repro.write("check.py", "import widget\n")
    ran = repro("matrix", "check.yaml", "--vary", f"widget={','.join(MISDEEDS)}", "--json")
    assert [cell["status"] for cell in ran.json["cells"]] == ["passed"] * 2 + ["failed"] * 4, ran
    reasons = " | ".join(trial["reason"] for trial in ran.json["trials"])
    assert all(word in reasons for word in ("SIGSEGV", "ValueError: caf", "SIGKILL", "exit status 7")), reasons
    assert_none_left(lambda: processes_naming(tmp_path))
    assert not os.listdir(tmp_path / "scratch")


def test_a_trial_that_ignores_signals_and_never_stops_printing_ends_at_its_timeout(repro, runner, tmp_path):
    repro.write(
        "stubborn.py",
        """
        import os, signal
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)
        os.fork()
        while True:
            os.write(1, b"still here\\n" * 1000)
        """,
    )
    ran = repro("run", "--script", "stubborn.py", "--timeout", "1", "--json")
    assert (ran.status, ran.json["failure"]["kind"]) == (1, "hang"), ran
    assert_none_left(lambda: processes_naming(tmp_path))


def test_a_gigabyte_of_output_keeps_its_head_and_tail_and_costs_no_memory(repro, runner):
    repro.write(
        "loud.py",
        """
        import os, sys
        print("first words", file=sys.stderr)
        for _ in range(int(os.environ["MIB"])):
            sys.stderr.buffer.write(b"\\xff" * (1 << 20))
        raise ValueError("last words")
        """,
    )

    def peak(mib):
        """Of the largest among repro and the processes that it waited for, in KiB."""
        with repro.start("run", "--script", "loud.py", "--env", f"MIB={mib}", stdout=subprocess.DEVNULL) as process:
            process.stderr.read()
            return os.wait4(process.pid, 0)[2].ru_maxrss

    quiet = peak(1)
    assert peak(1100) < quiet + (20 << 10)
    for outcome in outcomes(repro.cache):
        log = outcome["ranks"][0]["stderr"]
        assert log.startswith("first words") and log.endswith("ValueError: last words\n") and "bytes left out" in log
        assert len(log) < 40_000


@pytest.mark.slow
def test_four_runs_at_once_share_one_cache_while_it_is_pruned(index, repro, runner):
    widget.publish(index, repro)
    running = [repro.start(*widget.BISECT, "--confirm", "2", "--fresh") for _ in range(4)]
    while any(process.poll() is None for process in running):
        assert repro("cache", "prune").status == 0
    for process in running:
        with process:
            widget.assert_right(Ran(process.returncode, *process.communicate()))
    assert not drafts_in(repro.cache)
    assert len(list(repro.cache.glob("journals/*/*.jsonl"))) == 4
