"""On a user's image, only the subject and what it forces are laid over what the image holds."""

import pytest

from repro.axes.points import release_at
from repro.envs import holdings, interpreters
from repro.envs.anchor import Anchor, Candidate
from repro.envs.holdings import Held
from repro.envs.lock import Target
from repro.envs.overlay import is_held
from tests.command_line import OWN_PYTHON

HELD = (
    Held("widget", "1.0"),
    Held("gadget", "2.1.0a0+vendor", ("private>=9", "sprocket>=1.1; extra == 'fast'")),
    Held("private", "7"),
    Held("sprocket", "1.0"),
    Held("unused", "1.0"),
)


@pytest.fixture
def laid(index, in_process, monkeypatch):
    """The versions that widget's release lays over the image, and the packages that it leaves to the image."""
    monkeypatch.setattr("repro.envs.builds._may_build", lambda *_: False)
    index.series("gadget", ["", ""])
    index.series("sprocket", ["", ""])
    index.series("cog", [""])
    own = interpreters.find(OWN_PYTHON).target
    target = Target(own.python, own.platform, "theirs 0123")
    holdings.keep(target, HELD)

    def laid(requires, beside=(), attempt="kept"):
        index.add("widget", "1.1", requires=requires, date="2023-01-01")
        lock = Anchor(target, beside, "widget").lock(Candidate.of(release_at("widget", "1.1")), attempt)
        left = {pin.name for pin in lock.pins if is_held(pin, holdings.held_by(target))}
        return {pin.name: pin.version for pin in lock.pins if pin.name not in left | {"widget"}}, left

    return laid


def test_what_the_image_holds_is_used_even_if_no_index_has_it(laid):
    assert laid(["gadget>=2.1"], ("sprocket",)) == ({}, {"gadget", "private", "sprocket"})


def test_what_is_missing_or_does_not_fit_is_laid_over_too(laid):
    assert laid(["gadget<2", "cog"], ("sprocket==1.1",)) == ({"gadget": "1.1", "cog": "1.0", "sprocket": "1.1"}, set())


def test_an_extra_of_a_held_package_gets_what_it_needs(laid):
    assert laid(["gadget[fast]"]) == ({"sprocket": "1.1"}, {"gadget", "private"})


def test_a_second_try_takes_the_requirements_of_its_own_date(laid):
    assert laid(["gadget"], attempt="own date") == ({"gadget": "1.1"}, set())
