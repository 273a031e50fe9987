"""A project with its own disk, index and way to the Docker daemon, each of which can be taken away."""

import json
import os
import shlex
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress

from tests.command_line import CommandLine
from tests.faults.campaign.commands import BUG_REPORT, WRITTEN
from tests.faults.campaign.victim import Call
from tests.faults.watching import processes_naming
from tests.released import store

_LEAVES_A_DAEMON = "import subprocess\nsubprocess.Popen(['sleep', '600'], start_new_session=True)\n"


class Machine(ExitStack):
    def __init__(self, root, index, variables, runner):
        super().__init__()
        self.root, self.index, self.runner, self.relay = root, index, runner, None
        self.disk = root / "disk"
        self.cache, self.scratch = self.disk / "cache", self.disk / "tmp"
        self.disk.mkdir()
        mount = ["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", self.disk]
        self.has_own_disk = subprocess.run(mount, capture_output=True).returncode == 0
        if self.has_own_disk:
            self.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
        self.scratch.mkdir()
        own = {"REPRO_CACHE_DIR": self.cache, "UV_CACHE_DIR": self.disk / "uv", "TMPDIR": self.scratch}
        own |= {"REPRO_RUNNER": runner, "DOCKER_HOST": self._daemon(), "REPRO_SHARE": ""}
        self.repro = CommandLine(root / "project", variables | {name: str(value) for name, value in own.items()})
        self._fill = store.set_up(self.repro, index)
        self.repro.write("check.py", _LEAVES_A_DAEMON + (self.repro.folder / "check.py").read_text())
        self.repro.write("bug.txt", BUG_REPORT)
        self.repro.write("library/check.py", "import demo\ndemo.spin()\n")
        self.repro.write("library/requirements.txt", "demo>=1.0,<1.3\n")
        store.copy(store.STORED / "reproducers/releases", self.repro.folder / "reproducer", self._fill)
        store.copy(store.STORED / "finished/releases.jsonl", root / "run.jsonl", self._fill)
        self.pids = []

    def _daemon(self):
        if self.runner != "docker":
            return f"unix://{self.root}/no-daemon"
        from tests.docker_base import base_image
        from tests.runners.docker.stand_ins import Relay, short_folder

        base_image()
        self.relay = Relay(f"{self.enter_context(short_folder())}/docker.sock")
        self.callback(self.relay.stop)
        return self.relay.address

    def call(self, line):
        for name in ("out", "err"):
            (self.root / name).write_text("")
        variables, words = os.environ | self.repro.variables, shlex.split(self._fill(line))
        return Call(words, str(self.repro.folder), variables, str(self.root / "out"), str(self.root / "err"))

    def printed(self):
        return (self.root / "out").read_text(), (self.root / "err").read_text()

    def empty_the_caches(self):
        for folder in (self.cache, self.disk / "uv"):
            subprocess.run(["rm", "-rf", folder], check=True)

    def fill_the_disk(self, leaving):
        usage = shutil.disk_usage(self.disk)
        self._resize(max(usage.used + leaving, 4096))

    def _resize(self, size):
        """Shrinking costs nothing, where filling would write every byte. It is refused below what is in use."""
        while subprocess.run(["mount", "-o", f"remount,size={size}", self.disk], capture_output=True).returncode:
            assert size < 256 << 20
            size = max(size + 4096, shutil.disk_usage(self.disk).used)

    def lose_the_index(self, hangs_up):
        def meddle(request):
            if hangs_up:
                with suppress(OSError):
                    request.connection.shutdown(socket.SHUT_RDWR)
            else:
                request.answer(503, "text/plain", b"")
            return True

        self.index.meddle = meddle

    def repair(self):
        self.index.meddle = lambda request: False
        if self.has_own_disk and shutil.disk_usage(self.disk).total < 256 << 20:
            self._resize(256 << 20)
        if self.relay and not self.relay.path.exists():
            self.relay.start()

    def processes(self):
        return processes_naming(self.disk)

    def containers(self):
        if self.runner != "docker":
            return []
        from tests.docker_base import containers_of

        return [(each["Id"], each["State"]) for pid in self.pids for each in containers_of(pid)]

    def records(self, kind):
        """The whole records of this kind, in every journal."""
        found = []
        for path in self.cache.glob("journals/*/*.jsonl"):
            for line in path.read_bytes().splitlines(keepends=True):
                with suppress(ValueError):
                    if line.startswith(b'{"record":"%s"' % kind.encode()) and line.endswith(b"\n"):
                        found.append(json.loads(line))
        return found

    def project(self):
        """Every file of the user's, with its content."""
        folder = self.repro.folder
        files = (*folder.rglob("*"), *(self.root / "demo").rglob("*"))
        own = (file for file in files if not str(file).startswith(tuple(str(folder / name) for name in WRITTEN)))
        return {str(file): file.read_bytes() for file in own if file.is_file()}
