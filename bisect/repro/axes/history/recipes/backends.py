"""Decides whether a commit is laid out from its files or built, and whether its build may run a compiler."""

import configparser

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.axes.history.recipes.project import PACKAGING_FILES, Project
from repro.axes.history.recipes.recipe import NeedsBuild, Recipe, clean, known_keys
from repro.axes.history.recipes.setuptools_recipe import setuptools_recipe
from repro.axes.history.tree import LINK, SUBMODULE
from repro.envs.lock import Target

# Any other tool in [build-system] may compile or generate something.
_PLAIN_TOOLS = """setuptools wheel setuptools-scm pip packaging toml tomli flit flit-core flit-scm hatchling hatch-vcs
hatch-fancy-pypi-readme poetry poetry-core pdm-backend uv-build""".split()  # noqa: SIM905
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, SyntaxError, RecursionError, configparser.Error)


def recipe_of(project: Project, target: Target) -> Recipe:
    """Raises NeedsBuild, also for packaging files that are malformed: their backend says best what is wrong."""
    try:
        project.tree.load(PACKAGING_FILES)
        recipe = _read(project, target)
        recipe.metadata.files(), recipe.metadata.folder
        modes = {project.tree.files[source].mode for source in recipe.files.values()}
    except _MALFORMED as error:
        raise NeedsBuild(f"its packaging files are unusual ({type(error).__name__}: {error})") from None
    folders = {source.rpartition("/")[0] for source in recipe.files.values()} - {""}
    opaque = (path for path, entry in project.tree.files.items() if entry.mode in (LINK, SUBMODULE))
    if not modes or modes & {LINK, SUBMODULE} or any(path.rpartition("/")[0] in folders for path in opaque):
        raise NeedsBuild("its package is empty, or holds a submodule or a link that leads out of it")
    if any(path != clean(path) for path in recipe.files):
        raise NeedsBuild("it installs to an unusual path")
    return recipe


def may_compile(project: Project) -> bool:
    """It only decides what a build is expected to cost. The wheel shows whether it did."""
    try:
        scripts = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py")
        is_scripted = any(name in project.tree.files for name in scripts)
        return is_scripted or "ext-modules" in project.table("tool", "setuptools") or bool(_other_tools(project))
    except _MALFORMED:
        return True


def _read(project: Project, target: Target) -> Recipe:
    system = project.table("build-system")
    known_keys(system, ("requires", "build-backend"), "[build-system]")
    backend = system.get("build-backend", "setuptools").partition(".")[0]
    if others := [backend] if backend != "setuptools" else _other_tools(project):
        raise NeedsBuild(f"it is built with {others[0]}")
    return setuptools_recipe(project, target, "setuptools-scm" in _tools(project))


def _tools(project: Project) -> set[str]:
    return {canonicalize_name(Requirement(text).name) for text in project.table("build-system").get("requires", ())}


def _other_tools(project: Project) -> list[str]:
    return sorted(_tools(project).difference(_PLAIN_TOOLS))
