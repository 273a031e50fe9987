from dataclasses import replace

import pytest

from repro.describe.why import told
from repro.explain.advice.links import link_for
from repro.explain.advice.names import gone
from repro.explain.advice.properties import recast
from repro.explain.advice.signatures import altered
from repro.explain.why import Advice, Explanation
from repro.verdict.failure import Failure
from repro.verdict.tracebacks import Frame
from tests.explain.trees import sides, tree

LOAD = "def load(path):\n    return open(path)\n"
NO_LOAD = "cannot import name 'load' from 'toy' (toy/__init__.py)"
NO_ROWS = "'Table' object has no attribute 'rows'"


def advice(folder, good, bad, message, script="pass", is_fix=False):
    trees, frames = sides(folder, good, bad), (Frame("check.py", script.count("\n") + 1, "<module>", script),)
    failure = Failure("exception", "Error", message, frames=frames, place=frames)
    found = Advice(gone(*trees, failure), tuple(altered(*trees, failure, {"check.py": script})))
    found = replace(found, recast=recast(*trees, failure))
    return " ".join(told(Explanation("toy", "1", "2", is_fix, found)).advice)


@pytest.mark.parametrize(
    ("good", "bad", "message", "expected"),
    [
        (LOAD, "", NO_LOAD, "toy.load was removed in 2."),
        (LOAD, {"io.py": LOAD}, NO_LOAD, "toy.load was moved in 2. Import it from toy.io."),
        (LOAD, LOAD.replace("load", "read"), NO_LOAD, "toy.load was removed in 2. Use toy.read."),
        ("from json import load", "", NO_LOAD, "toy.load was moved in 2. Import it from json."),
        (
            {"__init__.py": "from .core import *", "core.py": "def read(): 1\nload = read\n"},
            {"__init__.py": "from .core import *", "core.py": "def read(): 1\n"},
            "module 'toy' has no attribute 'load'",
            "toy.load was removed in 2. Use toy.core.read.",
        ),
        (
            {"__init__.py": LOAD, "images.py": "def load(): 2\n"},
            {"images.py": "def load(): 2\n"},
            NO_LOAD,
            "toy.load was removed in 2.",
        ),
        (
            {"io.py": LOAD},
            {"_io.py": LOAD},
            "No module named 'toy.io'",
            "toy.io was moved in 2. Import it from toy._io.",
        ),
        (
            "class Base:\n    def all(self): 1\n    def rows(self):\n        warn('x')\n        return self.all()\n"
            "class Table(Base): pass\n",
            "class Base:\n    def all(self): 1\nclass Table(Base): pass\n",
            NO_ROWS,
            "Table.rows was removed in 2. Use Table.all.",
        ),
    ],
)
def test_a_missing_name_is_told_with_where_it_went(tmp_path, good, bad, message, expected):
    assert advice(tmp_path, good, bad, message) == expected


@pytest.mark.parametrize(
    ("good", "bad", "message"),
    [
        (LOAD, "", "cannot import name 'load' from 'other'"),
        (LOAD, LOAD + "import other", NO_LOAD),
        ("class Table: pass\nclass List:\n    def rows(self): 1\n", "class Table: pass\n", NO_ROWS),
        ("class Table:\n    def rows(self): 1\n", "class B:\n    def rows(self): 1\nclass Table(B): pass\n", NO_ROWS),
        ("def rows(): 1", "", "'NoneType' object has no attribute 'rows'"),
    ],
)
def test_a_name_that_the_package_did_not_lose_is_not_called_removed(tmp_path, good, bad, message):
    assert advice(tmp_path, good, bad, message) == ""


@pytest.mark.parametrize(
    ("good", "notice"),
    [
        ('@checked\n@deprecated(\n    since="1",\n    message="Use read.",\n)\ndef load(): 1\n', "Use read."),
        ('def load():\n    warn("Load is gone. " "Use read.", DeprecationWarning)\n    1\n', "Load is gone. Use read."),
        ('class load:\n    def __init__(self):\n        warn("Use read.", FutureWarning)\n', "Use read."),
        (
            'def load():\n    """Loads.\n\n    .. deprecated:: 1\n        Use\n        read.\n\n    More."""\n',
            "Use read.",
        ),
        ('def load(old):\n    if old:\n        warn("old is deprecated")\n', None),
        ('@deprecated("Use read.")\ndef other(): 1\n@documented("It loads.")\ndef load(): 2\n', None),
        ('@deprecate_kwarg("old", "Use new instead.")\ndef load(): 1\n', None),
    ],
)
def test_a_removed_name_that_was_only_imported_is_told_with_what_its_code_announced(tmp_path, good, notice):
    quoted = f' The code of 1 says: "{notice}"' if notice else ""
    assert advice(tmp_path, good, "", NO_LOAD) == f"toy.load was removed in 2.{quoted}"


