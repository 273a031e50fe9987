"""Whether conda packages agree, and which moves between two sets of them cannot be made without which others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from repro.envs.channels.records import meets, name_in
from repro.envs.lock import CondaPackage


def unmet(package: CondaPackage, others: Mapping[str, CondaPackage]) -> set[str]:
    """The names of those that it depends on and that are missing, and of those that are there at a wrong version."""
    required = {name for name in map(name_in, package.depends) if not name.startswith("__")}
    limits = ((name_in(spec), spec) for spec in (*package.depends, *package.constrains))
    return required - others.keys() | {
        name for name, spec in limits if name in others and not meets(others[name], spec)
    }


def agree(one: CondaPackage, other: CondaPackage) -> bool:
    return other.name not in unmet(one, {other.name: other}) and one.name not in unmet(other, {one.name: one})


def by_name(packages: Iterable[CondaPackage]) -> dict[str, CondaPackage]:
    return {package.name: package for package in packages}


def disagreeing(packages: Iterable[CondaPackage]) -> set[tuple[str, str]]:
    present = by_name(packages)
    return {(name, other) for name, package in present.items() for other in unmet(package, present)}


def tied_by_conda(before: Sequence[CondaPackage], after: Sequence[CondaPackage]) -> Iterator[tuple[str, str]]:
    """Each move with one that it needs. What a set breaks of its own requirements binds nobody."""
    old, new = by_name(before), by_name(after)
    for package in after:
        yield from ((package.name, other) for other in unmet(package, old) - unmet(package, new))
    for package in before:
        yield from ((other, package.name) for other in unmet(package, new) - unmet(package, old))
