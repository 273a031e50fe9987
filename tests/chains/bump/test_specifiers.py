"""An edit changes the versions of one requirement, in the file's own style, and nothing else."""

from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.chains.bump.writing import pinning, specifiers
from repro.envs.lock import Lock, Move, Pin, Target
from repro.envs.lockfiles.document import Disk, Document

TARGET = Target("3.11.0", "x86_64-manylinux_2_36")
VERSIONS = st.lists(st.integers(0, 3), min_size=2, max_size=3).map(lambda parts: ".".join(map(str, parts)))


def document(text="", name="requirements.txt"):
    return Document(Disk(), Path("/nowhere", name), name, text)


@pytest.mark.parametrize(
    ("written", "ceiling", "expected"),
    [
        ("==1.3.5", None, "==2.3.3"),
        (">=1.0, <2", None, ">=1.0, <3"),
        (">=1.0,<2.0.0", None, ">=1.0,<3.0.0"),
        (">= 1.3, < 1.4, != 1.3.1", None, ">= 1.3, < 2.4, != 1.3.1"),
        ("<2", "2.4.0", "<2.4.0"),
        ("<5", None, "<5"),
        ("~=1.3", None, "~=2.3"),
        ("==1.3.*", None, "==2.3.*"),
        ("^1.3", None, "^2.3"),
        ("1.3.5", None, "2.3.3"),
        ("*", None, "*"),
    ],
)
def test_a_cap_moves_up_in_its_own_style(written, ceiling, expected):
    assert specifiers.admitting(written, "2.3.3", ceiling, document()) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [("", ">=1.22.3"), (">1.1, <2", ">=1.22.3, <2"), ("<2", ">=1.22.3,<2"), ("~=1.20", ">=1.22.3,~=1.20"),
     ("~=1.22.0", "~=1.22.3"), ("^1.20", "^1.22.3"), ("*", ">=1.22.3"), ("==1.*", ">=1.22.3,==1.*")],
)  # fmt: skip
def test_a_floor_moves_up_and_no_cap_moves(written, expected):
    assert specifiers.from_(written, "1.22.3") == expected


@given(st.sampled_from([">=", ">", "~=", "^", "~", "<", "<=", "=="]), VERSIONS, VERSIONS, VERSIONS)
def test_each_edit_allows_what_it_promises(operator, old, new, other):
    written, meaning = operator + old, partial(specifiers.meaning_of, document=document())
    if new in meaning(written):
        allows = other in meaning(written) and other in meaning(f">={new}")
        assert (other in meaning(specifiers.from_(written, new))) == allows
        assert new not in meaning(specifiers.below(written, new, document()))
    elif new in meaning(f">{old}"):
        assert new in meaning(specifiers.admitting(written, new, None, document()))


@pytest.mark.parametrize(
    "text",
    [
        '[build-system]\nrequires = ["my-lib>=1"]\n[project]\ndependencies = ["my-lib-x", "My_Lib[a]>=@"] # my-lib\n',
        "[project]\nkeywords = ['my-lib']\ndependencies = [\n  'my-lib (>=@) ; os_name == \"posix\"',  # why\n]\n",
        '[project.optional-dependencies]\nfast = [\n  "other>=1", "my.lib >= @",\n]\n',
        '[tool.poetry.dependencies]\nmy-lib = { extras = ["a"], version = "^@" }\nother = "^1"\n',
        'setup(name="x", setup_requires=["my-lib>=1"], install_requires=["my-lib>=@"])\n',
        "[options]\ninstall_requires =\n    my-lib>=@\n    other>=1\n",
    ],
)
def test_only_the_requirement_changes(text):
    raised = specifiers.in_project(text.replace("@", "1.0"), "my-lib", partial(specifiers.from_, floor="1.2"))
    assert raised == text.replace("@", "1.2")


def test_a_bare_name_gets_its_floor_before_its_marker():
    text = '[project]\ndependencies = ["lib[a]{}", "lib{}; os_name == \'nt\'"]\n'
    raised = specifiers.in_project(text.format("", ""), "lib", partial(specifiers.from_, floor="2"))
    assert raised == text.format(">=2", ">=2")


def test_a_line_for_another_python_stays():
    text = "lib==1.0 ; python_version < '3.9'\nlib==1.1 ; python_version >= '3.9'  # new\n"
    assert pinning.each_line(document(text), "lib", TARGET, str.upper) == text.replace(
        text.splitlines()[1], text.splitlines()[1].upper()
    )


def test_a_compiled_list_gains_and_loses_what_the_new_releases_require():
    entry = "{} \\\n    --hash=sha256:{}\n    # via {}\n".format
    text = entry("gone==1", "a", "lib") + entry("lib==2", "b", "-r requirements.in")
    new = Pin("new", "3", ("sha256:c",))
    safe = Lock.of(TARGET, [Pin("lib", "2", needs=("new",)), new])
    moves = [Move("gone", Pin("gone", "1"), None), Move("new", None, new)]
    written = pinning.in_compiled_list(document(text), moves, safe)
    assert written == entry("lib==2", "b", "-r requirements.in") + entry("new==3", "c", "lib")
