"""All that a side's files say of each package, for any group and any target. It tells what a bump changed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from packaging.utils import canonicalize_name

from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.formats import Side, format_of
from repro.envs.lockfiles.readers import conda, pyproject, requirements

Entry = tuple[str, str]
"""A package's name, and one thing that is said of it."""

_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*((?:[<>=!~@(][^;]*)?)(?:;.*)?", re.S)
_ORIGINS = ("version", "git", "revision", "ref", "url", "vcs", "file")


def changed_packages(before: Side, after: Side) -> frozenset[str]:
    return differing(*([entry for each in side.documents for entry in _entries(each)] for side in (before, after)))


def packages_in(documents: Iterable[Document]) -> frozenset[str]:
    return frozenset(_by_name(entry for each in documents for entry in _entries(each)))


def differing(before: Iterable[Entry], after: Iterable[Entry]) -> frozenset[str]:
    old, new = _by_name(before), _by_name(after)
    return frozenset(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))


def entries_of(texts: Iterable[str]) -> Iterator[Entry]:
    """Of requirements as they are written. Hashes and markers do not count."""
    for text in texts:
        if named := _NAMED.fullmatch(text.partition(" --")[0].strip()):
            yield named[1], "".join(named[2].split())


def _by_name(entries: Iterable[Entry]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for name, said in entries:
        found[canonicalize_name(name)].add(said)
    return found


def _entries(document: Document) -> Iterable[Entry]:
    match format_of(document):
        case "requirements" | "constraints":
            return entries_of(
                text for each in requirements.with_included(document) for _, text in requirements.lines(each)
            )
        case "pyproject":
            return _declared(pyproject.parse(document))
        case "pipenv":
            categories = (table for key, table in document.json.items() if key != "_meta")
            return ((name, _origin(entry)) for table in categories for name, entry in table.items())
        case "conda":
            lines = (
                text
                for each in requirements.with_included(conda.pip_part(document))
                for _, text in requirements.lines(each)
            )
            return (*conda.entries(document), *entries_of(lines))
        case "setup":
            return ()
    locked = document.toml.get("package") or document.toml.get("packages") or ()
    return ((entry["name"], _origin(entry)) for entry in locked if not _is_own(entry))


def _is_own(entry: Mapping[str, object]) -> bool:
    source = entry.get("source")
    return isinstance(source, dict) and ("editable" in source or "virtual" in source)


def _origin(entry: Mapping[str, object]) -> str:
    source = entry.get("source")
    revision = (source.get("git") or source.get("resolved_reference")) if isinstance(source, dict) else None
    return str([revision, *map(entry.get, _ORIGINS)])


def _declared(project: pyproject.Pyproject) -> Iterator[Entry]:
    uv, poetry = project.tool.uv, project.tool.poetry
    lists = [project.project.dependencies, uv.dev_dependencies, uv.constraint_dependencies, uv.override_dependencies]
    lists += [*project.project.optional_dependencies.values(), *project.tool.pdm.dev_dependencies.values()]
    lists += [[each for each in group if isinstance(each, str)] for group in project.dependency_groups.values()]
    yield from entries_of(text for texts in lists for text in texts)
    tables = (
        poetry.dependencies,
        poetry.dev_dependencies,
        uv.sources,
        *(g.dependencies for g in poetry.group.values()),
    )
    yield from ((name, str(entries)) for table in tables for name, entries in table.items() if name != "python")
