"""A package as it lies in a repository: each commit's layer, and the paths that can change it."""

import csv
import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packaging.utils import canonicalize_name

from repro import __version__
from repro.axes.history.builds import Source, built
from repro.axes.history.log import Commit
from repro.axes.history.mirror import Mirror
from repro.axes.history.recipes.backends import may_compile, recipe_of
from repro.axes.history.recipes.project import PACKAGING_FILES, Project
from repro.axes.history.recipes.recipe import NeedsBuild, Recipe
from repro.axes.history.store import link_files
from repro.axes.history.tree import Tree
from repro.envs import cache
from repro.envs.lock import Pin, Target
from repro.errors import Untestable

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_FORMAT = 2
_NAME = re.compile(r"""(?<![\w.-])(?:dist-|package_)?name[ \t]{0,9}=[ \t]{0,9}["']?([\w.-]{1,200})""", re.I)
_PROSE = re.compile(
    r"(?:readme|changes|changelog|history|news|licen[cs]e|authors|contributing)\b.*|.*\.(?:md|rst)", re.I
)
_NOT_BUILT_FROM = ("doc/", "docs/", "test/", "tests/", "examples/", "benchmarks/", ".github/", ".circleci/", ".ci/")


@dataclass(frozen=True)
class Scope:
    """The paths whose change is expected to change the package. It only saves trials: layers are what is compared."""

    folders: tuple[str, ...] = ()
    files: frozenset[str] = frozenset()
    is_built: bool = False
    """A build may read anything, so all counts but what is plainly prose, tests or CI."""

    def __or__(self, other: "Scope") -> "Scope":
        folders = tuple(dict.fromkeys(self.folders + other.folders))
        return Scope(folders, self.files | other.files, self.is_built or other.is_built)

    def __call__(self, path: str) -> bool:
        if path in self.files or path.startswith(self.folders):
            return True
        return self.is_built and not path.startswith(_NOT_BUILT_FROM) and not _PROSE.fullmatch(path.rpartition("/")[2])


