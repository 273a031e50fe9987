"""Chooses the reader for a project's backend, and reads those whose rules are short: flit, hatch, PDM and uv."""

import configparser
import posixpath
import re

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from repro.axes.history.recipes.poetry_recipe import poetry_recipe
from repro.axes.history.recipes.project import PACKAGING_FILES, Project, entry_lines, lines_of
from repro.axes.history.recipes.recipe import Metadata, NeedsBuild, Recipe, clean, known_keys
from repro.axes.history.recipes.setuptools_recipe import setuptools_recipe
from repro.axes.history.tree import LINK, SUBMODULE
from repro.envs.interpreters import Interpreter

# Any other tool in [build-system] may compile or generate something.
_PLAIN_TOOLS = """setuptools wheel setuptools-scm pip packaging toml tomli flit flit-core hatchling hatch-vcs
hatch-fancy-pypi-readme poetry poetry-core pdm-backend uv-build""".split()  # noqa: SIM905
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, SyntaxError, RecursionError, configparser.Error)


def recipe_of(project: Project, python: Interpreter) -> Recipe:
    """Raises NeedsBuild, also for packaging files that are malformed: their backend says best what is wrong."""
    try:
        project.tree.load(PACKAGING_FILES)
        recipe = _read(project, python)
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


def _read(project: Project, python: Interpreter) -> Recipe:
    system = project.table("build-system")
    known_keys(system, ("requires", "build-backend"), "[build-system]")
    tools = {canonicalize_name(Requirement(text).name) for text in system.get("requires", ())}
    if others := sorted(tools.difference(_PLAIN_TOOLS)):
        raise NeedsBuild(f"it is built with {others[0]}")
    backend = system.get("build-backend", "setuptools").partition(".")[0]
    if backend == "setuptools":
        return setuptools_recipe(project, python, "setuptools-scm" in tools)
    readers = {"flit_core": _flit, "flit": _flit, "hatchling": _hatch, "poetry": poetry_recipe}
    readers |= {"pdm": _pdm, "uv_build": _uv}
    if backend not in readers:
        raise NeedsBuild(f"it is built with {backend}")
    return readers[backend](project)


def _module_name(project: Project) -> str:
    return re.sub(r"[-.]", "_", project.table("project")["name"])


def _flit(project: Project) -> Recipe:
    table = project.table("tool", "flit")
    known_keys(table, ("module", "sdist", "metadata", "scripts", "entrypoints"), "[tool.flit]")
    old = table.get("metadata", {})
    module = old.get("module") or table.get("module", {}).get("name") or _module_name(project)
    files = project.module_files(module)
    stem = module.replace(".", "/")
    if not old and not project.is_dynamic("version"):
        return Recipe(project.standard_metadata({}), files)
    version = project.assigned(files.get(f"{stem}.py") or files[f"{stem}/__init__.py"])
    if not old:
        return Recipe(project.standard_metadata({"version": version}), files)
    metadata = Metadata(
        old.get("dist-name", module),
        version,
        python=old.get("requires-python", ""),
        requires=lines_of(old.get("requires")),
        extras={extra: lines_of(listed) for extra, listed in old.get("requires-extra", {}).items()},
        urls={"Homepage": old["home-page"]} if "home-page" in old else {},
        entry_points=entry_lines({"console_scripts": table.get("scripts", {}), **table.get("entrypoints", {})}),
    )
    return Recipe(metadata, files)


def _hatch(project: Project) -> Recipe:
    table = project.table("tool", "hatch")
    build = {**table.get("build", {}), **project.table("tool", "hatch", "build", "targets", "wheel")}
    known_keys(build, ("targets", "packages", "directory", "reproducible"), "[tool.hatch.build]")
    known_keys(project.table("tool", "hatch", "metadata", "hooks"), ("fancy-pypi-readme",), "[tool.hatch.metadata]")
    if "build" in (project.text("hatch.toml") or ""):
        raise NeedsBuild("hatch.toml configures its build")
    dynamic = {}
    if project.is_dynamic("version") and table["version"].get("source") == "vcs":
        dynamic["version"] = project.version_from_tags(table["version"])
    elif project.is_dynamic("version"):
        known_keys(table["version"], ("path",), "[tool.hatch.version]")
        path = table["version"]["path"]
        found = re.search(r"^(__version__|VERSION)\b", project.required_text(path), re.M | re.I)
        dynamic["version"] = project.assigned(path, found[1] if found else "__version__")
    files: dict[str, str] = {}
    for package in map(clean, build.get("packages", ())):
        files |= project.placed(package, posixpath.dirname(package))
    if "packages" not in build:
        name = _module_name(project)
        files = project.module_files(
            name if project.tree.under(name) or project.tree.under(f"src/{name}") else name.lower()
        )
    return Recipe(project.standard_metadata(dynamic), files)


def _pdm(project: Project) -> Recipe:
    known_keys(project.table("tool", "pdm", "build"), ("source-includes",), "[tool.pdm.build]")
    if project.text("pdm_build.py") is not None:
        raise NeedsBuild("it has a build hook")
    dynamic = {}
    if project.is_dynamic("version"):
        source = project.table("tool", "pdm", "version")
        known_keys(source, ("source", "path"), "[tool.pdm.version]")
        dynamic["version"] = project.assigned(source["path"])
    base = "src" if project.tree.under("src") else ""
    tops = (posixpath.join(base, name[:-1]) for name in project.tree.children(base) if name.endswith("/"))
    packages = [top for top in tops if f"{top}/__init__.py" in project.tree.files and top != "tests"]
    files = {
        path: source for top in ([base] if base else packages) for path, source in project.placed(top, base).items()
    }
    return Recipe(project.standard_metadata(dynamic), files)


def _uv(project: Project) -> Recipe:
    table = project.table("tool", "uv", "build-backend")
    known_keys(table, ("module-name", "module-root", "source-include"), "[tool.uv.build-backend]")
    module = table.get("module-name", _module_name(project).lower())
    return Recipe(project.standard_metadata({}), project.module_files(module, [table.get("module-root", "src")]))
