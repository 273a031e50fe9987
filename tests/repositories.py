"""Builds real git repositories for tests.

    repository = Repository(tmp_path / "demo")
    first = repository.commit("Start", project("demo", "1.0"), tag="v1.0")
    broken = repository.commit("Break it (#7)", {"src/demo/__init__.py": "VALUE = 2\\n"})

Each commit is one hour after the last, and no configuration of the machine is read, so hashes are the same everywhere.
"""

import json
import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

Files = Mapping[str, str | bytes | None]
"""Contents by path. None removes the file."""

START = datetime(2024, 1, 1, tzinfo=UTC)


def project(name: str, version: str, code: str = "VALUE = 1\n", requires: Sequence[str] = ()) -> dict[str, str]:
    """The files of a pure-Python project with static metadata, whose package is under src/."""
    return {
        "pyproject.toml": pyproject(name, version, requires),
        f"src/{name.replace('-', '_')}/__init__.py": code,
    }


def pyproject(name: str, version: str, requires: Sequence[str] = ()) -> str:
    return (
        '[build-system]\nrequires = ["setuptools>=61"]\nbuild-backend = "setuptools.build_meta"\n\n'
        f'[project]\nname = "{name}"\nversion = "{version}"\ndependencies = {json.dumps(list(requires))}\n'
    )


class Repository:
    def __init__(self, path: Path, start: datetime = START, *, exists: bool = False) -> None:
        self.path = path
        self.now = start
        """The time of the last commit. Move it to date the next ones."""
        if not exists:
            path.mkdir(parents=True, exist_ok=True)
            self.git("init", "--quiet", "--initial-branch=main")

    @property
    def url(self) -> str:
        return self.path.as_uri()

    @property
    def head(self) -> str:
        return self.git("rev-parse", "HEAD")

    def git(self, *args: str, stdin: str | None = None) -> str:
        variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_EDITOR": "true"}
        for role in ("AUTHOR", "COMMITTER"):
            variables[f"GIT_{role}_NAME"] = "test"
            variables[f"GIT_{role}_EMAIL"] = "test@example.invalid"
            variables[f"GIT_{role}_DATE"] = self.now.isoformat()
        done = subprocess.run(["git", *args], cwd=self.path, env=variables, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, f"git {' '.join(args)}: {done.stdout}{done.stderr}"
        return done.stdout.strip()

    def write(self, files: Files) -> None:
        """Changes the working folder, and commits nothing."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, message: str, files: Files | None = None, tag: str | None = None) -> str:
        self.write(files or {})
        self.git("add", "--all")
        commit = self._record("commit", "--quiet", "--allow-empty", "--message", message)
        if tag:
            self.tag(tag)
        return commit

    def commit_many(self, commits: Iterable[tuple[str, Mapping[str, str]]]) -> list[str]:
        """Thousands of commits in a moment, each as its message and the files that it writes."""
        branch, start, stream = self.git("symbolic-ref", "HEAD"), self.head, []
        for message, files in commits:
            self.now += timedelta(hours=1)
            stream.append(f"commit {branch}\ncommitter test <test@example.invalid> {self.now.timestamp():.0f} +0000\n")
            stream.append(_data(message) + (f"from {start}\n" if len(stream) == 1 else ""))
            stream.extend(f"M 100644 inline {name}\n{_data(content)}" for name, content in files.items())
        self.git("fast-import", "--quiet", stdin="".join(stream))
        self.git("reset", "--quiet", "--hard")
        return self.git("rev-list", "--reverse", f"{start}..HEAD").split()

    def tag(self, name: str, at: str = "HEAD", *, annotated: bool = False) -> None:
        self.git("tag", *(("--annotate", "--message", name) if annotated else ()), name, at)

    def branch(self, name: str, at: str = "HEAD") -> None:
        """Starts a branch and switches to it."""
        self.git("switch", "--quiet", "--create", name, at)

    def switch(self, name: str) -> None:
        self.git("switch", "--quiet", name)

    def merge(self, branch: str, message: str | None = None, files: Files | None = None) -> str:
        """A merge commit. `files` are changes that the merge itself makes."""
        self.git("merge", "--quiet", "--no-ff", "--no-commit", branch)
        return self.commit(message or f"Merge branch '{branch}'", files)

    def cherry_pick(self, commit: str, *, name_origin: bool = False) -> str:
        return self._record("cherry-pick", *(("-x",) if name_origin else ()), commit)

    def pull_request(self, number: int, at: str = "HEAD") -> None:
        """Publishes a commit as GitHub does the head of a pull request."""
        self.git("update-ref", f"refs/pull/{number}/head", at)

    def clone(self, path: Path, *options: str) -> "Repository":
        """A clone, with options such as `--bare`, `--depth=1` or `--filter=blob:none`."""
        self.allow_partial_clones()
        self.git("clone", "--quiet", *options, self.url, str(path))
        return Repository(path, self.now, exists=True)

    def allow_partial_clones(self) -> None:
        self.git("config", "uploadpack.allowFilter", "true")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")

    def _record(self, *args: str) -> str:
        self.now += timedelta(hours=1)
        self.git(*args)
        return self.head


def _data(text: str) -> str:
    return f"data {len(text.encode())}\n{text}\n"


def with_every_writer(repository: Repository) -> Repository:
    """Turns on each feature by which a command that seems to read would write to the repository."""
    own = repository.path / ".git"
    repository.git("config", "core.splitIndex", "true")
    repository.git("update-index", "--split-index", "--untracked-cache")
    (own / "hooks").mkdir(exist_ok=True)
    for hook in ("post-index-change", "reference-transaction", "post-checkout", "pre-auto-gc", "monitor", "filter"):
        (own / "hooks" / hook).write_text(f"#!/bin/sh\ntouch '{own}/{hook}-ran'\n{'cat' * (hook == 'filter')}\n")
        (own / "hooks" / hook).chmod(0o755)
    (own / "info").mkdir(exist_ok=True)
    (own / "info/attributes").write_text("* filter=store\n")
    settings = {"core.fsmonitor": own / "hooks/monitor", "filter.store.clean": own / "hooks/filter", "gc.auto": 1}
    for key, value in settings.items():
        repository.git("config", key, str(value))
    for path in repository.path.glob("*"):
        os.utime(path, (1e9, 1e9))  # The index is now out of date.
    return repository


def as_in_a_hook(repository: Repository, monkeypatch) -> None:
    own = repository.path / ".git"
    variables = {
        "GIT_DIR": own,
        "GIT_WORK_TREE": repository.path,
        "GIT_INDEX_FILE": own / "index",
        "GIT_OBJECT_DIRECTORY": own / "objects",
        "GIT_COMMON_DIR": own,
        "GIT_CONFIG_PARAMETERS": f"'core.hooksPath'='{own}/hooks'",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


def state_of(folder: Path) -> dict[Path, tuple[int, bytes]]:
    """Every file and folder, those of git too, with its time and its content."""
    return {
        path: (path.lstat().st_mtime_ns, path.read_bytes() if path.is_file() else b"") for path in folder.rglob("*")
    }