class Layouts:
    """Lays out one package's commits. Commits whose packages are the same get the same layer."""

    def __init__(self, mirror: Mirror, name: str, target: Target) -> None:
        self.mirror = mirror
        self.name: str = canonicalize_name(name)
        self.target = target
        self._failures: dict[str, str] = {}

    def pin(self, commit: Commit) -> Pin:
        """Raises Untestable for a commit that does not hold the package, or does not build."""
        kept = self._kept(commit, "layer")
        with cache.exclusive(kept):
            if commit.hash in self._failures:
                raise Untestable(self._failures[commit.hash])
            version, tree = cache.read_note(kept) or ("", "")
            if tree and cache.is_whole(cache.area("layers") / tree):
                return Pin(self.name, version, tree=tree)
            try:
                folder, project, recipe = self._read(commit)
                source = self._source(commit, folder, project)
                pin = self._link(project.tree, recipe) if recipe else built(source, self.target).pin
                self._check_name(pin.name)
            except Untestable as error:
                self._failures[commit.hash] = error.cause
                raise
            cache.write_note(kept, [pin.version, pin.tree])
            return pin

    def are_alike(self, one: Commit, other: Commit) -> bool:
        """Whether they hold the same package. A version that only counts the commits since a tag may differ."""

        def contents(commit: Commit) -> tuple[str, str] | None:
            try:
                pin = self.pin(commit)
            except Untestable:
                return None
            return re.sub(r"\.dev\d+\+g\w+$", "", pin.version), str(pin.tree).rpartition("-")[2]

        return contents(one) == contents(other)

    def was_laid_out(self, commit: Commit) -> bool:
        return self._kept(commit, "layer").is_file()

    def scope(self, commit: Commit) -> Scope:
        """It costs no build that may compile."""
        kept = self._kept(commit, "scope")
        if stored := cache.read_note(kept):
            folders, files, is_built = stored
            return Scope(tuple(folders), frozenset(files), is_built)
        try:
            folder, project, recipe = self._read(commit)
        except Untestable:
            return Scope()
        try:
            files = recipe.files if recipe else self._copied_files(commit, folder, project)
        except Untestable:
            return Scope(is_built=True)
        scope = _scope(folder, files, project.consulted) if files else Scope(is_built=True)
        cache.write_note(kept, [scope.folders, sorted(scope.files), scope.is_built])
        return scope

    def _kept(self, commit: Commit, what: str) -> Path:
        return cache.area("layouts") / cache.digest(commit.hash, self.name, self.target, __version__, what, _FORMAT)

    def _read(self, commit: Commit) -> tuple[str, Project, Recipe | None]:
        """The project's folder, the project, and its recipe unless it needs a build."""
        whole = Tree.at(self.mirror, commit.hash)
        folder = project_folder(whole, self.name)
        describe = ("describe", "--tags", "--long", "--abbrev=9", "--match", "*[0-9]*", commit.hash)
        project = Project(whole.within(folder), lambda: self.mirror.git.answer(*describe))
        try:
            recipe = recipe_of(project, self.target)
        except NeedsBuild:
            return folder, project, None
        self._check_name(recipe.metadata.name)
        return folder, project, recipe

    def _source(self, commit: Commit, folder: str, project: Project) -> Source:
        if may_compile(project):
            return Source(self.mirror, commit, folder)

        def needs(path: str) -> bool:
            """A theme for the docs or the tests' data may be out of reach, and is no reason to skip the commit."""
            inside = PurePosixPath(posixpath.relpath(path, folder or "."))
            is_in_package = any(f"{up}/__init__.py" in project.tree.files for up in inside.parents)
            is_named = str(inside) in (project.tree.text("pyproject.toml") or "")
            return inside.parts[:1] in ((), ("src",)) or is_in_package or is_named

        tools = tuple(project.table("build-system").get("requires", ()))
        return Source(self.mirror, commit, folder, may_compile=False, tools=tools, needs=needs)

    def _copied_files(self, commit: Commit, folder: str, project: Project) -> dict[str, str]:
        """Where each file of a pure wheel came from. Empty if its build may do more than copy."""
        source = self._source(commit, folder, project)
        if source.may_compile or not (wheel := built(source, self.target)).is_pure:
            return {}
        by_name = defaultdict(list)
        for path in sorted(project.tree.files, key=len):
            by_name[posixpath.basename(path)].append(path)
        return {
            path: found
            for path in wheel.files
            if (found := next((at for at in by_name[posixpath.basename(path)] if f"/{at}".endswith(f"/{path}")), None))
        }

    def _check_name(self, found: str) -> None:
        if canonicalize_name(found) != self.name:
            raise Untestable(f"it holds the package {found}, not {self.name}")

    def _link(self, tree: Tree, recipe: Recipe) -> Pin:
        files = {path: tree.files[source] for path, source in recipe.files.items()}
        about = {f"{recipe.metadata.folder}/{name}": text for name, text in recipe.metadata.files().items()}
        version = recipe.metadata.folder.removesuffix(".dist-info").partition("-")[2]
        contents = cache.digest(files, replace(recipe.metadata, version="0").files())
        pin = Pin(self.name, version, tree=f"{self.name}-{version}-{contents}")

        def fill(draft: Path) -> None:
            link_files(self.mirror, files, draft)
            record = io.StringIO()
            record_path = f"{recipe.metadata.folder}/RECORD"
            csv.writer(record, lineterminator="\n").writerows((path, "", "") for path in (*files, *about, record_path))
            (draft / recipe.metadata.folder).mkdir(exist_ok=True)
            for path, text in (about | {record_path: record.getvalue()}).items():
                (draft / path).unlink(missing_ok=True)
                (draft / path).write_text(text, encoding="utf-8", errors="replace")

        cache.build_once(cache.area("layers") / str(pin.tree), fill)
        return pin


def names_project(text: str, name: str) -> bool:
    """Whether a packaging file gives its project this name."""
    return any(canonicalize_name(found) == name for found in _NAME.findall(text))


def project_folder(tree: Tree, name: str) -> str:
    """The folder of the project with this name: the repository's top, or one of several below it."""

    def names_it(paths: Iterable[str]) -> list[str]:
        tree.load(paths := list(paths))
        return [path for path in paths if names_project(tree.text(path) or "", name)]

    tree.load(PACKAGING_FILES)
    if names_it(PROJECT_FILES):
        return ""
    below = [path for path in tree.files if "/" in path and path.rpartition("/")[2] in PROJECT_FILES]
    has_own = "setup.py" in tree.files or "[build-system]" in (tree.text("pyproject.toml") or "")
    # A setup.py at the top may compute its name, and a copy of the project may be among its tests' data.
    below = [path for path in below if not (has_own and path.startswith(_NOT_BUILT_FROM))]
    if named := names_it(below):
        return posixpath.dirname(min(named, key=lambda path: (path.count("/"), path)))
    if any(path in tree.files for path in PROJECT_FILES):
        return ""
    if len(folders := set(map(posixpath.dirname, below))) == 1:
        return folders.pop()
    raise Untestable(f"it has no pyproject.toml or setup.py for {name}")


def _scope(folder: str, installed: Mapping[str, str], consulted: Iterable[str]) -> Scope:
    roots = set()
    for path, source in installed.items():
        inside = path.partition("/")[2]
        roots.add(source.removesuffix(inside) if inside and source.endswith(f"/{inside}") else source)
    files = {path for path in consulted if not _PROSE.fullmatch(path)} | roots
    folders = sorted(posixpath.join(folder, root) for root in roots if root.endswith("/"))
    return Scope(tuple(folders), frozenset(posixpath.join(folder, path) for path in files))
