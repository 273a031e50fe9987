import ast
import inspect
import subprocess
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.explain.code.carrying import Carrier, needs_among
from repro.explain.code.delta import Delta
from repro.explain.code.hunks import BAD, GOOD
from repro.explain.code.mixes import excerpt, mixed, patch_of
from repro.explain.code.ranking import Clues, Place, ranked
from repro.explain.code.runs import Call, Run
from repro.explain.code.syntax import meaning
from tests.explain.trees import sides

INIT = "toy/__init__.py"


def delta_of(folder, good, bad):
    return Delta(sides(folder, good, bad))


def names(delta):
    return [hunk.name for hunk in delta.hunks(delta.paths)]


def undone(delta, name):
    """The bad side's files with one change undone, and what was carried along."""
    chosen = [hunk for hunk in delta.hunks(delta.paths) if hunk.name == name]
    carried = Carrier(delta, BAD, delta.paths, ()).carried(chosen)
    return mixed(delta, BAD, [*chosen, *carried]), sorted(hunk.name for hunk in carried)


def test_comments_docstrings_formatting_and_the_order_of_definitions_are_no_change(tmp_path):
    good = '"""Old."""\nimport a\nimport b\ndef f(x, y=1):\n    "Old."\n    return g(x, "s")\nclass C:\n    n = 1\n'
    bad = "import b\nimport a\nclass C:\n\tn = (1)\n\n\ndef f(\n  x,\n  y=1,\n):\n    # New.\n    return g(\n x, 's')"
    assert names(delta_of(tmp_path, good, bad)) == []


def test_a_hunk_is_named_for_its_function_or_for_what_its_statement_defines(tmp_path):
    text = """
        LIMIT = {0}
        class Table:
            size = {0}
            async def sort(self):
                def key():
                    return {0}
        if LIMIT:
            def late():
                return {0}
        print({0})
    """
    delta = delta_of(tmp_path, text.format(1), text.format(2))
    assert names(delta) == ["LIMIT", "Table.size", "Table.sort", "late", "<module>"]


def test_a_long_statement_that_changed_in_two_places_is_two_hunks(tmp_path):
    delta = delta_of(tmp_path, "N = [\n  1,\n  2,\n  3,\n  4,\n]\n", "N = [\n  2,\n  3,  # Odd.\n  4,\n  5,\n]\n")
    assert [[part.text.strip() for part in hunk.parts] for hunk in delta.file(INIT).hunks] == [["1,", ""], ["", "5,"]]


def test_a_signature_that_gained_annotations_is_a_hunk_for_each_parameter(tmp_path):
    good = "def f(\n    a,\n    b=1,\n    old=2,\n):\n    pass\n"
    bad = "def f(\n    a: int,\n    b: list[\n        int\n    ] = 3,\n) -> None:\n    pass\n"
    hunks = delta_of(tmp_path, good, bad).file(INIT).hunks
    found = [(*("".join(part.text.split()) for part in hunk.parts), hunk.is_typing) for hunk in hunks]
    assert found == [("a,", "a:int,", True), ("b=1,old=2,", "b:list[int]=3,", False), ("):", ")->None:", True)]


def test_deleting_a_name_carries_its_definition(tmp_path):
    delta = delta_of(tmp_path, "_spare = 1\nkept = 1\ndel _spare\n", "kept = 1\n")
    assert undone(delta, "<module>")[1] == ["_spare"]


def test_code_that_this_python_cannot_parse_is_compared_by_its_lines(tmp_path):
    text = "def f():\n    new syntax\n    # {0}\n    x\n    return {0}\n"
    delta = delta_of(tmp_path, text.format(1), text.format(2))
    assert names(delta) == ["f"]
    assert undone(delta, "f")[0].files[INIT].endswith(b"# 2\n    x\n    return 1\n")


def test_an_undo_carries_the_names_imports_and_modules_that_it_needs_and_no_others(tmp_path):
    good = {
        "__init__.py": """
            from .text import clean, unused
            DOCS = {}
            DOCS["parse"] = "Parses."
            class Legacy:
                pass
            def spare():
                pass
            def parse(text):
                return Legacy, clean(text), DOCS["parse"]
        """,
        "text.py": "from .tables import TABLE\ndef clean(text):\n    return TABLE\ndef unused():\n    pass\nnew = 1\n",
        "tables.py": "TABLE = 1\n",
    }
    bad = {
        "__init__.py": "from .text import new\nDOCS = {}\ndef parse(text):\n    return new\n",
        "text.py": "new = 1\n",
    }
    mix, carried = undone(delta_of(tmp_path, good, bad), "parse")
    assert carried == ["<module>", "DOCS['parse']", "Legacy", "TABLE", "clean", "clean"]
    assert b"import new" in mix.files[INIT] and mix.files["toy/tables.py"] == b"TABLE = 1\n"


