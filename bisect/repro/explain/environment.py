"""Recognises, from a failed trial's evidence, trouble that lies in its environment and that a setting cures."""

import re
from dataclasses import dataclass

from repro.explain.ranks import rank_lines
from repro.journal.result import Evidence, StageSummary
from repro.runners.outcome import Outcome
from repro.scenario.model import Scenario
from repro.scenario.values import size_label
from repro.verdict.failure import Failure
from repro.verdict.tracebacks import plain_text

NOT_THE_LIBRARY = "This is the environment, not the library"

# What NCCL, torch and Python itself say when they cannot get room in /dev/shm.
_SHM_REFUSED = re.compile(
    r"Error while creating shared memory segment|failed to extend /dev/shm/"
    r"|shm\w{0,9}\.\w{1,3}:\d{1,5} NCCL WARN.{0,80}No space left"
    r"|unable to (?:write to|resize) file </torch_|unable to allocate shared memory"
    r"|No space left on device.{0,80}(?:/dev/shm|/psm_)|/dev/shm.{0,200}No space left on device"
)
# A write to a mapped page that a full tmpfs cannot supply is a bus error. Other faults are, too.
_SHM_SYMPTOM = re.compile(r"[Bb]us error|SIGBUS|No space left on device|unhandled system error")
_SHM_SUSPECTED = re.compile(r"insufficient shared memory|out of shared memory")
_PORT_TAKEN = re.compile(r"[Aa]ddress already in use|EADDRINUSE")
_PORT = re.compile(r"(?:port:? ?|\]:|\d\.\d{1,3}:|', )(\d{2,5})\b")
_NO_DESCRIPTORS = re.compile(r"Too many open files|received 0 items of ancdata")


@dataclass(frozen=True)
class Diagnosis:
    cause: str
    """A clause, such as `/dev/shm is full`."""
    evidence: str
    cure: str
    setting: str | None = None
    """The key whose search finds a value that is enough."""


def diagnosis_rows(
    outcome: Outcome, failure: Failure, scenario: Scenario, answer: StageSummary | None = None
) -> tuple[Evidence, ...]:
    """`answer` is the stage that found a flip, if one did. A version that makes the difference shares the blame."""
    lines = rank_lines(outcome, failure)
    rows = [Evidence("ranks", "\n".join(lines))] if lines else []
    if found := diagnose(outcome, failure, scenario):
        cause, cure = found.cause if answer else f"{found.cause}. {NOT_THE_LIBRARY}", found.cure
        if answer and (answer.axis, answer.subject, answer.find) == ("setting", found.setting, "fix"):
            cure += f" to {answer.after}"
        elif found.setting:
            cure += f". `repro bisect --setting {found.setting}` finds how much is enough"
        rows += [Evidence("cause", f"{cause}\n{found.evidence}"), Evidence("cure", cure)]
    return tuple(rows)


def diagnose(outcome: Outcome, failure: Failure, scenario: Scenario) -> Diagnosis | None:
    if failure.kind == "check":
        return None
    said = "\n".join((failure.summary, *failure.texts))
    logs = "\n".join(plain_text(text) for rank in outcome.ranks for text in (rank.stderr, rank.stdout))
    if failure.kind == "memory":
        return _memory(outcome, scenario)
    if line := _line(_PORT_TAKEN, said):
        port = _PORT.search(line) or _PORT.search(_line(_PORT_TAKEN, logs))
        return Diagnosis(
            f"port {port[1]} is in use" if port else "a port is in use",
            line,
            "Free the port, set another (often env.MASTER_PORT), or use --runner docker for a private network",
        )
    if line := _line(_NO_DESCRIPTORS, said):
        return Diagnosis("the limit on open files is reached", line, "Raise it with `ulimit -n 65536`")
    return _shared_memory(outcome, failure, said, logs, scenario)


def _memory(outcome: Outcome, scenario: Scenario) -> Diagnosis:
    evidence = "the kernel killed a process for want of memory"
    if peak := max((rank.peak_memory or 0 for rank in outcome.ranks), default=0):
        evidence += f"; the largest held {_megabytes(peak)}"
    if scenario.memory is None:
        return Diagnosis("the machine's memory ran out", evidence, "Free some, or run fewer ranks or --jobs")
    cause = f"the memory limit of {size_label(scenario.memory)} is used up"
    return Diagnosis(cause, evidence, "Raise `memory` (docker run --memory)", "memory")


def _shared_memory(outcome: Outcome, failure: Failure, said: str, logs: str, scenario: Scenario) -> Diagnosis | None:
    size, peak = outcome.machine.shm_size, outcome.machine.shm_peak or 0
    # An unrelated exception may follow a refusal that the program survived.
    is_consequence = failure.kind in ("signal", "hang", "exit") or re.search("NCCL|DataLoader worker|ProcessE", said)
    text = f"{said}\n{logs}" if is_consequence else said
    line = _line(_SHM_REFUSED, text)
    if not line and size and peak > 0.9 * size:
        line = _line(_SHM_SYMPTOM, text)
    # Readings are samples, and a small /dev/shm can fill and empty between two of them.
    if not line and size and size <= 1 << 30:
        line = _line(_SHM_SUSPECTED, text)
    if not line:
        return None
    reading = f"{_megabytes(peak)} of its {_megabytes(size)} were seen in use\n" if size and peak else ""
    cure = "Raise `shm_size` (docker run --shm-size)"
    if not scenario.container_settings and not outcome.offline:
        cure = "Give /dev/shm more room: `shm_size` in the scenario, or --shm-size on the container that this runs in"
    return Diagnosis("/dev/shm is full", reading + line, cure, "shm_size")


def _line(pattern: re.Pattern[str], text: str) -> str:
    return next((line.strip()[:300] for line in text.splitlines() if pattern.search(line[:1000])), "")


def _megabytes(size: int) -> str:
    return f"{size / (1 << 20):,.0f} MB"
