"""What holds an entry, and what goes with it."""

import os
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from repro.envs import cache, eviction
from repro.envs.interpreters import find
from repro.envs.layers import layers_of
from repro.envs.lock import Lock, Pin
from repro.envs.usage import Usage
from repro.errors import BadInput
from tests.command_line import OWN_PYTHON


def test_a_run_can_evict_a_layer_that_it_has_finished_with(index, in_process):
    index.series("widget", ["", ""])
    old, new = (layers_of(Lock(find(OWN_PYTHON).target, (Pin("widget", version),))) for version in ("1.0", "1.1"))
    finished_with = old["widget"]
    del old
    assert eviction.prune(0).in_use == 1
    assert not finished_with.exists() and new["widget"].is_dir()


def test_a_commits_file_counts_once_and_goes_with_its_last_layer(in_process):
    stored = cache.area("blobs") / ("a" * 40)
    stored.write_bytes(os.urandom(1 << 20))
    for age, name in enumerate(("new", "old")):
        layer = cache.build_once(cache.area("layers") / cache.digest(name), lambda draft: os.link(stored, draft / "f"))
        os.utime(layer, (1000 - age,) * 2)
    cache.let_go()
    assert 1 << 20 <= Usage().size < 1.1 * (1 << 20)
    assert eviction.prune(1 << 30, unused_since=1000).removed == [f"layers/{cache.digest('old')}"] and stored.exists()
    pruned = eviction.prune(0)
    assert (pruned.after, pruned.still_shared, stored.exists()) == (0, 0, False)


def test_a_mirror_stays_while_any_run_goes_on(in_process):
    mirror = cache.area("mirrors") / f"widget-{cache.digest('widget')}"
    mirror.mkdir()
    (mirror / "HEAD").write_text("ref")
    assert not eviction.prune(0).removed
    cache.let_go()
    assert eviction.prune(0).removed and not mirror.exists()


def test_images_take_their_turn_by_last_use(in_process):
    removed = []
    images = [
        eviction.Outside(name, 100, used, name == "busy", lambda name=name: not removed.append(name))
        for used, name in enumerate(("busy", "old", "newer", "newest"))
    ]
    assert eviction.prune(200, images).after == 200
    assert removed == ["old", "newer"]


@given(st.text() | st.text("0123456789. kmgtibGB-e", max_size=30))
def test_any_text_is_a_limit_or_bad_input(typed):
    with suppress(BadInput):
        assert eviction.parse_limit(typed, "--max-size") >= 0
