"""Plans the worlds of local trials: an overlay where the kernel gives one, and copies where it does not."""

import os
import re
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from repro import progress
from repro.envs import cache
from repro.errors import BadInput
from repro.runners.job import Job
from repro.runners.project import Project
from repro.runners.world.ability import Ability, overlay_ability
from repro.runners.world.copying import Part, lay_out
from repro.runners.world.plan import Plan
from repro.runners.world.sharing import hub_home, shared_paths
from repro.runners.world.variables import watched

# Libraries keep their state where these point, so they count as part of the home folder.
_STATE_VARIABLE = re.compile(r"HOME|XDG_\w+_HOME|(?:HF|TORCH|KERAS)_HOME|MPLCONFIGDIR|\w*CACHE(?:_?DIR|_HOME|_PATH)?")
_NEVER_COVERED = re.compile(r"//|/dev/(?!shm/)|/proc/|/sys/")
# Each costs a trial a millisecond or two.
_MOST_EXTRA_COVERS = 16


class Planner:
    def __init__(self) -> None:
        asking = ThreadPoolExecutor(1)  # The kernel is asked while the first lock is resolved.
        self._ability = asking.submit(overlay_ability)
        asking.shutdown(wait=False)
        self._guard = threading.Lock()
        self._copies: dict[Project, Path] = {}
        self._folders: list[Path] = []
        self._escapes: frozenset[str] = frozenset()

    @property
    def ability(self) -> Ability:
        return self._ability.result()

    def stage(self, project: Project, folder: Path) -> None:
        """Keeps the project as it is now, so that an edit during the run cannot change its trials."""
        if not self.ability.scratch_in or project.root == Path("/"):
            if project.is_personal:
                progress.note(f"{project.root} is no project, so trials see only the small files at its top.")
            project.copy_to(folder)
            self._copies[project] = folder
        elif not (_has_other_owners(project) and self.copy_instead(project)):
            lay_out([Part(name, project.root / name) for name in project.pinned], folder)

    def copy_instead(self, project: Project) -> bool:
        """For what an overlay cannot do. Says whether later trials get a copy, at the project's own path."""
        with self._guard, cache.disk_errors(), suppress(BadInput):
            if project not in self._copies and not project.is_personal:
                self._folders.append(cache.scratch_folder("projects"))
                project.copy_to(self._folders[-1])
                self._copies[project] = self._folders[-1]
        return project in self._copies

    def close(self) -> None:
        for folder in self._folders:
            shutil.rmtree(folder, ignore_errors=True)

    def cover_too(self, paths: Sequence[str], plan: Plan) -> bool:
        """For links that a trial found, and the walk of its project had not. Says whether its plan will now differ."""
        self._escapes |= set(paths)
        return bool(_outermost(map(_folder_of, paths), plan.covers))

    def covering(self, plan: Plan, paths: Iterable[str]) -> Plan:
        """With an overlay on these paths too, shared ones among them."""
        more = _outermost(map(_folder_of, _real(paths)), plan.covers) if plan.covers else ()
        return replace(plan, covers=(*plan.covers, *more))

    def plan(self, job: Job, variables: Mapping[str, str], staged: Path | None) -> Plan:
        """Without `staged` there is no project, as for a warm parent."""
        project, shared = job.inputs.project if staged else None, shared_paths(job.scenario, job.lock, variables)
        installed = _spellings([cache.area("envs"), cache.area("layers")])
        plan = Plan(
            self.ability.scratch_in, shared=_real(shared), installed=installed, watched_variables=watched(variables)
        )
        if project and project in self._copies:
            links = {} if self.ability.scratch_in else _places_in(project.root, [*shared, *map(Path, plan.shared)])
            plan = replace(plan, source=str(self._copies[project]), project_links=links)
        if not self.ability.scratch_in:
            return _with_private_home(plan, job, variables, shared)
        if project and project.root != Path("/"):
            plan = replace(plan, root=str(project.root), pinned=str(staged), hidden=tuple(project.listing.withheld))
        return replace(plan, covers=self._covers(plan, project, variables))

    def _covers(self, plan: Plan, project: Project | None, variables: Mapping[str, str]) -> tuple[str, ...]:
        homes = (os.path.expanduser("~"), variables.get("HOME"))
        always = _real(filter(None, (*homes, cache.root(), plan.root, "/tmp", "/var/tmp")))
        always = tuple(path for path in always if path != "/" and os.path.isdir(path))
        beyond = [*plan.installed, *self._escapes, *_state_folders(variables).values(), os.environ.get("TMPDIR", "/")]
        beyond += (
            [*map(str, (*project.exits.values(), *project.originals)), *_repositories(project.root)] if project else []
        )
        return (*always, *_outermost(map(_folder_of, _real(beyond)), (*always, *plan.shared)))


