"""The recipe of a project that setuptools builds."""

import posixpath
from collections.abc import Sequence
from typing import Any

from repro.axes.history.recipes import setuptools_options as read
from repro.axes.history.recipes.project import Project, Table, lines_of
from repro.axes.history.recipes.recipe import Metadata, NeedsBuild, Recipe, clean, known_keys, matches
from repro.axes.history.recipes.setup_script import packages_in, setup_arguments
from repro.envs.lock import Target

_UNDERSTOOD = """name version description url project_urls python_requires install_requires extras_require entry_points
packages package_dir py_modules package_data exclude_package_data include_package_data scripts script_files cmdclass
use_scm_version setup_requires author author_email maintainer maintainer_email long_description license license_file
long_description_content_type license_files keywords classifiers platforms download_url zip_safe tests_require
test_suite provides obsoletes requires dependency_links""".split()  # noqa: SIM905
_NOT_PACKAGES = """ci bin debian doc docs documentation manpages news newsfragments changelog test tests unit_test
unit_tests example examples scripts tools util utils python build dist venv env requirements tasks fabfile site_scons
benchmark benchmarks exercise exercises htmlcov""".split()  # noqa: SIM905
_BUILD_STEPS = ("build", "install", "bdist_wheel", "egg_info", "dist_info")
_IN_PYPROJECT = {
    "version": "version",
    "python_requires": "requires-python",
    "install_requires": "dependencies",
    "extras_require": "optional-dependencies",
}


def setuptools_recipe(project: Project, target: Target, uses_scm: bool) -> Recipe:
    given = setup_arguments(project, target) if "setup.py" in project.tree.files else {}
    given = {key: value for key, value in given.items() if value is not None and (value or key in _UNDERSTOOD)}
    options = read.from_setup_cfg(project) | given | read.from_pyproject(project)
    known_keys(options, _UNDERSTOOD, "setup()")
    for command in options.get("cmdclass", ()):
        if command.startswith(_BUILD_STEPS) and "doc" not in command and "sphinx" not in command:
            raise NeedsBuild(f"it replaces the command {command}")
    for tool in lines_of(options.get("setup_requires")):
        if not tool.lower().startswith(("setuptools", "wheel", "pytest-runner")):
            raise NeedsBuild(f"it is built with {tool}")
        uses_scm = uses_scm or "scm" in tool.lower()
    if "setuptools_scm" in project.table("tool") or options.get("use_scm_version"):
        scm = options.get("use_scm_version")
        settings = {**project.table("tool", "setuptools_scm"), **(scm if isinstance(scm, dict) else {})}
        options["version"] = project.version_from_tags(settings)
    if "packages" not in options and "py_modules" not in options:
        options |= _discovered(project, options)
    options.setdefault("include_package_data", "project" in project.pyproject)
    return Recipe(_metadata(project, options), _files(project, options, uses_scm))


def _metadata(project: Project, options: Table) -> Metadata:
    package_dir = options.get("package_dir", {})
    if "project" in project.pyproject:
        if options.get("entry_points"):
            raise NeedsBuild("its entry points are in two places")
        fields = {key: options[name] for name, key in _IN_PYPROJECT.items() if name in options}
        fields = {key: value for key, value in fields.items() if project.is_dynamic(key)}
        return project.standard_metadata(fields | read.dynamic_fields(project, package_dir))
    kind, _, source = str(options["version"]).partition(":")
    if kind == "attr":
        version = read.attribute_of(project, source, package_dir)
    else:
        version = project.required_text(source.strip()).strip() if kind == "file" else kind
    return Metadata(
        options["name"],
        version,
        options.get("description", ""),
        options.get("python_requires", ""),
        lines_of(options.get("install_requires")),
        {extra: lines_of(listed) for extra, listed in options.get("extras_require", {}).items()},
        {**({"Homepage": options["url"]} if options.get("url") else {}), **options.get("project_urls", {})},
        _entry_points(options.get("entry_points", {})),
    )


def _entry_points(given: str | Table) -> dict[str, tuple[str, ...]]:
    if not isinstance(given, str):
        return {group: lines_of(lines) for group, lines in given.items()}
    groups: dict[str, tuple[str, ...]] = {}
    group = ""
    for line in lines_of(given):
        if line.startswith("["):
            group = line.strip("[] ")
            groups[group] = ()
        else:
            groups[group] += (line,)
    return groups


