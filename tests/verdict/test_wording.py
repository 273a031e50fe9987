import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.verdict.wording import mentions, same_wording

SAME = [
    ("'Tok' object has no attribute 'letters'", "Tok has no attribute letters"),
    ("'Frame' object has no attribute 'rows'", "'Frame' object has no attribute 'rows'. Did you mean: 'row'?"),
    ("Descriptors cannot not be created directly.\nIf this call", "Descriptors cannot be created directly.\nShould it"),
    ("cannot import name 'a' from 'b' (/one/b/__init__.py)", "cannot import name 'a' from 'b' (/two/lib/b.py)"),
    ("object at 0x7f12ab on port 29500 failed", "object at 0x7e00ff on port 31337 failed"),
    (
        "No such file or directory: '/tmp/tmpab12cd_3/out/part-1'",
        "No such file or directory: '/tmp/tmp9zz8yy7x/out/part-7'",
    ),
    (
        "Weights only load failed.",
        "Weights only load failed. This file can still be loaded, to do so you have two options",
    ),
    ("score is 1.0, expected 0.0", "score is 0.67, expected 0.0"),
    ("size mismatch for h.0.attn.bias", "size mismatch for h.11.attn.bias"),
    ("the value was not recognised", "the value was not recognized"),
    ("", ""),
]
DIFFERENT = [
    ("cannot import name 'DTensor' from 'torch'", "cannot import name 'Shard' from 'torch'"),
    ("No module named 'numpy'", "No module named 'torch'"),
    ("No module named 'pkg'", "No module named 'pkg.inner'"),
    ("module lib has no attribute first", "module lib has no attribute second"),
    ("'Model' object has no attribute 'x'", "'Config' object has no attribute 'x'"),
    ("expected scalar type Float but found Half", "expected scalar type Float but found Double"),
    ("expected torch.float16", "expected torch.float32"),
    ("the left widget is broken", "the right widget is broken"),
    ("Invalid scalar type", "Invalid device string"),
    (
        "Failed to import it because of this error:\nNo module named 'a'",
        "Failed to import it because of this error:\nbad magic",
    ),
    ("'a'", "'b'"),
    ("", "something"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_noise_and_rewording_leave_a_failure_the_same(one, other):
    assert same_wording(one, other) and same_wording(other, one)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_another_name_or_another_complaint_is_another_failure(one, other):
    assert not same_wording(one, other) and not same_wording(other, one)


def test_a_quoted_part_is_found_whatever_its_numbers_and_folders():
    assert mentions("NCCL error in: /build/Group.cpp:832, unhandled system error", "error in: /opt/Group.cpp:784")
    assert not mentions("Invalid scalar type", "Invalid device")


@given(st.text(), st.text())
def test_any_message_is_the_same_as_itself(one, other):
    assert same_wording(one, one)
    assert same_wording(one, other) in (True, False)