def test_a_hunk_needs_the_one_that_binds_its_variable(tmp_path):
    delta = delta_of(tmp_path, "def f():\n    a = 1\n    g()\n    return a\n", "def f():\n    g()\n    return 1 + 1\n")
    binds, uses = delta.file(INIT).hunks
    assert needs_among(delta, [binds, uses], BAD) == {uses.key: {binds.key}}
    assert needs_among(delta, [binds, uses], GOOD) == {binds.key: {uses.key}}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_the_patch_turns_the_bad_tree_into_the_mix_however_the_file_was_saved(tmp_path, ending, mark):
    texts = ("from .new import n\ndef f():\n\x0c\n    return n, 'é'", "def f():\n\x0c\n    return 2")
    good, bad = (mark + text.replace("\n", ending).encode() for text in texts)
    delta = delta_of(tmp_path, {"__init__.py": good, "new.py": "n = 1"}, {"__init__.py": bad})
    mix, _ = undone(delta, "f")
    patch = patch_of(delta, BAD, mix).encode()
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=tmp_path / "bad", check=True)
    assert {path: (tmp_path / "bad" / path).read_bytes() for path in mix.files} == mix.files
    assert meaning(ast.parse(mix.files[INIT])) == meaning(ast.parse(good))


def test_an_excerpt_has_each_sides_own_line_numbers_and_only_context_that_both_have():
    old, new = "a\nsame\nold\nend\nx\n", "a\r\nadded\r\nsame\r\nnew\r\nend\r\ny\r\n"
    assert excerpt(old, new, [(2, 3, 3, 4)]) == "@@ -2,3 +3,3 @@\n same\n-old\n+new\n end\n"
    both = excerpt(old, new, [(2, 3, 3, 4), (1, 1, 1, 2)])
    assert both == "@@ -1,4 +1,5 @@\n a\n+added\n same\n-old\n+new\n end\n"


SOURCE = inspect.getsource(textwrap.TextWrapper._wrap_chunks) + inspect.getsource(
    textwrap.TextWrapper._handle_long_word
)


def _edited(picks):
    module = ast.parse(f"class C:\n{SOURCE}")
    for pick in picks:
        fields = (getattr(node, name, None) for node in ast.walk(module) for name in ("body", "orelse"))
        blocks = [each for each in fields if isinstance(each, list) and each][2:]
        block = blocks[pick % len(blocks)]
        at = pick // 100 % len(block)
        block[at : at + 1] = [[], [block[at], ast.parse("z = 1").body[0]], ast.parse("try: y\nfinally: z").body][
            pick % 3
        ]
        block[:] = block or [ast.Pass()]
    return ast.unparse(module)


@settings(max_examples=25)
@given(*[st.lists(st.integers(0, 10_000), max_size=5)] * 2)
def test_taking_every_hunk_gives_the_other_side_and_taking_one_is_well_formed(tmp_path_factory, first, second):
    texts = _edited(first), _edited(second)
    delta = delta_of(tmp_path_factory.mktemp("trees"), *texts)
    for base in (GOOD, BAD) if (hunks := delta.file(INIT).hunks) else ():
        assert meaning(ast.parse(mixed(delta, base, hunks).files[INIT])) == meaning(ast.parse(texts[1 - base]))
        assert all(mixed(delta, base, [hunk]) for hunk in hunks)


def test_the_traceback_and_the_message_rank_first_then_where_the_calls_part_and_what_never_ran_is_left_out(tmp_path):
    functions = ("plain", "parting", "raising", "load_weights", "idle")
    good, bad = ("".join(f"def {name}():\n    return {n}\n" for name in functions) for n in (1, 2))
    lines = {INIT: frozenset([2, 4, 6, 8])}
    runs = Run(lines), Run(lines, calls=(Call(INIT, 99, "only_here", INIT, 4),))
    clues = Clues([Place(INIT, BAD, 6)], "ValueError\nload_weights got nothing")
    suspects = ranked(delta_of(tmp_path, good, bad).file(INIT).hunks, runs, clues)
    assert [each.name for each in suspects] == ["raising", "load_weights", "parting", "plain"]


def test_a_missing_names_way_into_its_module_ranks_above_its_definition_and_an_import_that_never_runs(tmp_path):
    init = "LAZY = [\n    'save',\n{}]\nif TYPE_CHECKING:\n    from .io import save\n{}"
    good = {"__init__.py": init.format("    'load',\n", "    from .io import load\n"), "io.py": "def load():\n    1\n"}
    delta = delta_of(tmp_path, good, {"__init__.py": init.format("", ""), "io.py": ""})
    run = Run(
        {INIT: frozenset(), "toy/io.py": frozenset()}, {INIT: frozenset([1, 2, 3, 4]), "toy/io.py": frozenset([1])}
    )
    suspects = ranked(delta.hunks(delta.paths), (run, run), Clues(message="cannot import name 'load' from 'toy'"))
    assert [(each.path, each.name) for each in suspects] == [(INIT, "LAZY"), ("toy/io.py", "load")]


def test_the_frame_that_calls_what_the_good_side_never_does_ranks_above_the_other_frames(tmp_path):
    good, bad = ("".join(f"def {name}():\n    return {n}\n" for name in ("outer", "middle", "inner")) for n in (1, 2))
    lines = {INIT: frozenset([2, 4, 6])}
    early = tuple(Call(INIT, 100 + nth, f"new_{nth}", INIT, 90) for nth in range(20))
    runs = Run(lines), Run(lines, calls=(*early, Call(INIT, 99, "check", INIT, 4)))
    clues = Clues([Place(INIT, BAD, line) for line in (2, 4, 6)])
    assert ranked(delta_of(tmp_path, good, bad).file(INIT).hunks, runs, clues)[0].name == "middle"
