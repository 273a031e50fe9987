"""Makes a job fit to travel: the project, local weights and layers made from source go with it, as archives."""

import functools
import os
import shutil
import tarfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

from repro import progress
from repro.envs import cache
from repro.envs.index_settings import local_path
from repro.envs.layers import layer_of
from repro.envs.lock import Lock, Pin
from repro.errors import MachineTrouble
from repro.runners import hub
from repro.runners.dask.messages import Parcel, Run
from repro.runners.job import Job
from repro.runners.listing import listing_of
from repro.runners.project import Project, project_at
from repro.runners.world.copying import Part, parts_of, too_large
from repro.scenario.model import HubFiles, Scenario


class Outbox:
    """The client's side. Each folder is packed once, so an edit during the run cannot change its trials."""

    def __init__(self) -> None:
        self._folder = cache.scratch_folder("projects")
        self._guard = threading.Lock()
        self._nonce = os.urandom(8).hex()
        self._projects: dict[Project, tuple[Parcel, Project]] = {}
        self._weights: dict[Path, Parcel] = {}
        self._sources: dict[Parcel, Path] = {}

    def question(self, job: Job) -> tuple[Run, tuple[Parcel, ...]]:
        """The question that runs the job, and the parcels that the worker needs first."""
        pins = [_as_tree(pin, job.lock) for pin in job.lock.pins]
        trees = {Parcel("layers", pin.tree): layer_of(pin, job.lock.target) for pin in pins if pin.tree}
        inputs, project, weights = job.inputs, None, None
        with self._guard:
            self._sources |= trees
            if inputs.project:
                project, as_sent = self._project(inputs.project)
                inputs = replace(inputs, project=as_sent)
            if inputs.weights and _has_local_weights(job.scenario):
                weights = self._local_weights(inputs.weights)
        lock = replace(job.lock, pins=tuple(pins))
        sent = replace(job, scenario=with_passed_variables(job.scenario), lock=lock, inputs=inputs)
        return Run(sent, project, weights), tuple(filter(None, (project, weights, *trees)))

    def archive(self, parcel: Parcel) -> Path:
        with self._guard:
            path = self._folder / parcel.name
            if not path.exists():
                source = self._sources[parcel]
                _pack(path, (Part(name, source / name) for name in _tree(source, os.listdir(source), set())))
            return path

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _project(self, project: Project) -> tuple[Parcel, Project]:
        if project not in self._projects:
            parcel = Parcel("received", f"project-{cache.digest(project.digest or (self._nonce, len(self._projects)))}")
            _pack_project(self._folder / parcel.name, project)
            originals = () if project.is_personal else (project.root, *dict.fromkeys(project.exits.values()))
            self._projects[project] = parcel, replace(project.only(()), originals=originals)
        return self._projects[project]

    def _local_weights(self, folder: Path) -> Parcel:
        if folder not in self._weights:
            found = ((name, (folder / name).stat()) for name in _tree(folder, os.listdir(folder), set()))
            states = sorted((name, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns) for name, facts in found)
            self._weights[folder] = Parcel("received", f"weights-{cache.digest(folder, states)}")
            self._sources[self._weights[folder]] = folder
        return self._weights[folder]


def with_passed_variables(scenario: Scenario) -> Scenario:
    """`pass_env` means the variables of the machine on which the command was typed."""
    passed = {name: os.environ[name] for name in scenario.pass_env if name in os.environ}
    return scenario.model_copy(update={"env": passed | scenario.env}) if passed else scenario


def keep(parcel: Parcel) -> bool:
    """Whether this machine has the parcel. If so, it is safe from eviction."""

    def lack(_: Path) -> None:
        raise LookupError

    with suppress(LookupError):
        cache.build_once(_place(parcel), lack)
        return True
    return False


def unpack(parcel: Parcel, archive: str) -> None:
    def fill(draft: Path) -> None:
        with tarfile.open(archive) as opened:
            opened.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4.
            opened.extractall(draft)

    try:
        cache.build_once(_place(parcel), fill)
    finally:
        os.unlink(archive)


