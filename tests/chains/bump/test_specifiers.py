"""An edit changes the versions of one requirement, in the file's own style, and nothing else."""

# ruff: noqa: E501

from functools import partial
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro.chains.bump.writing import pinning, specifiers
from repro.chains.bump.writing.places import stated_in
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
        ("==1.3.5+cpu", None, "==2.3.3+cpu"),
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


def raised(text, file, name="my-lib"):
    """With 1.2 as the floor of each requirement that applies."""
    for each in reversed(stated_in(document(text, file), name)):
        if each.applies(TARGET):
            text = text[: each.start] + specifiers.from_(each.versions, "1.2") + text[each.end :]
    return text


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", '[build-system]\nrequires = ["my-lib>=1"]\n[project]\ndependencies = ["my-lib-x", "My_Lib[a]>=@"] # my-lib\n'),
        ("pyproject.toml", "[project]\nkeywords = ['my-lib']\ndependencies = [\n  'my-lib (>=@) ; os_name == \"posix\"',  # why\n]\n"),
        ("pyproject.toml", '[project.optional-dependencies]\nfast = [\n  "other>=1", "my.lib >= @",\n]\n'),
        ("pyproject.toml", '[project]\ndependencies = [\n  # "my-lib>=1.0",\n  "my-lib>=@; os_name == \\"posix\\"",\n]\n'),
        ("pyproject.toml", '[project.optional-dependencies]\nmy-lib = ["geo-my-lib>=1.0", "my-lib>=@"]\n'),
        ("pyproject.toml", 'project.dependencies = ["my-lib>=1.0; python_version < \'3.9\'", "my-lib>=@"]\n'),
        ("pyproject.toml", '[dependency-groups]\nbuild = [{include-group = "my-lib"}, "my-lib>=@"]\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nmy-lib = { extras = ["a"], version = "^@" }\nother = "^1"\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nx = {version = "^1.0", extras = ["my-lib"]}\n[tool.poetry.dependencies.My_Lib]\nversion = "^@"\n'),
        ("pyproject.toml", '[tool.poetry.dependencies]\nmy-lib = [\n {version = "^1.0", python = "<3.9"},\n {version = "^@", python = ">=3.9"},\n]\n'),
        ("Pipfile", '[packages]\nother = ">=1.0"\n"my-lib" = ">=@"\n'),
        ("setup.py", 'setup(name="x", setup_requires=["my-lib>=1"], install_requires=["my-lib>=@"])\n'),
        ("setup.py", 'A = ["é", "my-lib>=@"]\nB = ["my-lib>=1.0"]\nsetup(**{"install_requires": A + [], "setup_requires": B})\n'),
        ("setup.py", 'more = {}\nmore["my-lib"] = []\nmore["my-lib"].append("my-lib>=@")\nsetup(extras_require=more)\n'),
        ("setup.py", 'def needs():\n    return """\n    a\n    my-lib>=@\n    """.split()\nsetup(install_requires=needs())\n'),
        ("setup.cfg", "[options]\ninstall_requires =\n    # my-lib>=1.0\n    my-lib>=@  # why\n    other>=1\n"),
        ("setup.cfg", "[options]\nsetup_requires = my-lib>=1.0\n[options.extras_require]\nmy-lib = my-lib>=@\n"),
        ("requirements.txt", '# my-lib>=1.0\nmy-lib>=@  # was my-lib = "1.0"\nmy-lib>=1.0; os_name == "nt"\n'),
        ("requirements.txt", "my-lib \\\n  >=@ \\\n  --hash=sha256:a\n"),
    ],
)  # fmt: skip
def test_only_the_requirement_changes(file, text):
    assert raised(text.replace("@", "1.0"), file) == text.replace("@", "1.2")


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("pyproject.toml", '[project]\ndependencies = ["lib[a]@", "lib@; os_name == \'posix\'"]\n'),
        ("pyproject.toml", '[project.optional-dependencies]\nlib = ["geolib", "lib@"]\n[tool.depend]\nskip = ["lib"]\n'),
        ("setup.py", 'if "lib" in sys.modules: __import__("lib")\nsetup(libraries=["lib"], install_requires=["lib@"])\n'),
        ("setup.py", 'ALL = ["lib@"]\ndef pick(name): return by(ALL)[name]\nsetup(install_requires=pick("lib"))\n'),
        ("setup.cfg", "[metadata]\nkeywords =\n  lib\n[options]\ninstall_requires =\n  lib@\n[isort]\nknown = lib\n"),
        ("requirements.txt", "lib@ # lib\nlib-x\n"),
    ],
)  # fmt: skip
def test_a_bare_name_gets_its_floor_only_where_it_is_required(file, text):
    assert raised(text.replace("@", ""), file, "lib") == text.replace("@", ">=1.2")


@pytest.mark.parametrize("text", ['"lib @ https://example.invalid/lib.zip"', 'f"lib>={V}"', '"lib>=" + V'])
def test_versions_that_are_not_spelled_out_have_no_place(text):
    assert stated_in(document(f"setup(install_requires=[{text}])", "setup.py"), "lib") == []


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
