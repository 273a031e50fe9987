"""Drafts the edits that take a project's files up to a set that has passed, and proves what they then install."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

import tomlkit
from packaging.specifiers import SpecifierSet

from repro.chains.bump.writing import pinning, restoring, specifiers, tools
from repro.chains.bump.writing.draft import Draft, drafting, lists_of
from repro.chains.bump.writing.edits import Edit, Proof, edits_in, lock_of, proven, refuse_other_index
from repro.chains.bump.writing.places import Stated, stated_in
from repro.envs.lock import Lock, Move
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.formats import LOCKS, format_of
from repro.errors import Untestable


def edits_up_to(
    proof: Proof, present: Lock, ceilings: Mapping[str, str], binding: Mapping[str, Collection[SpecifierSet]]
) -> tuple[list[Edit], Lock]:
    """The edits, and what a fresh install gives after them: the safe set, or else one that has passed too.

    `ceilings` has the first bad release of each package that is held. `binding` has the versions that the installed
    parts of the project ask for. A requirement of another extra, Python or platform was not tested, and stays.
    Raises Untestable.
    """
    locker, safe = proof.locker, proof.safe
    side, moves, target = locker.request.sides.after, present.moves_to(safe), locker.target
    if not moves:
        return [], safe
    with drafting(locker.request.sides) as draft:

        def tested(name: str) -> list[Stated]:
            lists = {each.path for each in lists_of(side)}
            applying = (each for each in requirements_on(name, draft) if each.applies(target))
            return [each for each in applying if each.document.path in lists or each.meaning in binding.get(name, ())]

        for pin in (move.after for move in moves if move.after):
            admit = partial(specifiers.admitting, version=pin.release, ceiling=ceilings.get(pin.name))
            respecify(draft, tested(pin.name), admit)
            for document in lists_of(side):
                rehash = partial(pinning.with_hashes_of, pin)
                draft.edit(document, pinning.each_line(draft.current(document), pin.name, target, rehash))
        for document in filter(pinning.is_compiled, lists_of(side)):
            own = sorted((*moves, *pinning.lacked_by(document, present, safe)), key=lambda move: move.name)
            draft.edit(document, pinning.in_compiled_list(draft.current(document), own, safe))
        if format_of(side.documents[0]) in LOCKS:
            _relock(draft, side.documents[0], moves, safe, ceilings, locker.request.write or not target.image)
        else:
            _hold(draft, proof, ceilings, tested)
        refuse_other_index(draft, locker)
        if not present.moves_to(lock_of(draft, locker)):
            raise Untestable(f"{side.documents[0].name} does not take the new releases")
        lock = proven(draft, proof)
        return edits_in(draft), lock


def requirements_on(name: str, draft: Draft) -> list[Stated]:
    """In the files as the user has them."""
    documents = (*draft.own_files(), *lists_of(draft.sides.after), *draft.sources(), *draft.read_by_the_build())
    return [each for document in {each.path: each for each in documents}.values() for each in stated_in(document, name)]


def respecify(draft: Draft, requirements: Iterable[Stated], change: Callable[..., str]) -> None:
    """`change` gets the versions as they now stand in the draft, and the `document`."""
    for each in requirements:
        now = stated_in(current := draft.current(each.document), each.name)[each.nth]
        changed = change(now.versions, document=each.document)
        draft.edit(each.document, current.text[: now.start] + changed + current.text[now.end :])


def _hold(draft: Draft, proof: Proof, ceilings: Mapping[str, str], tested: Callable[[str], list[Stated]]) -> None:
    """Files that leave a culprit to the resolver would get its newest release."""

    def strays() -> list[Move]:
        return [move for move in proof.safe.moves_to(lock_of(draft, proof.locker)) if move.name in ceilings]

    for move in strays() if ceilings else ():
        respecify(draft, tested(move.name), partial(specifiers.below, ceiling=ceilings[move.name]))
    for move in strays() if ceilings else ():
        if move.before and move.after:
            draft.limit(move.before)


def _relock(
    draft: Draft, lock: Document, moves: Sequence[Move], safe: Lock, held: Collection[str], may_build: bool
) -> None:
    kind, pins = format_of(lock), {move.name: move.after.release for move in moves if move.after}
    if kind == "pipenv":
        if any(document.path.name == "Pipfile" for document, _ in draft.edited):
            raise Untestable("the Pipfile would change, and only `pipenv lock` can renew the lock's hash of it")
        draft.put(lock, pinning.in_pipfile_lock(lock, moves, safe))
    elif kind == "pylock":
        draft.put(lock, pinning.in_pylock(lock, moves))
    elif kind == "uv":
        draft.put(lock, lock.text)
        tools.with_uv(draft.folder, [Move(move.name, move.after, None) for move in moves], safe.target, may_build)
    elif kind not in ("poetry", "pdm") or not (project := lock.beside("pyproject.toml")):
        raise Untestable(f"repro cannot move the packages in {lock.name}")
    elif not may_build:
        raise Untestable(f"`{kind} lock` would have to run outside the container")
    else:
        # Neither tool takes versions on its command line, so they stand in pyproject.toml for one run of it.
        text = draft.current(project).text
        if kind == "poetry":
            draft.put(lock, lock.text)
            draft.put(project, _with_limits(text, ("poetry", "group", "repro-upgrade", "dependencies"), pins))
            tools.with_poetry(draft.folder, safe.target, updating=list(pins))
        else:
            # PDM keeps whatever its lock has, and its overrides outrank every requirement.
            draft.put(lock, restoring.in_lock(lock.text, "", pins))
            limits = {name: pin.release for name in held if (pin := safe.get(name))}
            draft.put(project, _with_limits(text, ("pdm", "resolution", "overrides"), limits))
            tools.with_pdm(draft.folder, safe.target)
        draft.put(project, text)
        (tools.with_poetry if kind == "poetry" else tools.with_pdm)(draft.folder, safe.target)


def _with_limits(text: str, keys: Sequence[str], versions: Mapping[str, str]) -> str:
    """A limit, unlike a pin, leaves the tool the older releases that the project's other Pythons need."""
    table = project = tomlkit.parse(text).unwrap()
    for key in ("tool", *keys):
        table = table.setdefault(key, {})
    table.update({name: f"<={version}" for name, version in versions.items()})
    return tomlkit.dumps(project)