def _discovered(project: Project, options: Table) -> dict[str, Any]:
    """setuptools' automatic discovery, for a src/ folder or a single top-level package."""
    tree, package_dir = project.tree, options.get("package_dir", {})
    if package_dir.keys() - {""}:
        raise NeedsBuild("its packages follow from package_dir")
    base = clean(package_dir.get("", "src"))
    if base and tree.under(base):
        modules = [name[:-3] for name in tree.children(base) if name.endswith(".py") and name[:-3].isidentifier()]
        return {"packages": packages_in(tree, base, True), "py_modules": modules, "package_dir": {"": base}}
    folders = (name[:-1] for name in tree.children("") if name.endswith("/"))
    tops = [name for name in folders if name.isidentifier() and name[0] != "_" and name not in _NOT_PACKAGES]
    if len(tops) != 1:
        raise NeedsBuild("it leaves its packages to be discovered")
    return {"packages": [tops[0], *(f"{tops[0]}.{name}" for name in packages_in(tree, tops[0], True))]}


def _files(project: Project, options: Table, uses_scm: bool) -> dict[str, str]:
    tree, package_dir = project.tree, options.get("package_dir", {})
    folders = {read.folder_of(name.replace("/", "."), package_dir): name for name in options.get("packages", ())}
    if any(not folder or not tree.under(folder) for folder in folders):
        raise NeedsBuild("a package's folder is missing, or is the project's own")
    files, others = {}, []
    outermost = [folder for folder in folders if folder.rpartition("/")[0] not in folders]
    for path in dict.fromkeys(path for folder in outermost for path in tree.under(folder)):
        folder, _, name = path.rpartition("/")
        if folder in folders and name.endswith(".py") and name[0] != ".":
            files[f"{folders[folder].replace('.', '/')}/{name}"] = path
        else:
            others.append(path)
    listed = _in_manifest(project, others, uses_scm) if options["include_package_data"] else set()
    for path in others:
        steps = path.split("/")
        owners = [(folder, path[len(folder) + 1 :]) for n in range(len(steps)) if (folder := "/".join(steps[:n]))]
        owners = [(folders[folder], rest) for folder, rest in reversed(owners) if folder in folders]
        for depth, (package, rest) in enumerate(owners):
            wanted = ("*.pyi", "py.typed", *_patterns(options, "package_data", package))
            is_data = (depth == 0 and path in listed) or any(matches(rest, each, hidden=False) for each in wanted)
            # setuptools excludes with fnmatch, whose `*` also spans folders.
            if is_data and not read.among(rest, _patterns(options, "exclude_package_data", package)):
                files[f"{package.replace('.', '/')}/{rest}"] = path
    for module in options.get("py_modules", ()):
        package, _, name = module.rpartition(".")
        if (path := posixpath.join(read.folder_of(package, package_dir), f"{name}.py")) in tree.files:
            files[f"{module.replace('.', '/')}.py"] = path
    scripts = map(clean, options.get("scripts", options.get("script_files", ())))
    return files | {f"bin/{posixpath.basename(path)}": path for path in scripts}


def _patterns(options: Table, key: str, package: str) -> list[str]:
    patterns = [pattern for name in ("", "*", package) for pattern in lines_of(options.get(key, {}).get(name))]
    if any(".." in pattern for pattern in patterns):
        raise NeedsBuild(f"{key} reaches out of its package")
    return patterns


def _in_manifest(project: Project, paths: Sequence[str], uses_scm: bool) -> set[str]:
    """Those of these files that a source archive would hold."""
    chosen = set(paths) if uses_scm else set()
    for line in (project.text("MANIFEST.in") or "").replace("\\\n", " ").splitlines():
        command, *words = line.partition("#")[0].split() or [""]
        if command in ("include", "exclude"):
            patterns = words
        elif command in ("global-include", "global-exclude"):
            patterns = [f"**/{word}" for word in words]
        elif command in ("recursive-include", "recursive-exclude"):
            patterns = [f"{words[0]}/**/{word}" for word in words[1:]]
        else:
            patterns = [f"{word}/**" for word in words if command in ("graft", "prune")]
        named = {path for path in paths if any(matches(path, pattern) for pattern in patterns)}
        chosen = chosen | named if command.endswith(("include", "graft")) else chosen - named
    return chosen
