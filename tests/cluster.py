"""A real Dask scheduler and workers on the loopback address, each worker with a cache of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.faults.watching import until

DASK = str(Path(sys.executable).with_name("dask"))


class Cluster:
    def __init__(self, folder, variables, protocol="tcp"):
        self.folder = folder
        self.variables = os.environ | variables
        self.workers = {}
        self._protocol = protocol
        folder.mkdir(exist_ok=True)
        self.file = folder / "scheduler.json"
        options = ["--host", f"{protocol}://127.0.0.1:0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        self.scheduler = self._start("scheduler", ["scheduler", *options, "--scheduler-file", str(self.file)], {})
        until(lambda: self.file.exists() and self.file.read_text().rstrip().endswith("}"))
        self.address = json.loads(self.file.read_text())["address"]

    def add_workers(self, *names, nanny=False, **variables):
        """Returns when they have registered."""
        options = ["--host", "127.0.0.1", "--protocol", self._protocol, "--nthreads", "2", "--no-dashboard"]
        options += ["--dashboard-address", "127.0.0.1:0", "--local-directory", str(self.folder)]
        for name in names:
            own = {"REPRO_CACHE_DIR": str(self.cache(name)), **variables}
            words = ["worker", self.address, *options, "--nanny" if nanny else "--no-nanny"]
            self.workers[name] = self._start(name, words, own)
        for name in names:
            until(lambda name=name: "Registered to" in (self.folder / f"{name}.log").read_text())

    def cache(self, name):
        return self.folder / name

    def kill(self, name):
        process = self.workers.pop(name)
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def stop(self):
        for name in list(self.workers):
            self.kill(name)
        self.scheduler.kill()
        self.scheduler.wait()

    def _start(self, name, words, variables):
        with (self.folder / f"{name}.log").open("w") as log:
            return subprocess.Popen(
                [DASK, *words],
                env=self.variables | variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
