"""Reading a scheduler's address. Nothing here connects."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.errors import BadInput
from repro.runners.dask.scheduler import client_options


@pytest.mark.parametrize(
    ("typed", "address"),
    [("head", "head:8786"), ("tls://head:1/", "tls://head:1"), ("tcp://[::1]/", "tcp://[::1]:8786")],
)
def test_an_address_gets_the_default_port(typed, address):
    assert client_options(typed) == {"address": address}


@pytest.mark.parametrize("typed", ["http://head:8787/status", "head:99999", "missing.json", "a" * 5000 + ".json"])
def test_a_mistyped_address_is_bad_input(typed):
    with pytest.raises(BadInput, match=typed[:20]):
        client_options(typed)


@given(st.text() | st.lists(st.sampled_from(["tcp://", "[", "]", ":", "9", "٩", "a", ".json", "/", "\0"])).map("".join))
def test_any_text_is_an_address_or_bad_input(typed):
    with suppress(BadInput):
        assert client_options(typed).keys() <= {"address", "scheduler_file"}
