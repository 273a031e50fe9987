"""What differs between two images besides their Pythons, their packages and their portable variables."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any, Literal, NamedTuple

from repro import progress
from repro.runners.docker.bases import Bases
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.asking import Question
from repro.runners.docker.images.contents import Contents

Kind = Literal["system", "system package", "conda package", "variable", "file"]
_SYSTEM = ("distribution", "C library", "CUDA", "processor")


class Difference(NamedTuple):
    kind: Kind
    name: str
    before: str | None
    after: str | None
    """None stands for absent. A file's are stamps of its content, which are not meant to be shown."""


def outside(good: Contents, bad: Contents) -> list[Difference]:
    """The broadest first. It reads most files of both images."""
    system = [
        Difference("system" if name in _SYSTEM else "system package", name, before, after)
        for name, before, after in _differing(good.system, bad.system)
    ]
    variables = [
        Difference("variable", name, good.shown(name), bad.shown(name))
        for name, _, _ in _differing(good.variables, bad.variables)
        if name not in good.portable and name not in bad.portable
    ]
    was, now = ({each.name: f"{each.version}={each.build}" for each in image.conda} for image in (good, bad))
    conda = [Difference("conda package", *each) for each in _differing(was, now)]
    changed = {each.name for each in system}
    old, new = _files(good), _files(bad)
    explained = {path for files in (old, new) for path, (_, owner) in files.items() if owner in changed}
    stamps = ({path: stamp for path, (stamp, _) in files.items() if path not in explained} for files in (old, new))
    files = [Difference("file", *each) for each in _differing(*stamps)]
    return [*sorted(system, key=lambda each: each.kind != "system"), *conda, *variables, *files]


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str | None, str | None]]:
    for name in sorted(old.keys() | new.keys()):
        if old.get(name) != new.get(name):
            yield name, old.get(name), new.get(name)


def edits_in(image: Contents) -> dict[str, dict[str, str]]:
    """What its folders of packages hold that their names and versions do not tell."""
    return _asked(image, "edits")


def _files(image: Contents) -> dict[str, list[str]]:
    return _asked(image, "files")


def _asked(image: Contents, question: Question) -> dict[str, Any]:
    with closing((daemon := Daemon()).api), progress.Activity(f"comparing the files of {image.name}"):
        bases = Bases(daemon)
        return dict(bases.ask(bases.of_user(image.name, None), question))