def arrived(question: Run) -> Job:
    """The job with this machine's paths."""
    job = question.job
    scenario, project, weights = job.scenario, job.inputs.project, job.inputs.weights
    if project and question.project:
        project = _received(_place(question.project), project.workdir, project.script, project.originals)
        scenario = scenario.model_copy(update={"folder": project.root / project.workdir})
    if question.weights:
        weights = _place(question.weights)
    elif weights and scenario.model:
        weights = _from_hub(HubFiles(name=str(scenario.model.name), revision=weights.name), weights.name)
    snapshots = tuple(_from_hub(wanted, sent.name) for wanted, sent in zip(scenario.hub, job.inputs.hub, strict=True))
    return replace(job, scenario=scenario, inputs=replace(job.inputs, project=project, weights=weights, hub=snapshots))


@functools.cache
def _received(root: Path, workdir: PurePath, script: str | None, originals: tuple[Path, ...]) -> Project:
    return replace(project_at(root, workdir, script), originals=tuple(filter(os.path.exists, originals)))


_fetched: dict[HubFiles, Path] = {}


def _from_hub(wanted: HubFiles, revision: str) -> Path:
    if wanted not in _fetched:
        _fetched[wanted] = hub.fetch(wanted)
    if _fetched[wanted].name != revision:
        raise MachineTrouble(f"{wanted.name} changed on the hub during the run.", "Give it a `revision`.")
    return _fetched[wanted]


def _place(parcel: Parcel) -> Path:
    return cache.area(parcel.area) / parcel.name


def _as_tree(pin: Pin, lock: Lock) -> Pin:
    """A requirement on one of the client's paths is installed there, and travels as a layer."""
    if pin.url and local_path(pin.url.removeprefix("git+")):
        return replace(pin, url=None, hashes=(), tree=layer_of(pin, lock.target).name)
    return pin


def _has_local_weights(scenario: Scenario) -> bool:
    name = scenario.model and scenario.model.name
    return scenario.tiny or (bool(name) and (scenario.folder / Path(str(name)).expanduser()).is_dir())


def _tree(root: Path, names: Iterable[str], above: set[str]) -> Iterator[str]:
    """These entries and all below them, through links."""
    for name in sorted(names):
        path = root / name
        if os.path.isfile(path):
            yield name
        elif os.path.isdir(path) and path.name != "__pycache__" and (real := os.path.realpath(path)) not in above:
            yield name
            with suppress(PermissionError):
                yield from _tree(root, [f"{name}/{entry}" for entry in os.listdir(path)], above | {real})


def _pack_project(archive: Path, project: Project) -> None:
    """What a link leads to outside the project is not on the worker, so it travels in the link's place."""
    if project.is_personal:
        progress.note(f"{project.root} is no project, so only the script is sent. `project:` names a folder to send.")
        project = project.only(filter(None, [project.script]))
    elif project.listing.unvisited:
        project = replace(project, listing=listing_of(project.root, project.leave_out, most=None))
    parts = list(parts_of(project, follow=True))
    if sum(part.size for part in parts) > shutil.disk_usage(archive.parent).free:
        raise too_large(project, f"send to the workers: the disk of {cache.root()} has no room for it", parts)
    _pack(archive, parts)


def _pack(archive: Path, parts: Iterable[Part]) -> None:
    draft = archive.with_name("draft")
    with cache.disk_errors(), tarfile.open(draft, "w", dereference=True) as opened:
        for part in parts:
            if part.source:
                with suppress(FileNotFoundError, PermissionError):
                    opened.add(part.source, part.name, recursive=False)
            elif part.link != os.devnull:
                entry = tarfile.TarInfo(part.name)
                entry.type, entry.mode = tarfile.SYMTYPE if part.link else tarfile.DIRTYPE, 0o755
                entry.linkname = part.link or ""
                opened.addfile(entry)
    draft.rename(archive)
