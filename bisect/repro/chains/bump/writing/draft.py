"""A copy of the project in which its dependency files are edited. The user's own files are not touched here."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from repro.chains.bump.states.sources import copied
from repro.chains.bump.writing import restoring, tools
from repro.envs import cache
from repro.envs.lock import Move, Pin, Target
from repro.envs.lockfiles.document import Disk, Document
from repro.envs.lockfiles.formats import LOCKS, Side, format_of, usual_name
from repro.envs.lockfiles.readers import uv
from repro.envs.lockfiles.readers.requirements import with_included
from repro.envs.lockfiles.sides import Sides
from repro.errors import BadInput, Untestable

OWN_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "Pipfile")
_LISTS = ("requirements", "constraints")


@dataclass
class Draft:
    sides: Sides
    root: Path
    """Nothing is written outside it."""
    folder: Path
    """The copy of the new side's directory."""
    originals: dict[Path, Document] = field(default_factory=dict)
    """The files that may have been edited, by their paths in the copy."""

    @property
    def side(self) -> Side:
        """The new side as it now stands in the copy."""
        documents = tuple(self.current(document) for document in self.sides.after.documents)
        return replace(self.sides.after, documents=documents, directory=self.folder)

    @property
    def edited(self) -> list[tuple[Document, str]]:
        """Each of the user's files that differs in the copy, and its text there."""
        texts = ((document, self.current(document).text) for document in self.originals.values())
        return [(document, text) for document, text in texts if text != document.text]

    def hold_back(self, held: Sequence[Move], target: Target, may_build: bool) -> None:
        """`may_build` is whether a tool may run packages' build code on this machine. Raises Untestable."""
        names = {move.name for move in held}
        edits = [
            (new, restoring.in_project(new.text, old.text, names))
            for new in self.own_files()
            if (old := self._old(new))
        ]
        olds, pins = lists_of(self.sides.before), {move.name: _requirement(move.before) for move in held}
        edits += [(new, restoring.in_list(new, self._old(new), olds, pins)) for new in lists_of(self.sides.after)]
        edits += [(new, restoring.in_list(new, old, (), pins)) for new in self.sources() if (old := self._old(new))]
        for document, text in edits:
            if text != document.text:
                self.put(document, text)
        if format_of(lock := self.sides.after.documents[0]) in LOCKS:
            self._relock(lock, held, target, may_build)

    def limit(self, pin: Pin) -> None:
        """Adds a line for a package that the files leave to the resolver."""
        lists = sorted(lists_of(self.sides.after), key=lambda document: format_of(document) != "constraints")
        for document in (*lists[:1], *self.own_files()):
            text = self.current(document).text
            whole = text if text.endswith("\n") or not text else f"{text}\n"
            added = f"{whole}{_requirement(pin)}\n" if lists else restoring.limited(text, pin.name, pin.release)
            if added:
                self.put(document, added)
                return

    def _relock(self, lock: Document, held: Sequence[Move], target: Target, may_build: bool) -> None:
        kind, old, names = format_of(lock), self.sides.before.documents[0], {move.name for move in held}
        is_stale = bool(self.edited)
        if kind == "uv":
            self.put(lock, lock.text)
            tools.with_uv(self.folder, held, target, may_build)
        elif format_of(old) != kind:
            raise Untestable(f"{lock.name} is of another kind than {old.name}")
        elif kind == "pipenv":
            self.put(lock, restoring.in_pipfile_lock(lock, old, names, is_stale and self._is_pipfile_as_before()))
        else:
            self.put(lock, restoring.in_lock(lock.text, old.text, names))
            if kind != "pylock" and may_build and (self.folder / "pyproject.toml").exists():
                (tools.with_poetry if kind == "poetry" else tools.with_pdm)(self.folder, target)
            elif kind != "pylock" and is_stale:
                raise Untestable(f"`{kind} lock` would have to run outside the container")

    def _is_pipfile_as_before(self) -> bool:
        """Pipenv cannot renew the lock's hash of its Pipfile without upgrading everything."""
        for new, text in self.edited:
            if new.path.name == "Pipfile" and (old := self._old(new)) and old.text != text:
                raise Untestable("the Pipfile would be neither the old one nor the new, so run `pipenv lock` on it")
        return any(new.path.name == "Pipfile" for new, _ in self.edited)

    def own_files(self) -> list[Document]:
        after = self.sides.after
        members = uv.parse(after.documents[0]).members if format_of(after.documents[0]) == "uv" else ()
        paths = [after.directory / name for name in OWN_FILES]
        paths += [after.directory / member.folder / "pyproject.toml" for member in members if member.folder]
        beside = (document for path in paths if (document := Disk().open(path)))
        return list({self._place(each): each for each in (*beside, *filter(usual_name, after.documents))}.values())

    def sources(self) -> list[Document]:
        """The `.in` files from which the lists are compiled."""
        paths = (each.path.with_suffix(".in") for each in lists_of(self.sides.after) if each.path.suffix == ".txt")
        return [document for path in paths if (document := Disk().open(path))]

    def read_by_the_build(self) -> list[Document]:
        """The lists from which setup.py or a dynamic pyproject.toml takes its requirements."""
        names = {name for each in self.own_files() for name in re.findall(r"\w[\w./-]*\.(?:txt|in)\b", each.text)}
        paths = (Path(folder, name) for name in sorted(names) for folder in ("", "requirements"))
        likely = (self.sides.after.directory / path for path in paths if re.search("req|dep", str(path), re.I))
        found: list[Document] = []
        for path in likely:
            with suppress(BadInput):  # Only its name has made it likely.
                found += filter(None, [Disk().open(path)])
        return found

    def _old(self, new: Document) -> Document | None:
        before, after = self.sides.before, self.sides.after
        if not self.sides.base and new in after.documents and len(before.documents) == len(after.documents) == 1:
            return before.documents[0]
        path = os.path.normpath(before.directory / os.path.relpath(new.path, after.directory))
        return before.documents[0].tree.open(Path(path))

    def _place(self, document: Document) -> Path:
        """A saved copy, such as uv.lock.new, gets the name under which its tool reads it."""
        inside = Path(os.path.relpath(document.path, self.sides.after.directory))
        if document in self.sides.after.documents:
            kind = format_of(document)
            name = f"{kind}.lock" if kind in ("uv", "poetry", "pdm") else usual_name(document)
            inside = inside.with_name(name or inside.name)
        return Path(os.path.normpath(self.folder / inside))

    def current(self, document: Document) -> Document:
        place = self._place(document)
        return (place in self.originals and Disk().open(place)) or replace(document, path=place)

    def edit(self, document: Document, text: str) -> None:
        if text != self.current(document).text:
            self.put(document, text)

    def put(self, document: Document, text: str) -> None:
        place = self._place(document)
        if not place.parent.resolve().is_relative_to(self.root):
            raise Untestable(f"{document.name} is outside the project")
        self.originals[place] = document
        place.parent.mkdir(parents=True, exist_ok=True)
        place.unlink(missing_ok=True)  # It may be a link to the user's file.
        place.write_text(text, encoding="utf-8")


@contextmanager
def drafting(sides: Sides) -> Iterator[Draft]:
    with cache.disk_errors(), cache.temporary_folder("builds") as root:
        yield Draft(sides, root.resolve(), copied(sides.after.directory, root))


def lists_of(side: Side) -> list[Document]:
    lists = (each for document in side.documents if format_of(document) in _LISTS for each in with_included(document))
    return list({document.path: document for document in lists}.values())


def _requirement(pin: Pin | None) -> str | None:
    return None if pin is None or pin.tree else str(pin) if pin.url else f"{pin.name}=={pin.release}"
