"""The Docker runner."""

import signal
import sys
import threading
from dataclasses import asdict, replace

from repro.errors import MachineTrouble
from repro.runners.docker.place import DockerPlace
from repro.runners.job import Job
from repro.runners.outcome import Machine, Outcome, Rank
from repro.runners.pool import AgentRunner
from repro.scenario.private import Secrets


class DockerRunner(AgentRunner):
    place: DockerPlace

    def __init__(self) -> None:
        super().__init__(DockerPlace())

    def close(self) -> None:
        try:
            super().close()
        finally:
            # Only a run that has built something has imported it.
            if builder := sys.modules.get("repro.runners.docker.builds.builder"):
                builder.rest()

    def run(self, job: Job, cancel: threading.Event) -> Outcome:
        with self.place.seated(job):
            try:
                return self._without_logins(super().run(job, cancel), job)
            except MachineTrouble:
                # At the scenario's own limit the kernel may kill the agent in place of a rank. That is a verdict too.
                if job.scenario.memory is None or not self.place.ran_out_of_memory():
                    raise
                killed = (Rank(0, -signal.SIGKILL),)
                return Outcome(killed, machine=Machine(memory_kills=1), offline=not job.scenario.network)

    def _without_logins(self, outcome: Outcome, job: Job) -> Outcome:
        """A trial may print those among its image's variables."""
        secrets = Secrets.among(self.place.base_of(job).variables if job.scenario.image else {})
        if not secrets.values:
            return outcome
        ranks = tuple(Rank(**secrets.data(asdict(rank))) for rank in outcome.ranks)
        return replace(outcome, ranks=ranks, notes=tuple(map(secrets.data, outcome.notes)))
