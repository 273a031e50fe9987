"""Runs git through GitPython, on one repository and no other."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from repro.envs import cache
from repro.errors import MachineTrouble
from repro.secrets import redact

# Hooks and `git bisect run` set these, and they would send our commands to the user's repository.
REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_VARIABLES = {
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
}
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "core.splitIndex": "false",
    "gc.auto": "0",
    "i18n.logOutputEncoding": "UTF-8",
    "maintenance.auto": "false",
}


class GitFailed(MachineTrouble):
    def __init__(self, command: str, output: str) -> None:
        self.output = redact(output.strip())
        next_step = (
            "Free some space, for example with `repro cache prune`."
            if "No space left" in output
            else f"If the mirror is damaged, remove it from {cache.root() / 'mirrors'}."
        )
        super().__init__(f"git {command} failed: {self.output}", next_step)


@dataclass(frozen=True)
class Git:
    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """Configuration for these calls alone. It travels in the environment, so it is neither stored nor listed by ps."""

    def text(self, *args: str, stdin: str = "") -> str:
        with self.stream(*args, stdin=stdin) as output:
            return os.fsdecode(output.read())

    def line(self, *args: str, stdin: str = "") -> str:
        return self.text(*args, stdin=stdin).rstrip("\n")

    def answer(self, *args: str) -> str | None:
        """The output of a question to which git says no by failing."""
        try:
            return self.line(*args)
        except GitFailed:
            return None

    @contextmanager
    def stream(self, *args: str, stdin: str = "") -> Iterator[IO[bytes]]:
        # Input goes through a file, since a pipe would fill while git waits for us to read.
        with cache.disk_errors(), tempfile.TemporaryFile() as feed:
            feed.write(os.fsencode(stdin))
            feed.seek(0)
            with self._started(args, feed) as process:
                assert process.stdout
                yield process.stdout
                _, complaint = process.communicate()
        if process.returncode in (-2, 130):
            raise KeyboardInterrupt
        if process.returncode:
            raise GitFailed(args[0], complaint.decode(errors="replace"))

    @contextmanager
    def _started(self, args: Sequence[str], feed: IO[bytes]) -> Iterator["subprocess.Popen[bytes]"]:
        try:
            import git
        except ImportError:
            raise MachineTrouble("Searching commits needs git, which is not on PATH.", "Install git.") from None

        inherited = [name for name in REPOSITORY_VARIABLES if name in os.environ and name not in self.variables]
        unset = ["env", *(word for name in inherited for word in ("-u", name))] if inherited else []
        command = [*unset, git.Git.GIT_PYTHON_GIT_EXECUTABLE or "git", "-C", str(self.folder), *args]
        running = git.Git("/").execute(command, istream=feed, as_process=True, env=self._environment())  # type: ignore[call-overload]
        with running.proc as process:
            try:
                yield process
            finally:
                process.kill()

    def _environment(self) -> dict[str, str]:
        variables = _VARIABLES | dict(self.variables)
        if cache.index_only():
            variables["GIT_ALLOW_PROTOCOL"] = "file"
        count = os.environ.get("GIT_CONFIG_COUNT", "")
        position = int(count) if count.isdecimal() else 0
        for key, value in (_SETTINGS | dict(self.settings)).items():
            variables |= {f"GIT_CONFIG_KEY_{position}": key, f"GIT_CONFIG_VALUE_{position}": value}
            position += 1
        return variables | {"GIT_CONFIG_COUNT": str(position)}
