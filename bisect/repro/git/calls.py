"""Runs git on the repository that is named, with no hook, monitor or housekeeping."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from repro.errors import MachineTrouble
from repro.offline import index_only
from repro.secrets import redact

Setting = tuple[str, str]

# Hooks, aliases and `git bisect run` set these. They name the user's repository, or change what a command means.
_REDIRECTING = re.compile(
    r"GIT_(?:DIR|COMMON_DIR|(?:IMPLICIT_)?WORK_TREE|INDEX_\w+|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES|NAMESPACE"
    r"|QUARANTINE_PATH|GRAFT_FILE|SHALLOW_FILE|REPLACE_REF_BASE|REFERENCE_BACKEND|ATTR_SOURCE|(?:INTERNAL_SUPER_)?PREFIX"
    r"|CONFIG|CONFIG_PARAMETERS|\w+_PATHSPECS|EXTERNAL_DIFF|DIFF_OPTS|REFLOG_ACTION)"
)
_VARIABLES = {
    "GIT_DEFAULT_REF_FORMAT": "files",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
}
_SETTINGS = (
    ("core.fsmonitor", "false"),
    ("core.hooksPath", os.devnull),
    ("core.quotePath", "false"),
    ("core.splitIndex", "false"),
    ("fetch.writeCommitGraph", "false"),
    ("gc.auto", "0"),
    ("i18n.logOutputEncoding", "UTF-8"),
    ("maintenance.auto", "false"),
    # Objects that come loose renew the times of the same objects in a repository that lends them.
    ("fetch.unpackLimit", "1"),
)


def without_repository(variables: Mapping[str, str]) -> dict[str, str]:
    """The environment for a build or a trial, whose own git calls must find the folder that they run in."""
    return {name: value for name, value in variables.items() if not _REDIRECTING.fullmatch(name)}


class GitFailed(MachineTrouble):
    def __init__(self, command: str, output: str) -> None:
        self.output = redact(output.strip())
        next_step = (
            "Free some space, for example with `repro cache prune`."
            if "No space left" in output
            else "Check the repository with `git fsck`, then run the same command again."
        )
        super().__init__(f"git {command} failed: {self.output}", next_step)


class GitMissing(MachineTrouble):
    def __init__(self) -> None:
        super().__init__("This needs git, which is not on PATH.", "Install git.")


@dataclass(frozen=True)
class Git:
    """Calls in one folder. For a user's repository, get one from `Clone`."""

    folder: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    settings: Sequence[Setting] = ()
    """Configuration for these calls alone. It travels in the environment, so it is neither stored nor listed by ps."""

    def with_variables(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})

    def with_settings(self, *settings: Setting) -> "Git":
        return replace(self, settings=(*self.settings, *settings))

    def data(self, *args: str, stdin: str = "") -> bytes:
        """The output. Raises GitFailed."""
        with self.stream(*args, stdin=stdin) as output:
            return output.read()

    def text(self, *args: str, stdin: str = "") -> str:
        return os.fsdecode(self.data(*args, stdin=stdin))

    def line(self, *args: str, stdin: str = "") -> str:
        return self.text(*args, stdin=stdin).rstrip("\n")

    def answer(self, *args: str, stdin: str = "") -> str | None:
        """The output of a question to which git says no by failing."""
        try:
            return self.line(*args, stdin=stdin)
        except GitFailed:
            return None

    @contextmanager
    def stream(self, *args: str, stdin: str = "") -> Iterator[IO[bytes]]:
        with self._started(args, stdin) as (process, complaints):
            assert process.stdout
            yield process.stdout
            process.communicate()
            if process.returncode in (-2, 130):
                raise KeyboardInterrupt
            if process.returncode:
                complaints.seek(0)
                said = complaints.read(4000).decode(errors="replace")
                raise GitFailed(args[0], said or f"it ended with status {process.returncode}")

    @contextmanager
    def _started(self, args: Sequence[str], stdin: str) -> Iterator[tuple["subprocess.Popen[bytes]", IO[bytes]]]:
        # Input and errors go through files, since a pipe would fill while git waits for us to read its output.
        with _file_of(stdin) as feed, _file_of("") as complaints:
            command, variables = ["git", "-C", str(self.folder), *args], self._environment()
            try:
                process = subprocess.Popen(
                    command, stdin=feed, stdout=subprocess.PIPE, stderr=complaints, env=variables
                )
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                raise GitMissing from None
            with process:
                try:
                    yield process, complaints
                finally:
                    process.kill()

    def _environment(self) -> dict[str, str]:
        variables = without_repository(os.environ) | _VARIABLES
        if index_only():
            variables["GIT_ALLOW_PROTOCOL"] = "file"
        variables |= self.variables
        count = variables.get("GIT_CONFIG_COUNT", "")
        position = int(count) if count.isdecimal() else 0
        for key, value in (*self.settings, *_SETTINGS):
            variables |= {f"GIT_CONFIG_KEY_{position}": key, f"GIT_CONFIG_VALUE_{position}": value}
            position += 1
        return variables | {"GIT_CONFIG_COUNT": str(position)}


def _file_of(text: str) -> IO[bytes]:
    try:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 - the caller closes it.
        rest = memoryview(os.fsencode(text))
        while rest:
            rest = rest[file.write(rest) :]
        file.seek(0)
    except OSError as error:
        raise MachineTrouble(
            f"Cannot write a temporary file for git: {error.strerror}.", "Free some space, or set TMPDIR."
        ) from None
    return file
