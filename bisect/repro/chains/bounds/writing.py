"""Drafts the edits that correct a project's floors, and reads them back."""

from collections.abc import Sequence
from functools import partial

from repro.chains.bounds.floors import Claims, Floor
from repro.chains.bounds.lowest import Checked
from repro.chains.bump.writing import specifiers
from repro.chains.bump.writing.draft import OWN_FILES, Draft, drafting
from repro.chains.bump.writing.edits import Edit, edits_in
from repro.chains.bump.writing.places import Stated
from repro.chains.bump.writing.raising import requirements_on, respecify
from repro.envs import scope
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.sides import Sides
from repro.errors import BadInput, Untestable


def edits_for(checks: Sequence[Checked], claims: Claims) -> list[Edit]:
    """Raises Untestable."""
    with drafting(Sides(claims.side, claims.side)) as draft:
        for each in checks:
            assert each.lowest
            respecify(draft, _stating(each.floor, claims, draft), partial(_raised, version=str(each.lowest.version)))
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


def _stating(floor: Floor, claims: Claims, draft: Draft) -> list[Stated]:
    """The requirements that make this floor. The same words in an extra that was not tested stay as they are."""
    targets = [claims.target(minor) for minor in claims.pythons() if floor in claims.floors(minor)]
    same = (each for each in requirements_on(floor.name, draft) if each.meaning == floor.written)
    applying = [each for each in same if any(map(each.applies, targets or [claims.locker.target]))]
    selection, parts = claims.locker.request.selection, frozenset(each.part for each in applying)
    selected = selection.of_extras(parts) | selection.of_groups(parts)
    always = [each for each in applying if not each.part]
    own = [each for each in always if each.document.path.name in OWN_FILES]
    return own or always or [each for each in applying if each.part in selected] or applying


def _raised(versions: str, version: str, document: Document) -> str:
    return specifiers.from_(versions, version)
