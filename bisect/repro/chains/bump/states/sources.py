"""Installs the folders and archives that a state requires. Each has its own, but both run the project's new source."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.chains.bump.request import BumpRequest
from repro.envs import cache, local_packages
from repro.envs.local_files import Sources
from repro.envs.lock import Pin, Target
from repro.envs.lockfiles.base import Commit
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.formats import Side, usual_name
from repro.envs.lockfiles.selection import FOR_DEVELOPMENT, FOR_TESTS, Selection, normalised
from repro.envs.lockfiles.sides import is_dependency_file
from repro.envs.lockfiles.state import Local
from repro.envs.metadata import Distribution
from repro.errors import Untestable


@dataclass(frozen=True)
class Installed:
    local: Local
    pin: Pin
    metadata: Distribution | None
    """What its build requires in this state, where the dependency files do not say."""
    importable: Path | None
    """The folder of the source that holds every module of the package, if building it only copied files."""

    @property
    def extras(self) -> frozenset[str]:
        """Those that a selection may choose from."""
        return normalised(self.metadata.field("Provides-Extra") if self.metadata and self.local.extras is None else ())

    def requirements(self, target: Target, selection: Selection) -> list[Requirement]:
        extras = normalised(self.local.extras) if self.local.extras is not None else self._chosen(selection)
        try:
            while True:
                found = self.metadata.requirements(target, extras) if self.metadata else []
                own = [each for each in found if canonicalize_name(each.name) == self.pin.name]
                if (more := normalised(extra for each in own for extra in each.extras)) <= extras:
                    return [each for each in found if each not in own]
                extras |= more
        except InvalidRequirement as error:
            raise Untestable(f"the requirements of {self.pin.name} cannot be read: {error}") from None

    def _chosen(self, selection: Selection) -> frozenset[str]:
        """An extra for development holds linters, which may not resolve. It is left for tests that prove to need it."""
        can_do_without = self.local.optional or any(name.startswith("test") for name in self.extras)
        named = selection.extras or (FOR_TESTS - FOR_DEVELOPMENT if can_do_without else FOR_TESTS)
        return replace(selection, extras=tuple(named)).of_extras(self.extras)


@dataclass
class Builds:
    request: BumpRequest
    target: Target
    copies: ExitStack = field(default_factory=ExitStack)
    """Removes the copies of other states' folders."""

    def install(self, local: Local, side: Side) -> Installed:
        """Raises Untestable."""
        new, own = self._located(local, self.request.sides.after), self._located(local, side)
        base = self.request.sides.base if side is self.request.sides.before else None
        changed = [path for path in self.request.sides.changed if path.is_relative_to(own)] if base else []
        is_shared = new.exists() and (
            local.is_source or (base and new.is_dir() and all(map(is_dependency_file, changed)))
        )
        if base and changed and not (is_shared and local.declared):
            own = self._at(base, own)
        elif local.path == "." and not local.declared:
            own = self._with_files_of(side, own)
        source = new if is_shared else own
        pin = local_packages.built(source, self.target)
        metadata = None if local.declared else local_packages.distribution_of(local_packages.built(own, self.target))
        return Installed(local, pin, metadata, _source_of(local_packages.distribution_of(pin).folder.parent, source))

    def _located(self, local: Local, side: Side) -> Path:
        """A path starts beside the files that name it, unless those are saved copies, far from the project."""
        beside, here = side.directory / local.path, self.request.directory / local.path
        modules = (path for path in side.directory.rglob("*.py") if path.name != "setup.py")
        is_beside = self.request.sides.base or beside.is_file() or (beside.exists() and any(modules))
        return (beside if is_beside or not here.exists() else here).resolve()

    def _at(self, base: Commit, path: Path) -> Path:
        inside = path.relative_to(base.checkout.root)
        copy = self.copies.enter_context(cache.temporary_folder("builds"))
        base.copy_to(copy, only=None if base.files_in(path) else inside)
        return copy / inside

    def _is_of_a_ref(self, document: Document) -> bool:
        """The base of a bump is copied whole instead."""
        return isinstance(document.tree, Commit) and not self.request.sides.base

    def _with_files_of(self, side: Side, folder: Path) -> Path:
        """The folder, or a copy in which a saved setup.py or pyproject.toml stands in place of its own."""
        saved = {
            name: each.text
            for each in side.documents
            if (name := usual_name(each)) and (each.path != folder / name or self._is_of_a_ref(each))
        }
        if not saved:
            return folder
        copy = copied(folder, self.copies.enter_context(cache.temporary_folder("builds")))
        for name, text in saved.items():
            (copy / name).unlink(missing_ok=True)
            (copy / name).write_text(text, encoding="utf-8")
        return copy


def copied(folder: Path, into: Path) -> Path:
    """The folder's place in a copy of its repository."""
    sources = Sources.at(folder.resolve())
    sources.copy_to(into)
    return into.resolve() / folder.resolve().relative_to(sources.root)


def _source_of(layer: Path, path: Path) -> Path | None:
    modules = [file.relative_to(layer) for file in layer.rglob("*") if file.suffix in (".py", ".so")]
    modules = [module for module in modules if module.parts[0] != "bin"]
    folders = (path / "src", path) if modules else ()
    return next((folder for folder in folders if all((folder / module).is_file() for module in modules)), None)
