"""Two messages from one place: integers, paths and names count, unless they are seen to vary."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.verdict.messages import carried_over, same_message, variation

SCRATCH = "/tmp/repro-{}/tmp/tmp{}/model.bin"
SAME = [
    ("module 'flask' has no attribute 'safe_join'", "safe_join"),
    ("module 'numpy' has no attribute 'float_'", "`np.float_` was removed in the NumPy 2.0 release. Use `np.float64`."),
    ("'Tok' object has no attribute 'letters'", "Tok has no attribute letters"),
    ("'Frame' object has no attribute 'rows'", "'Frame' object has no attribute 'rows'. Did you mean: 'row'?"),
    ("__init__() got an unexpected keyword argument 'k'", "Line.__new__() got an unexpected keyword argument 'k'"),
    ("fit() takes 2 positional arguments but 3 were given", "Tree.fit() takes 2 positional arguments but 3 were given"),
    ("f() takes from 1 to 3 positional arguments but 4 were given", "g() takes 1 positional argument but 4 were given"),
    ("Descriptors cannot not be created directly.\nIf this call", "Descriptors cannot be created directly.\nShould it"),
    ("cannot import name 'a' from 'b' (site-packages/b/__init__.py)", "cannot import name 'a' from 'b' (/one/b.py)"),
    ("Config has no field 'depth' (code 3)", "code 3: unknown setting 'depth' was given"),
    ("Weights only load failed.", "Weights only load failed. You have 2 options"),
    ("\x1b[31mbroken\x1b[0m <Model at 0x7f12ab345678>", "broken <Model at 0x7e00ff001122>"),
    ("no route to 127.0.0.1:29500", "no route to 10.0.0.2:31337"),
    ("score is 1.0, expected 0.0", "score is 6.7e-05, expected 0.0"),
    ("got tensor([1., 2.5])", "got tensor([-0.25, 3.])"),
    ("needs toy>=9, found 6.0", "needs toy>=9, found 7.1.0.dev0+g1a2b3c"),
    ("not supported in version 6", "not supported in version 7"),
    ("[../gloo/pair.cc:534] bad op", "[/build/gloo/tcp/pair.cc:598] bad op"),
    ("bad input. See https://toy.dev/2/errors", "bad input. See https://toy.dev/v3/faults"),
    ("rank 0 failed at 2024-01-01 10:00:59", "rank 1 failed at 2024-01-01 10:01:00"),
    ("cannot read ~/data/a.json", "cannot read /home/ada/data/a.json"),
    ("missing {'a', 'b', 'c'}", "missing {'c', 'a', 'b'}"),
    (SCRATCH.format("0a1b2c3d4e", "ab12cd_3"), SCRATCH.format("1234567890", "9zz8yy7x")),
    ("", ""),
]
DIFFERENT = [
    ("request failed with status 404", "request failed with status 500"),
    ("the request failed with status 404", "the server answered the request with status 500"),
    ("exit code -9", "exit code 9"),
    ("3", "4"),
    ("shape [3, 4] does not fit", "shape [4, 3] does not fit"),
    ("size mismatch for h.0.attn.bias", "size mismatch for h.11.attn.bias"),
    ("no weights for layers.0.1.weight", "no weights for layers.0.2.weight"),
    ("No such file or directory: 'data/train/x.json'", "No such file or directory: 'data/test/x.json'"),
    ("cannot read /etc/one/conf", "cannot read /etc/two/conf"),
    ("404 for url: http://hub/models/a", "404 for url: http://hub/datasets/a"),
    (SCRATCH.format("0a1b2c3d4e", "ab12cd_3"), SCRATCH.format("0a1b2c3d4e", "ab12cd_3").replace("model", "vocab")),
    ("module 'flask' has no attribute 'safe_join'", "escape"),
    ("'Model' object has no attribute 'x'", "'NoneType' object has no attribute 'x'"),
    ("No module named 'pkg'", "No module named 'pkg.inner'"),
    ("f() got an unexpected keyword argument 'a'", "f() got an unexpected keyword argument 'b'"),
    ("f() takes 1 positional argument but 2 were given", "f() takes 1 positional argument but 3 were given"),
    ("the shard 'a' is missing", "the shard 'a' is corrupt"),
    ("expected scalar type Float but found Half for 'x'", "expected scalar type Long but found Double for 'x'"),
    ("expected scalar type Float but found Half", "expected scalar type Half but found Float"),
    ("Invalid scalar type", "Invalid device string"),
    ("分词器无法加载", "输出与参考不同"),
    ("Failed to import it:\nNo module named 'a'", "Failed to import it:\nbad magic"),
    ("", "something"),
]


@pytest.mark.parametrize(("one", "other"), SAME)
def test_noise_and_rewording_leave_a_message_the_same(one, other):
    assert same_message(one, other) and same_message(other, one)


@pytest.mark.parametrize(("one", "other"), DIFFERENT)
def test_another_integer_path_name_or_complaint_is_another_message(one, other):
    assert not same_message(one, other) and not same_message(other, one)


@pytest.mark.parametrize(
    "values",
    [
        ("k3j2h1ab", "zzqpwmxn", "12345678"),
        ("4312", "4315", "77"),
        ("brave-otter-7", "calm-heron-12", "red-fox-1"),
        ("a+b/c==", "Zm9v", "x/y+z="),
        ("[1, 2]", "[7, 8, 9]", "[4]"),
    ],
)
def test_what_varies_between_repeats_is_ignored_and_the_rest_still_counts(values):
    known, repeat, third = (f"run '{value}' has no checkpoint (status 500)" for value in values)
    varying = variation(known, repeat)
    assert not same_message(known, third)
    assert same_message(known, repeat, varying) and same_message(known, third, varying)
    assert not same_message(known, third.replace("500", "404"), varying)
    assert not same_message(known, third.replace("checkpoint", "tokenizer"), varying)
    assert same_message(third, repeat, carried_over(known, third, varying))


def test_a_repeat_that_says_something_else_shows_no_variation():
    assert variation("the disk is full", "a peer went away") is None


@given(st.text(), st.text())
def test_any_message_is_the_same_as_itself_and_as_a_repeat_that_was_learned(one, other):
    assert same_message(one, one)
    assert same_message(one, other) == same_message(other, one)
    varying = variation(one, other)
    assert varying is None or same_message(one, other, varying)