def test_a_name_that_a_newer_release_brings_is_not_called_removed(tmp_path):
    assert advice(tmp_path, LOAD, "", NO_LOAD, is_fix=True) == "toy.load is in 1, and not yet in 2."


@pytest.mark.parametrize(
    ("before", "after", "message", "expected"),
    [
        ("a, deep=1", "a", "fit() got an unexpected keyword argument 'deep'", "deep of toy.fit() was removed in 2."),
        ("a, deep=1", "a, depth=1", "fit() got an unexpected keyword argument 'deep'", "and depth took its place."),
        ("a", "a, b", "fit() missing 1 required positional argument: 'b'", "b of toy.fit() is required in 2."),
        ("a, b=1", "a, *, b=1", "fit() takes 1 positional argument but 2 were given", "only be given by name in 2."),
        ("a=1, b=False", "a=2, b=True", "the result is wrong", "False to True in 2. That may be unrelated."),
    ],
)
def test_a_changed_argument_is_told_in_one_line(tmp_path, before, after, message, expected):
    good, bad = (f"def fit(\n    {each}\n):\n    pass\n" for each in (before, after))
    said = advice(tmp_path, good, bad, message, "import toy as t\nx = t.fit(1)\nassert x")
    assert said.endswith(expected) and said.count("The ") == 1


@pytest.mark.parametrize(
    ("after", "ending"),
    [("self.catch = catch", "was removed in 2."), ("self.mix = catch", "and catch took its place.")],
)
def test_a_new_argument_takes_an_old_ones_place_only_if_it_is_used_alike(tmp_path, after, ending):
    good, bad = "def fit(self, mix=True):\n    self.mix = mix\n", f"def fit(self, catch=True):\n    {after}\n"
    message = "fit() got an unexpected keyword argument 'mix'"
    assert advice(tmp_path, good, bad, message, "import toy\ntoy.fit(1, mix=False)").endswith(ending)


@pytest.mark.parametrize(
    ("before", "after", "line", "expected"),
    [
        ("@property", "", "t.size + 1", "Table.size is a method in 2, and a property in 1. Call it."),
        ("", "@cached_property", "t.size()", "Table.size is a property in 2, and a method in 1. Drop the call."),
        ("@property", "", "t.size()", ""),
        ("", "@timed", "t.size()", ""),
    ],
)
def test_a_property_that_became_a_method_is_told(tmp_path, before, after, line, expected):
    good, bad = (f"class Table:\n    {each}\n    def size(self):\n        pass\n" for each in (before, after))
    assert advice(tmp_path, good, bad, "'int' object is not callable", line) == expected


def test_a_default_is_told_for_a_method_of_a_class_that_the_script_builds(tmp_path):
    good, bad = (f"class Table:\n    def sort(self, stable={each}):\n        pass\n" for each in (True, False))
    script = "from toy import Table\ntable = Table()\nassert table.sort({})"
    assert "Table.sort() changed from True to False" in advice(tmp_path / "a", good, bad, "", script.format(""))
    assert advice(tmp_path / "b", good, bad, "", script.format("stable=True")) == ""


@pytest.mark.parametrize(
    ("metadata", "url", "is_guessed"),
    [
        ("Project-URL: Change Log, https://toy.test/changes", "https://toy.test/changes", False),
        ("Home-page: https://github.com/o/toy", "https://github.com/o/toy/compare/v1.0...v2.0", True),
        ("Download-URL: https://github.com/o/toy/archive/2.0.zip", "https://github.com/o/toy/compare/1.0...2.0", False),
        ("\nSee https://b.test/changes and https://toy.test/en/changelog/.", "https://toy.test/en/changelog/", False),
        ("\nSee https://b.test/changelog and https://toy.test/exchanges.", None, None),
        ("Project-URL: Changelog, javascript:alert(1)", None, None),
    ],
)
def test_the_link_is_the_release_notes_or_else_the_comparison_of_the_tags(tmp_path, metadata, url, is_guessed):
    link = link_for(tree(tmp_path, "", metadata), ("1.0", "2.0"))
    assert (link and link.url, link and link.is_guessed) == (url, is_guessed)
