"""Decides which repository a request means."""

from pathlib import Path

from repro.axes.history import refs
from repro.axes.history.addresses import repository_in
from repro.axes.history.layout import PROJECT_FILES, names_project
from repro.axes.history.mirror import Mirror
from repro.axes.points import release_at
from repro.chains.anchoring import target_for
from repro.engine.request import Request
from repro.engine.trials import Trials
from repro.envs.anchor import Candidate
from repro.envs.layers import layer_of
from repro.envs.lock import Pin, Target
from repro.envs.metadata import Distribution
from repro.errors import BadInput, Untestable
from repro.git.clones import Clone, clone_around


def mirror_for(request: Request, trials: Trials) -> Mirror:
    """--repo; else that of a working folder or a PR's page; else the clone that we are in; else the metadata's."""
    assert request.package is not None
    if request.repo:
        return Mirror.open(request.repo)
    ends = [end for end in (request.bad, request.good) if end]
    if folder := next(filter(None, map(refs.working_folder, ends)), None):
        return refs.mirror_around(folder)
    if url := next(filter(None, map(refs.repository_of_page, ends)), None):
        return Mirror.open(url)
    if clone := clone_here(request.package):
        return Mirror.of_clone(clone)
    newest = Candidate.of(release_at(request.package, "latest", request.where("package")))
    assert newest.release is not None
    scenario = request.scenario
    target = target_for(scenario.model_copy(update={"python": None, "packages": ()}), trials, [newest.release])
    return mirror_named_by(Pin(request.package, newest.version), target)


def mirror_named_by(pin: Pin, target: Target) -> Mirror:
    if url := repository_of(pin, target):
        return Mirror.open(url)
    raise BadInput(f"The metadata of {pin.name} names no repository.", "Give its URL or a local clone with --repo.")


def repository_of(pin: Pin, target: Target) -> str | None:
    try:
        found = Distribution.find(layer_of(pin, target), pin.name)
    except Untestable:
        return None
    return repository_in((found.folder / "METADATA").read_text(encoding="utf-8", errors="replace")) if found else None


def commit_named(mirror: Mirror, typed: str) -> str:
    """The commit of a ref, a pull request or a working folder."""
    folder = refs.working_folder(typed)
    # A bare name that is both a branch and a folder means the branch, as it does to git.
    if folder is None or (not typed.startswith((".", "/", "~")) and refs.find(mirror, typed)):
        return refs.resolve(mirror, typed)
    return refs.snapshot(mirror, folder)


def clone_here(package: str) -> Clone | None:
    clone = clone_around(Path.cwd())
    files = [clone.working_folder / name for name in PROJECT_FILES] if clone and clone.working_folder else []
    texts = (file.read_text(encoding="utf-8", errors="replace") for file in files if file.is_file())
    return clone if any(names_project(text, package) for text in texts) else None
