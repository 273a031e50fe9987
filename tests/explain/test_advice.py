import pytest

from repro.describe.why import told
from repro.explain.advice.links import link_for
from repro.explain.advice.names import gone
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


def test_a_name_that_a_newer_release_brings_is_not_called_removed(tmp_path):
    assert advice(tmp_path, LOAD, "", NO_LOAD, is_fix=True) == "toy.load is in 1, and not yet in 2."


@pytest.mark.parametrize(
    ("before", "after", "message", "expected"),
    [
        ("a, deep=1", "a", "fit() got an unexpected keyword argument 'deep'", "deep of toy.fit() was removed in 2."),
        ("a, deep=1", "a, depth=1", "fit() got an unexpected keyword argument 'deep'", "and depth took its place."),
        ("a", "a, b", "fit() missing 1 required positional argument: 'b'", "b of toy.fit() is required in 2."),
        ("a, b=1", "a, *, b=1", "fit() takes 1 positional argument but 2 were given", "only be given by name in 2."),
        ("a=1, b=False", "a=2, b=True", "the result is wrong", "b of toy.fit() changed from False to True in 2."),
    ],
)
def test_a_changed_argument_is_told_in_one_line(tmp_path, before, after, message, expected):
    good, bad = (f"def fit(\n    {each}\n):\n    pass\n" for each in (before, after))
    said = advice(tmp_path, good, bad, message, "import toy as t\nx = t.fit(1)\nassert x")
    assert said.endswith(expected) and said.count("The ") == 1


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
        ("Project-URL: Changelog, javascript:alert(1)", None, None),
    ],
)
def test_the_link_is_the_release_notes_or_else_the_comparison_of_the_tags(tmp_path, metadata, url, is_guessed):
    link = link_for(tree(tmp_path, "", metadata), ("1.0", "2.0"))
    assert (link and link.url, link and link.is_guessed) == (url, is_guessed)
