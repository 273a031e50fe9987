"""Tells what each word of `repro diff GOOD BAD` stands for, and reads it."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from packaging.utils import canonicalize_name

from repro.axes.points import parse_date
from repro.envs import index, interpreters, scope
from repro.envs.index_settings import local_path
from repro.envs.listings import installed, texts
from repro.envs.listings.copies import is_from_source
from repro.envs.listings.listing import Listing
from repro.envs.lock import PYTHON, Pin, Target
from repro.envs.lockfiles.base import Checkout, Commit
from repro.envs.lockfiles.document import Disk
from repro.envs.lockfiles.folders import ANY_TARGET, project_in, side_in
from repro.envs.lockfiles.formats import Side, python_named, read_side
from repro.envs.lockfiles.readers import pyproject
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.sides import Sides, named_side
from repro.envs.releases import MINORS, Release
from repro.errors import BadInput
from repro.secrets import redact

FORMS = """A side is one of these:
  a virtual or conda environment's folder, or its interpreter
  a Docker image, such as team/train:24.03
  a file with the output of pip freeze, pip list, conda list or conda env export
  the requirements that MLflow or Weights & Biases logged with a run, or their folder
  a lock file or a requirements file, or a project's folder
  a git ref of the project, such as main or v1.2
  a date, such as 2024-03-01"""
_TAGGED = re.compile(r"[a-z0-9][\w./:-]*(?::\w[\w.-]*|@sha256:\w+)")
_OF_A_RUN = ("MLmodel", "wandb-metadata.json")


def sides_of(good: str, bad: str, directory: Path, selection: Selection) -> Sides:
    """Raises BadInput, with the forms that a side may have."""
    old, new = (_read(typed, role, directory, selection) for role, typed in (("GOOD", good), ("BAD", bad)))
    before = old if isinstance(old, Side) else _dated(good, old, new, directory, selection)
    after = new if isinstance(new, Side) else _dated(bad, new, old, directory, selection)
    return Sides(before, after)


def image_side(name: str, directory: Path) -> Side:
    from repro.runners.docker.images.contents import read_image

    image = read_image(name)
    pins = tuple(Pin(each.name, each.version) for each in image.packages)
    listing = Listing(name, image.target.python, pins, variables=image.portable, system=image.system, image=name)
    if any(each.name == PYTHON and each.version == listing.python for each in image.conda):
        versions = {(canonicalize_name(each.name), each.version) for each in image.conda}
        of_pip = (each for each in image.packages if each.installer != "conda")
        pins = tuple(Pin(each.name, each.version) for each in of_pip if (each.name, each.version) not in versions)
        wanted = installed.wanted_by([each._asdict() for each in image.conda], name)
        listing = replace(listing, with_conda=replace(listing, pins=pins, conda=wanted))
    return Side((), directory, listing=listing)


def _read(typed: str, role: str, directory: Path, selection: Selection) -> Side | datetime:
    try:
        if not typed.strip() or "\0" in typed:
            raise BadInput("It is empty.")
        side = _found(typed, directory, selection)
        if isinstance(side, Side) and not side.listing and _is_empty(side, selection):
            raise BadInput("It names no package.")
    except BadInput as error:
        cause = redact(f"{role}, {typed[:200]}, cannot be read. {error.cause}")
        raise BadInput(cause, f"{error.next_step}\n{FORMS}".strip()) from None
    return side


def _is_empty(side: Side, selection: Selection) -> bool:
    state = read_side(side, ANY_TARGET, selection)
    is_list = all(each.path.suffix not in (".toml", ".lock") for each in side.documents)
    return is_list and not (state.pins or state.requirements or state.locals or state.conda or state.constraints)


def _found(typed: str, directory: Path, selection: Selection) -> Side | datetime:
    path = directory / os.path.expanduser(typed)
    if os.path.lexists(path):
        return _at(path, typed, directory, selection)
    if date := parse_date(typed):
        return date
    if commit := _commit(typed, directory):
        if side := side_in(commit, directory, (), selection):
            return side
        raise BadInput("The project has no dependency file at that commit.")
    if named := _conda_environment(typed):
        return _at(named, typed, directory, selection)
    if _is_image(typed):
        return image_side(typed, directory)
    raise BadInput("There is no such file or folder, git ref, conda environment or image on this machine.")


def _at(path: Path, typed: str, directory: Path, selection: Selection) -> Side:
    if installed.is_installed(path):
        return Side((), directory, listing=installed.listing_of(path, typed))
    folders = [folder for folder in (path, path / "files") if any((folder / name).is_file() for name in _OF_A_RUN)]
    logged = (folder / name for folder in folders for name in texts.LOGGED)
    path = next(filter(Path.is_file, logged), path)
    if not os.path.exists(path):
        raise BadInput("It is a link to nothing.")
    document = Disk().open(Path(os.path.abspath(path)))
    logged_at = texts.time_logged_with(document) if document else None
    if document and (listing := texts.listing_in(document, typed)):
        return Side((), directory, listing=_without_the_project(listing, directory), as_of=logged_at)
    return replace(named_side(path, "The folder", selection), as_of=logged_at)


def _without_the_project(listing: Listing, directory: Path) -> Listing:
    """Both sides run its present source. Other editable installs that can be had become pins like any."""
    document = Disk().open(directory / "pyproject.toml")
    names = {directory.name, (pyproject.parse(document).name if document else None) or ""}
    names |= {path.parent.name for place in ("*/__init__.py", "src/*/__init__.py") for path in directory.glob(place)}
    own = set(map(canonicalize_name, names))

    def is_own(pin: Pin) -> bool:
        path = local_path(pin.url) if pin.url else None
        return pin.name in own or (path is not None and path.resolve() == directory)

    pins = [pin for pin in listing.pins if pin.version or pin.name in listing.built or not is_own(pin)]
    editables = [pin for pin in listing.editables if not is_own(pin)]
    for pin in (pin for pin in editables if not pin.url):
        scope.notice(scope.Fallback("not on an index", pin.name, listing.name))
    return replace(
        listing,
        pins=(*pins, *(pin for pin in editables if pin.url)),
        editables=tuple(pin for pin in editables if not pin.url),
        by_path=tuple(pin.name for pin in pins if pin.name in listing.by_path),
    )


def _commit(ref: str, directory: Path) -> Commit | None:
    with suppress(BadInput):
        if not ref.startswith("-") and ":" not in ref:
            checkout = Checkout.around(directory)
            found = checkout.commit(ref) or checkout.commit(f"origin/{ref}")
            return Commit(checkout, found) if found else None
    return None


def _conda_environment(name: str) -> Path | None:
    """Conda and mamba note each environment that they make."""
    known = map(Path, installed.text_in(Path.home(), ".conda/environments.txt").splitlines())
    return next((path for path in known if path.name == name and path.parent.name == "envs" and path.is_dir()), None)


def _is_image(typed: str) -> bool:
    """Only a name with a tag is pulled, since any other may be a mistyped path."""
    from repro.runners.docker.images.contents import is_image

    return bool(_TAGGED.fullmatch(typed)) or is_image(typed)


def _dated(typed: str, date: datetime, other: Side | datetime, directory: Path, selection: Selection) -> Side:
    """The other side's packages at that date, if that is an environment. Otherwise what the project declares."""
    project = project_in(Disk(), directory) or side_in(Disk(), directory, (), selection)
    if not isinstance(other, Side) or (project and not other.listing):
        return replace(project or Side((), directory), as_of=date)
    listing = other.listing or Listing(typed)
    state = read_side(other, ANY_TARGET, selection)

    def releases(pin: Pin) -> list[Release]:
        record = listing.records.get(pin.name)
        return [] if pin.url or (record and is_from_source(record)) else index.regular(index.releases(pin.name))

    with scope.Pool(8) as pool:
        known = dict(zip(state.pins, pool.map(releases, state.pins), strict=True))
    earlier = {pin.name: [each for each in known[pin] if (each.date or date) <= date] for pin in state.pins}
    floating = tuple(name for name, found in earlier.items() if found)
    private = tuple(pin for pin in state.pins if not known[pin])
    conda = state.conda and replace(state.conda, name=typed)
    then = Listing(typed, None, private, conda, listing.variables, records=listing.records, floating=floating)
    python = None if conda else _python_for([earlier[name][-1] for name in floating], python_named(other))
    return Side((), directory, listing=then, as_of=date, python=python)


def _python_for(releases: Sequence[Release], usual: str | None) -> str | None:
    """None if the other side's Python has their wheels. Otherwise the nearest one that has most of them."""

    def wheels(minor: str) -> int:
        return sum(bool(each.wheels(Target(f"{minor}.99", interpreters.host_platform()))) for each in releases)

    older = MINORS[: MINORS.index(usual) + 1] if usual in MINORS else ()
    best = max(reversed(older), key=wheels, default=None)
    return None if best == usual else best
