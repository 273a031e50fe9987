"""Which of the host's files a container sees, and where. Each is mounted read-only."""

import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from repro import progress
from repro.envs import cache
from repro.envs.index_settings import index_settings
from repro.runners.job import Job
from repro.runners.place import PAYLOAD
from repro.runners.project import Project
from repro.runners.world.bulk import bulk_of, is_among
from repro.runners.world.copying import Part, lay_out, parts_of

ENVS, LAYERS, OWN_CODE, HUB = "/repro/envs", "/repro/layers", "/repro/payload", "/repro/hub"
CERTIFICATES = "/repro/certificates.pem"
_PROJECT, LINKED, _WEIGHTS = "/repro/project", "/repro/linked", "/repro/weights"
_MOST_MOUNTS = 500


def inside(path: Path) -> str:
    for host, place in ((PAYLOAD, OWN_CODE), (cache.area("envs"), ENVS)):
        if path.is_relative_to(host):
            return str(place / path.relative_to(host))
    if path.parent == cache.area("projects"):
        return _PROJECT
    return f"{HUB}/{path.relative_to(path.parents[2])}" if _is_snapshot(path) else _WEIGHTS


def own_code() -> Path:
    """A copy of the payload in the cache, which the daemon can see and any user can read, wherever `repro` is."""
    files = sorted(PAYLOAD.rglob("*.py"))
    texts = {file.relative_to(PAYLOAD): file.read_text(encoding="utf-8") for file in files}

    def copy(draft: Path) -> None:
        for name, text in texts.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_text(text, encoding="utf-8")
        open_to_all(draft)

    return cache.build_once(cache.area("payloads") / cache.digest(list(texts.items())), copy)


def open_to_all(folder: Path) -> None:
    """For a folder of the cache's own that was made under a strict umask. The top goes last, as the sign of it."""
    for path in (*_under(folder), folder):
        with suppress(OSError):
            mode = path.lstat().st_mode
            if not stat.S_ISLNK(mode) and not _is_public(mode):
                path.chmod(mode | (0o555 if mode & stat.S_IXUSR else 0o444))


def is_open(path: Path) -> bool:
    return _is_public(path.stat().st_mode)


class Views:
    """`is_stranger` says that the container's user is not the host's, and so reads only what everyone may."""

    def __init__(self, is_stranger: bool) -> None:
        self.is_stranger = is_stranger
        self._guard = threading.RLock()
        self._projects: dict[Path, dict[str, Path]] = {}
        self._readable: dict[Path, Path] = {}
        self._copies: Path | None = None

    def of(self, job: Job, copy: Path | None) -> dict[str, Path]:
        """The job's inputs, by their paths in the container. `copy` is the run's copy of the project."""
        mounts: dict[str, Path] = {}
        with self._guard, cache.disk_errors():
            mounts |= self._projects[copy] if copy else {}
            for folder in filter(None, (job.inputs.weights, *job.inputs.hub)):
                mounts |= self._repository(folder) if _is_snapshot(folder) else {_WEIGHTS: self._shown(folder)}
            if job.scenario.network and (bundle := index_settings().certificates):
                mounts[CERTIFICATES] = self._shown(Path(bundle).resolve())
        return mounts

    def linked(self) -> list[str]:
        """The mounts of what was too heavy to copy."""
        with self._guard:
            return [place for mounts in self._projects.values() for place in mounts if place != _PROJECT]

    def close(self) -> None:
        if self._copies:
            shutil.rmtree(self._copies, ignore_errors=True)

    def stage(self, project: Project, copy: Path) -> None:
        """Fills the run's copy of the project. Its bulk stays where it is, behind links to read-only mounts."""
        if project.is_personal:
            progress.note(f"{project.root} is no project, so containers see only the script. Name one with `project`.")
            project = project.only(filter(None, [project.script]))
        elif project.exits:
            more = f" and {len(project.exits) - 1} more" if len(project.exits) > 1 else ""
            unseen = f"{min(project.exits)}{more}"
            progress.note(f"Containers see only the project's own files, so not {unseen}. Widen `project`.")
        bulk = bulk_of(project, _MOST_MOUNTS)
        parts = [part for part in parts_of(project, follow=False) if not is_among(part.name, bulk)]
        lay_out([*parts, *(Part(name, link=f"{LINKED}/{name}") for name in bulk)], copy)
        with self._guard:
            mounts = {f"{LINKED}/{name}": self._shown(project.root / name) for name in sorted(bulk)}
            self._projects[copy] = {_PROJECT: copy, **mounts}
        if self.is_stranger:
            copy.parent.chmod(0o700)  # The copy is opened to the container, and not to this machine's other users.
            open_to_all(copy)

    def _repository(self, snapshot: Path) -> dict[str, Path]:
        """One repository of the hub's cache: never the others, nor the token beside them."""
        repository, hub = snapshot.parents[1], snapshot.parents[2].resolve()
        shown = self._shown(repository.resolve())
        blobs = {path.resolve() for path in _under(snapshot) if path.is_symlink() and path.exists()}
        shared = [blob for blob in blobs if blob.is_relative_to(hub) and not blob.is_relative_to(repository.resolve())]
        return {f"{HUB}/{repository.name}": shown} | {f"{HUB}/{b.relative_to(hub)}": self._shown(b) for b in shared}

    def _shown(self, path: Path) -> Path:
        """The user's files keep their modes, so those that the container could not read are copied for the run."""
        if path not in self._readable:
            modes = (each.lstat().st_mode for each in (path, *_under(path)))
            self._readable[path] = self._copied(path) if self.is_stranger and not all(map(_is_public, modes)) else path
        return self._readable[path]

    def _copied(self, path: Path) -> Path:
        self._copies = self._copies or cache.scratch_folder("projects")
        copy = self._copies / str(len(self._readable))
        if path.is_dir():
            shutil.copytree(path, copy, symlinks=True)
        else:
            shutil.copy(path, copy)
        open_to_all(copy)
        return copy


def _is_snapshot(folder: Path) -> bool:
    return (
        len(folder.parents) > 2 and folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--")
    )


def _is_public(mode: int) -> bool:
    wanted = 0o005 if mode & stat.S_IXUSR else 0o004
    return mode & wanted == wanted


def _under(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in (*folders, *files))
