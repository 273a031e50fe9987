"""Reads setuptools' options from setup.cfg and pyproject.toml, in the form of setup()'s arguments."""

import configparser
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from repro.axes.history.recipes.project import Project, Table, lines_of
from repro.axes.history.recipes.recipe import NeedsBuild, clean, known_keys
from repro.axes.history.recipes.setup_script import packages_in

_LISTS = ("packages", "py_modules", "scripts")
_SECTIONS_OF_LISTS = ("package_data", "exclude_package_data")
_LONGEST_FILE = 50_000
_COMMANDS = ("build", "build_py", "build_ext", "install", "install_lib")


class _SetupCfg:
    def __init__(self, project: Project) -> None:
        self.parser = configparser.ConfigParser()
        self.parser.optionxform = str  # type: ignore[assignment, method-assign]
        text = project.text("setup.cfg") or ""
        if len(text) > _LONGEST_FILE:
            raise NeedsBuild("setup.cfg is too long to read here")
        self.parser.read_string(text)

    def section(self, name: str) -> dict[str, str]:
        return dict(self.parser.items(name)) if self.parser.has_section(name) else {}

    def spelled(self, name: str) -> dict[str, str]:
        """With its keys as setup() spells them."""
        return {key.lower().replace("-", "_"): value.strip() for key, value in self.section(name).items()}


def from_setup_cfg(project: Project) -> dict[str, Any]:
    file = _SetupCfg(project)
    section, spelled = file.section, file.spelled
    if any(map(section, _COMMANDS)) or any(value not in ("", "0") for value in spelled("egg_info").values()):
        raise NeedsBuild("setup.cfg changes the build's commands")
    about = spelled("metadata")
    options: dict[str, Any] = spelled("options")
    options |= {key: about[key] for key in ("name", "version", "description", "url") if key in about}
    options["project_urls"] = _pairs(about.get("project_urls", ""))
    options["package_dir"] = _pairs(options.get("package_dir", ""))
    if "include_package_data" in options:
        options["include_package_data"] = options["include_package_data"].lower() in ("1", "true", "yes")
    if "install_requires" in options:
        options["install_requires"] = _requirements(project, options["install_requires"])
    options |= {key: _listed(options[key]) for key in _LISTS if key in options}
    if options.get("packages") in (["find:"], ["find_namespace:"]):
        find = {key: _listed(value) for key, value in spelled("options.packages.find").items()}
        if len(find.get("where", ())) > 1:
            raise NeedsBuild("setup.cfg looks for packages in several folders")
        options |= _found(project, {**find, "namespaces": options["packages"] != ["find:"]}, options["package_dir"])
    return {key: value for key, value in (options | _subsections(project, file)).items() if value != {}}


def _subsections(project: Project, file: _SetupCfg) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name in file.parser.sections():
        kind = name.removeprefix("options.")
        if kind in _SECTIONS_OF_LISTS:
            options[kind] = {package: _listed(value) for package, value in file.section(name).items()}
        elif kind == "extras_require":
            options[kind] = {extra: _requirements(project, value) for extra, value in file.section(name).items()}
        elif name.startswith("options.") and kind != "packages.find":
            options[kind] = file.section(name)
    return options


def from_pyproject(project: Project) -> dict[str, Any]:
    options = {key.replace("-", "_"): value for key, value in project.table("tool", "setuptools").items()}
    options.pop("dynamic", None)
    if isinstance(options.get("packages"), dict):
        options |= _found(project, options["packages"]["find"], options.get("package_dir", {}))
    return options


def dynamic_fields(project: Project, package_dir: Table) -> dict[str, Any]:
    """The [project] fields that [tool.setuptools.dynamic] supplies."""
    fields: dict[str, Any] = {}
    for key, source in project.table("tool", "setuptools", "dynamic").items():
        if key == "version":
            attribute = source.get("attr")
            fields[key] = (
                attribute_of(project, attribute, package_dir) if attribute else _files(project, source).strip()
            )
        elif key == "dependencies":
            fields[key] = _files(project, source)
        elif key == "optional-dependencies":
            fields[key] = {extra: _files(project, each) for extra, each in source.items()}
    return fields


def attribute_of(project: Project, dotted: str, package_dir: Table) -> str:
    module, _, name = dotted.strip().rpartition(".")
    stem = folder_of(module, package_dir)
    return project.assigned(f"{stem}.py" if f"{stem}.py" in project.tree.files else f"{stem}/__init__.py", name)


def folder_of(package: str, package_dir: Table) -> str:
    steps = package.split(".") if package else []
    for length in range(len(steps), -1, -1):
        if (mapped := package_dir.get(".".join(steps[:length]))) is not None:
            return clean("/".join([mapped or ".", *steps[length:]]))
    return "/".join(steps)


def _found(project: Project, find: Table, package_dir: Table) -> dict[str, Any]:
    known_keys(find, ("where", "include", "exclude", "namespaces"), "packages.find")
    packages, folders = [], dict(package_dir)
    for where in map(clean, find.get("where") or ["."]):
        for name in packages_in(project.tree, where, find.get("namespaces", True)):
            if among(name, find.get("include") or ["*"]) and not among(name, find.get("exclude", ())):
                packages.append(name)
                if where and folder_of(name, folders) != (folder := f"{where}/{name.replace('.', '/')}"):
                    folders[name] = folder
    return {"packages": packages, "package_dir": folders}


def among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _files(project: Project, source: Table) -> str:
    return "\n".join(map(project.required_text, lines_of(source["file"])))


def _requirements(project: Project, value: str) -> tuple[str, ...]:
    if value.strip().startswith("file:"):
        return lines_of(_files(project, {"file": _listed(value.strip().removeprefix("file:"))}))
    return lines_of(value if "\n" in value else value.split(";"))


def _listed(value: str) -> list[str]:
    return list(lines_of(value if "\n" in value else value.split(",")))


def _pairs(value: str) -> dict[str, str]:
    return {key.strip(): rest.strip() for key, _, rest in (line.partition("=") for line in _listed(value))}