def _with_private_home(plan: Plan, job: Job, variables: Mapping[str, str], shared: list[Path]) -> Plan:
    home = Path(os.path.abspath(os.path.expanduser("~")))
    in_home = {"HOME": "."}
    for name, path in _state_folders(variables).items():
        if name not in job.scenario.env and Path(path).is_relative_to(home):
            in_home[name] = os.path.relpath(path, home)
    token, project = hub_home(variables) / "token", job.inputs.project
    real: list[str | Path] = [home, cache.root(), *plan.installed]
    if project and not project.is_personal:
        real += [project.root, *project.exits.values(), *project.originals]
    return replace(
        plan,
        guarded=tuple(path for path in _real(real) if path != "/"),
        in_home={} if home in shared or "HOME" in job.scenario.env else in_home,
        home_links=_places_in(home, shared),
        home_files=_places_in(home, [token]) if os.path.isfile(token) else {},
    )


def _state_folders(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if _STATE_VARIABLE.fullmatch(name) and value[:1] == "/"}


def _has_other_owners(project: Project) -> bool:
    """In a user namespace, an overlay cannot change what belongs to another user or to another group."""
    own = os.geteuid(), os.getegid()
    return own[0] != 0 and any((facts.st_uid, facts.st_gid) != own for facts in project.listing.entries.values())


def _repositories(root: Path) -> list[str]:
    """Where git writes from there: an enclosing repository, and the one behind a worktree's or a submodule's `.git`."""
    top = next((up for up in (root, *root.parents) if os.path.exists(up / ".git")), None)
    found = [str(top), str(top / ".git")] if top else []
    with suppress(OSError):
        if top and (top / ".git").is_file():
            folder = top / os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
            found.append(str(folder.parent.parent if folder.parent.name == "worktrees" else folder))
    return found


def _folder_of(path: str) -> str:
    """The path if it is a folder, or else the nearest one above it."""
    while not os.path.isdir(path) and os.path.dirname(path) != "/":
        path = os.path.dirname(path)
    return path


def _outermost(paths: Iterable[str], settled: Iterable[str]) -> list[str]:
    """As few folders as hold those of the paths that the `settled` ones do not."""
    held = tuple(f"{path}/" for path in settled)
    left = {path for path in paths if not (f"{path}/".startswith(held) or _NEVER_COVERED.match(f"{path}/"))}
    while len(left) > _MOST_EXTRA_COVERS and (depth := max(path.count("/") for path in left)) > 1:
        left = {os.path.dirname(path) if path.count("/") == depth else path for path in left}
    return sorted(path for path in left if not any(path.startswith(f"{other}/") for other in left))


def _places_in(folder: Path, paths: Iterable[Path]) -> dict[str, str]:
    return {str(path.relative_to(folder)): str(path) for path in paths if folder in path.parents}


def _real(paths: Iterable[str | Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(os.path.realpath, paths)))


def _spellings(paths: list[Path]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*map(str, paths), *_real(paths)]))
