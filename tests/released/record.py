"""Writes stored/ anew with a release's own command: `python -m tests.released.record PATH/TO/repro`."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import command_line
from tests.command_line import OWN_PYTHON, CommandLine
from tests.faults.watching import until
from tests.loopback_index import Index
from tests.released import store
from tests.released.store import STORED


def publish_wheels(index):
    index.series("demo", [store.GOOD] * 3 + [store.BAD] * 3, requires=["gear"])
    index.series("gear", ["", ""])
    (STORED / "wheels").mkdir(parents=True)
    for name in list(index.uploads):
        for upload in index.uploads.pop(name):
            (STORED / "wheels" / upload.filename).write_bytes(upload.data)


class Recorder:
    def __init__(self, repro, index):
        self.repro = repro
        self.fill = store.set_up(repro, index)
        self.marks = store.marks(repro, index)

    def marked(self, text):
        text = text.replace(sys.base_prefix, "/usr").replace(shutil.which("git"), "git")
        text = re.sub(r"unix://[^\s\"]+", "a socket", text)
        for mark, value in self.marks.items():
            text = re.sub(rf"(?<![\d.]){re.escape(value)}(?!\d)", mark, text)
        return text

    def words(self, line):
        return shlex.split(self.fill(line).replace(" -- ", " --json -- ") + " --json" * (" -- " not in line))

    def keep(self, source, name):
        store.copy(source, STORED / name, self.marked)

    def answer(self, name, line):
        (STORED / "answers").mkdir(exist_ok=True)
        (STORED / "answers" / f"{name}.json").write_text(self.marked(self.repro(*self.words(line)).out))

    def take_journal(self, name):
        (journal,) = self.repro.cache.glob("journals/*/*.jsonl")
        self.keep(journal, name)
        journal.unlink()

    def finished(self, name, line):
        self.answer(name, line)
        if name in store.EXPORTED:
            assert self.repro("export", "-o", f"../{name}").status == 0
            self.keep(self.repro.folder.parent / name, f"reproducers/{name}")
        self.take_journal(f"finished/{name}.jsonl")

    def interrupted(self, name, line, number):
        stalled = self.repro.folder.parent / f"stalled-{name}"
        variables = {"STALL_AT": store.STALLS[name], "STALLED": str(stalled)}
        with self.repro.start(*self.words(line), env=variables, start_new_session=True) as process:
            until(stalled.exists)
            os.killpg(process.pid, number)
            process.communicate()
        self.take_journal(f"interrupted/{name}.jsonl")

    def everything(self):
        for name, line in store.RUNS.items():
            if name == "replay":
                shutil.copytree(self.repro.folder.parent / "releases", self.repro.folder / "reproducer")
            self.finished(name, line)
        for nth, name in enumerate(store.STALLS):
            self.interrupted(name, store.RUNS[name], (signal.SIGINT, signal.SIGKILL)[nth % 2])
        for name, line in store.WITHOUT_A_RUN.items():
            self.answer(name, line)
        self.keep(max(self.repro.cache.glob("locks/*.json"), key=lambda path: path.stat().st_size), "lock.json")
        assert self.repro("init", "-o", "starter.yaml").status == 0
        self.keep(self.repro.folder / "starter.yaml", "starter.yaml")


def main():
    command_line.REPRO = sys.argv[1]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert OWN_PYTHON in subprocess.check_output([Path(sys.argv[1]).with_name("python"), "-V"], text=True)
    shutil.rmtree(STORED, ignore_errors=True)
    index = Index()
    publish_wheels(index)
    with tempfile.TemporaryDirectory() as root:
        variables = {"REPRO_CACHE_DIR": f"{root}/cache", "UV_CACHE_DIR": f"{root}/uv", "UV_DEFAULT_INDEX": index.url}
        variables |= {"REPRO_INDEX_ONLY": "1", "REPRO_RUNNER": "local", "UV_NO_CONFIG": "1", "TMPDIR": root}
        variables |= {"PIP_CONFIG_FILE": os.devnull, "UV_FIND_LINKS": "", "PIP_FIND_LINKS": ""}
        Recorder(CommandLine(Path(root, "project"), variables), index).everything()


if __name__ == "__main__":
    main()
