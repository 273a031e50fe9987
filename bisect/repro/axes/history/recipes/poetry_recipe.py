"""The recipe of a project that Poetry builds."""

import re
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from repro.axes.history.recipes.project import Project, Table, entry_lines
from repro.axes.history.recipes.recipe import Metadata, NeedsBuild, Recipe, known_keys

_UNDERSTOOD = """name version description authors maintainers license readme homepage repository documentation keywords
classifiers packages dependencies dev-dependencies group extras scripts plugins urls source requires-poetry
""".split()  # noqa: SIM905
_BOUND = re.compile(r"(\^|~=?|[<>!=]=|[<>=])? ?(\d[\w.*+!]*)")


def poetry_recipe(project: Project) -> Recipe:
    table = project.table("tool", "poetry")
    known_keys(table, _UNDERSTOOD, "[tool.poetry]")
    if "project" in project.pyproject:
        if table.keys() & {"dependencies", "scripts", "plugins", "extras"}:
            raise NeedsBuild("its metadata is in two tables")
        metadata = project.standard_metadata({key: table[key] for key in ("version",) if key in table})
    else:
        metadata = _metadata(table)
    files: dict[str, str] = {}
    for package in table.get("packages", ()):
        known_keys(package, ("include", "from"), "a package of [tool.poetry]")
        base = package.get("from", ".")
        if not (found := project.placed(f"{base}/{package['include']}", base)):
            raise NeedsBuild(f"it includes {package['include']}")
        files |= found
    return Recipe(metadata, files or project.module_files(canonicalize_name(metadata.name).replace("-", "_")))


def _metadata(table: Table) -> Metadata:
    listed = {
        name: {"version": it} if isinstance(it, str) else it for name, it in table.get("dependencies", {}).items()
    }
    python = listed.pop("python", {"version": "*"})
    requirements = {canonicalize_name(name): _requirement(name, details) for name, details in listed.items()}
    plain = Metadata(
        table["name"], table["version"], table.get("description", ""), ",".join(_bounds(python["version"]))
    )
    extras = table.get("extras", {})
    return replace(
        plain,
        requires=tuple(requirements[canonicalize_name(name)] for name in listed if not listed[name].get("optional")),
        extras={extra: tuple(requirements[canonicalize_name(name)] for name in extras[extra]) for extra in extras},
        urls={key.title(): table[key] for key in ("homepage", "repository") if key in table} | table.get("urls", {}),
        entry_points=entry_lines({"console_scripts": table.get("scripts", {}), **table.get("plugins", {})}),
    )


def _requirement(name: str, details: Table) -> str:
    known_keys(details, ("version", "extras", "optional", "python", "markers", "allow-prereleases"), name)
    extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
    conditions = [f"({details['markers']})"] if "markers" in details else []
    for bound in _bounds(details.get("python", "*")):
        number = bound.lstrip("<>=!~")
        variable = "python_full_version" if number.count(".") > 1 else "python_version"
        conditions.append(f'{variable} {bound.removesuffix(number)} "{number}"')
    marker = f"; {' and '.join(conditions)}" if conditions else ""
    return f"{name}{extras}{','.join(_bounds(details['version']))}{marker}"


def _bounds(constraint: str) -> list[str]:
    """Poetry's `^1.2`, `~1.2` and `1.2` in the standard spelling."""
    if _BOUND.sub("", constraint).strip(", *"):
        raise NeedsBuild(f"it has the constraint {constraint}")
    bounds = []
    for operator, number in _BOUND.findall(constraint):
        if operator in ("^", "~"):
            parts = Version(number).release
            nonzero = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
            at = nonzero if operator == "^" else min(1, len(parts) - 1)
            limit = (*parts[:at], parts[at] + 1, *[0] * (len(parts) - at - 1))
            bounds += [f">={number}", "<" + ".".join(map(str, limit))]
        else:
            bounds.append(("==" if operator in ("", "=") else operator) + number)
    return bounds
