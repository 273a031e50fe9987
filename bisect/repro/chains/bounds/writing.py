"""Drafts the edits that correct a project's floors, and reads them back."""

from collections.abc import Sequence
from functools import partial

from packaging.version import Version

from repro.chains.bounds.floors import Claims, Floor
from repro.chains.bounds.lowest import Checked
from repro.chains.bump.writing import specifiers
from repro.chains.bump.writing.draft import drafting
from repro.chains.bump.writing.edits import Edit, edits_in
from repro.chains.bump.writing.raising import respecify
from repro.envs import scope
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.sides import Sides
from repro.errors import BadInput, Untestable


def edits_for(checks: Sequence[Checked], claims: Claims) -> list[Edit]:
    """Raises Untestable."""
    # From the highest down, so that a floor which was just raised is not taken for another marker's.
    ordered = sorted(checks, key=lambda each: Version(each.floor.declared or "0"), reverse=True)
    with drafting(Sides(claims.side, claims.side)) as draft:
        for each in ordered:
            assert each.lowest
            change = partial(_raised, floor=each.floor, version=str(each.lowest.version))
            respecify(draft, each.floor.name, claims.target(each.python), change)
        try:
            with scope.one_run():  # A run builds each folder once, and this one has been edited.
                written = Claims(claims.locker, draft.side, claims.locker.setting(draft.side), claims.named)
        except BadInput as error:
            raise Untestable(f"the edited files cannot be read: {error.cause}") from None
        for each in checks:
            floor = next((one for one in written.floors(each.python) if one.name == each.floor.name), None)
            if not floor or floor.releases()[:1] != [each.lowest]:
                raise Untestable(f"repro cannot edit the requirement on {each.floor.name} as it is written")
        return edits_in(draft)


def _raised(versions: str, floor: Floor, version: str, document: Document) -> str:
    return (
        specifiers.from_(versions, version) if specifiers.meaning_of(versions, document) == floor.written else versions
    )
