"""A round: a few seeded faults meet one command, which is then left to finish."""

import os
import random
import signal
import time
from contextlib import suppress
from dataclasses import dataclass

from tests.faults.campaign.commands import COMMANDS
from tests.faults.campaign.victim import Victim
from tests.faults.watching import PATIENCE_SECONDS, assert_none_left, drafts_in

FAULTS_A_ROUND = 5
# A terminal signals the whole group, a supervisor only the process, and `timeout -s KILL` the whole group again.
SIGNALS = {
    "Ctrl-C": (os.killpg, signal.SIGINT),
    "SIGTERM": (os.kill, signal.SIGTERM),
    "SIGKILL": (os.kill, signal.SIGKILL),
    "SIGKILL of the group": (os.killpg, signal.SIGKILL),
}
_LONGEST_RUN_SECONDS = 5 * PATIENCE_SECONDS
# Trials that were ending as the signal came.
_MOST_TRIALS_AFTER_A_SIGNAL = 3
_steps_of = {}


def command_of(number):
    """The rounds go through the commands in a shuffled order, so that any 47 in a row have them all."""
    names = [name for name, command in COMMANDS.items() for _ in range(command.weight)]
    random.Random(0).shuffle(names)
    return names[number % len(names)]


@dataclass
class Round:
    number: int
    name: str
    machine: object

    def __post_init__(self):
        self.command = COMMANDS[self.name]

    def play(self, kinds=None):
        """Gives what became of each fault. `kinds` replaces the seeded ones."""
        machine, before = self.machine, self.machine.project()
        if self.name not in _steps_of:
            self._start_afresh()
            _steps_of[self.name] = self._finish()
        self._start_afresh()
        seeds = range(self.number * FAULTS_A_ROUND, (self.number + 1) * FAULTS_A_ROUND)
        made = [self._make(seed, kind) for seed, kind in zip(seeds, kinds or [None] * len(seeds), strict=False)]
        self._finish()
        assert machine.project() == before
        return made

    def _start_afresh(self):
        self.machine.empty_the_caches()
        self.is_fresh, self.is_finished = True, False
        if self.name == "cache":
            with Victim(self.machine.call(COMMANDS["run"].line)) as victim:
                assert victim.status(_LONGEST_RUN_SECONDS) == 1

    def _kinds(self):
        kinds = [*SIGNALS, "Ctrl-C", "SIGTERM"] + ["full disk"] * 2 * self.machine.has_own_disk
        kinds += ["lost index"] * self.command.uses_index
        return kinds + ["lost daemon"] * 5 * (self.command.runner == "docker")

    def _make(self, seed, kind):
        chance = random.Random(seed)
        kind = kind or chance.choice(self._kinds())
        share, is_new = chance.random(), chance.random() < 0.04
        while True:
            if self.is_finished:
                self._start_afresh()
            # A resumed run has fewer steps left.
            step = int(share * _steps_of[self.name] * (1 if self.is_fresh else 0.45))
            told = {"seed": seed, "command": self.name, "fault": kind, "step": step}
            try:
                if met := self._meet(kind, step, is_new, chance):
                    return told | met
            except AssertionError as error:
                raise AssertionError(f"{told}: {error}\n" + "\n".join(self.machine.printed())) from error
            share *= 0.7

    def _meet(self, kind, step, is_new, chance):
        """None if the command ended before that step."""
        machine, self.is_fresh = self.machine, False
        with Victim(machine.call(self.command.line), step, is_new) as victim:
            machine.pids.append(victim.pid)
            if not victim.reaches_its_step(_LONGEST_RUN_SECONDS):
                self._assert_finished(victim.status(PATIENCE_SECONDS))
                return None
            self._strike(kind, victim, chance)
            struck, trials = time.monotonic(), len(machine.records("trial"))
            victim.go_on()
            status = victim.status(PATIENCE_SECONDS if kind in SIGNALS else _LONGEST_RUN_SECONDS)
            seconds = round(time.monotonic() - struck, 2)
        machine.repair()
        if kind in SIGNALS:
            assert len(machine.records("trial")) <= trials + _MOST_TRIALS_AFTER_A_SIGNAL, "it went on"
        ended = self._judge(kind, status, victim.has_handlers)
        assert_none_left(machine.processes)
        # One that was created but not yet started has no stdin to lose. The next run removes it.
        assert_none_left(lambda: [each for each in machine.containers() if each[1] != "created"])
        self._assert_no_false_verdict()
        return {"ended": ended, "seconds": seconds}

    def _strike(self, kind, victim, chance):
        if kind == "full disk":
            self.machine.fill_the_disk(leaving=chance.choice((0, 0, 4, 20, 100)) << 10)
        elif kind == "lost index":
            self.machine.lose_the_index(hangs_up=chance.random() < 0.5)
        elif kind == "lost daemon":
            self.machine.relay.stop()
        else:
            if chance.random() < 0.5:  # Between steps too, as while a trial or an installer runs.
                victim.go_on()
                time.sleep(chance.uniform(0, 0.1))
            with suppress(ProcessLookupError):
                SIGNALS[kind][0](victim.pid, SIGNALS[kind][1])

    def _judge(self, kind, status, has_handlers):
        out, err = self.machine.printed()
        assert "Traceback (most recent call last)" not in err and "Exception ignored" not in err
        if status in self._stops(kind, has_handlers, out):
            assert kind in SIGNALS or self.name == "doctor" or "repro: " in err
            return "stopped"
        if kind not in SIGNALS and status == 0 and self.command.does_less(out, self.machine.repro.folder):
            return "did less"
        # The fault came too late to matter, or the command could do without what it lost.
        self._assert_finished(status)
        return "finished"

    def _stops(self, kind, has_handlers, out):
        if kind not in SIGNALS:
            # To say what is broken is the doctor's job.
            return {1, 3} if self.name == "doctor" and '"broken"' in out else {3}
        number = SIGNALS[kind][1]
        if number == signal.SIGKILL:
            return {-number}
        # A shell is the user's own program, and ends as they end it.
        is_bare = self.name == "shell" or (number == signal.SIGTERM and not has_handlers)
        return {130, -number, 128 + number} if is_bare else {130}

    def _assert_finished(self, status):
        out, err = self.machine.printed()
        assert "Traceback (most recent call last)" not in err, err
        assert status == self.command.status, f"status {status}\n{out}\n{err}"
        assert self.command.is_right(out, self.machine.repro.folder), f"{out}\n{err}"
        self.is_finished = True

    def _finish(self):
        """Gives the number of steps that it took."""
        machine = self.machine
        with Victim(machine.call(self.command.line)) as victim:
            machine.pids.append(victim.pid)
            assert not victim.reaches_its_step(_LONGEST_RUN_SECONDS)
            self._assert_finished(victim.status(PATIENCE_SECONDS))
        self._assert_no_false_verdict()
        assert_none_left(machine.processes)
        assert_none_left(machine.containers)
        assert self.name in ("report", "init", "doctor", "images") or not drafts_in(machine.cache)
        return victim.steps

    def _assert_no_false_verdict(self):
        """A trial fails if, and only if, it ran the bent spindle or three ranks."""
        if self.command.edits_code:
            return
        verdicts = [record["body"] for record in self.machine.records("verdict")]
        assert not [each for each in verdicts if each["verdict"] == "skip"], verdicts
        for each in verdicts:
            if (each["axis"], each["subject"]) == ("release", "demo"):
                assert each["verdict"] == ("good" if each["point"] < "1.3" else "bad"), each
        for record in self.machine.records("trial"):
            outcome = record["body"]["outcome"]
            errors = "".join(rank["stderr"] for rank in outcome["ranks"])
            passed = bool(outcome["ranks"]) and all(rank["status"] == 0 for rank in outcome["ranks"])
            assert passed or "the spindle is bent" in errors or "three ranks are too many" in errors, outcome
