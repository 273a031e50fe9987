import ast
from textwrap import dedent

import pytest

from repro.chains.shrink.code.expressions import omissions, simplifications
from repro.chains.shrink.code.formatting import formatted
from repro.chains.shrink.code.modules import with_modules_inlined
from repro.chains.shrink.code.program import Edit, Source, gone, origin_of, statements
from repro.chains.shrink.hunt import Hunt
from repro.verdict.oracle import Reading
from tests.chains.shrink.memory import case_of, program_of, run, shrunk
from tests.command_line import CHECKOUT


def test_a_call_deep_in_a_loop_is_left_with_the_value_that_broke_it():
    assert shrunk("""
        import json, shrinkee
        def newest(texts):
            for text in texts:
                if text:
                    yield shrinkee.parse(text.strip(), strict=True)
        def main():
            print(list(newest(json.loads('["1", "2", " 3-x "]'))))
        if __name__ == "__main__":
            main()
    """) == ["import shrinkee", "shrinkee.parse('3-x')"]


def test_classes_and_modules_dissolve_around_an_object_that_has_no_spelling():
    store = """
        import shrinkee
        class Store:
            def __init__(self, label):
                self.box = shrinkee.Box(label=label)
                self.count = 0
            def put(self, thing):
                self.count += 1
                self.box.add(thing)
            def close(self):
                try:
                    self.box.seal()
                finally:
                    print("closed")
    """
    main = """
        import store as storage
        def fill(store, things):
            for thing in things:
                store.put(thing * 2)
            return store
        fill(storage.Store("mine"), range(5)).close()
    """
    assert shrunk(main, store=store) == ["import shrinkee", "box = shrinkee.Box()", "box.add(0)", "box.seal()"]


def test_an_assertion_keeps_what_makes_it_pass_on_the_good_side():
    lines = shrunk("""
        import shrinkee
        numbers = [n * n for n in range(2)]
        unused = sorted(numbers)
        result = shrinkee.total(numbers)
        print(result)
        assert result == 1, "the total is off"
    """)
    assert lines == ["import shrinkee", "assert shrinkee.total([1]) == 1, 'the total is off'"]


def test_a_method_that_only_the_library_calls_stays():
    lines = shrunk("""
        import shrinkee
        class Mine(shrinkee.Base):
            def __init__(self):
                super().__init__(strict=True)
                self.letters = "abc"
            def size(self):
                return len(self.letters)
            def other(self):
                return 1
        print(Mine().other())
    """)
    assert len(lines) == 5 and "Mine(strict=True)" in lines and "other" not in "".join(lines)


def test_the_same_error_from_another_statement_is_not_the_hunted_one():
    program = program_of("import shrinkee\nshrinkee.parse('a-b')\nshrinkee.parse('a-b')\n")
    hunt = Hunt(run(program, True)[0][0], program)

    def verdict_without(nth):
        edited = program.edited([Edit("main.py", "", {program.sources["main.py"].tree.body[nth]: gone})])
        return hunt.oracle(case_of(edited)).judge(Reading(None, run(edited, True)[0])).verdict

    assert (verdict_without(1), verdict_without(2)) == ("skip", "bad")


def test_the_same_check_from_another_caller_is_not_the_hunted_one():
    program = program_of("""
        import shrinkee
        def check(number):
            assert shrinkee.total([number]) == number
        check(1)
        check(2)
    """)
    edited = program.edited([Edit("main.py", "", {program.sources["main.py"].tree.body[2]: gone})])
    oracle = Hunt(run(program, True)[0][0], program).oracle(case_of(edited))
    assert oracle.judge(Reading(None, run(edited, True)[0])).verdict == "skip"


def test_inlined_modules_keep_their_names_apart_and_their_order():
    program = program_of(
        """
        import pkg.first
        from pkg import second as other, ORDER
        from flat import *
        NAME = "main"
        assert (NAME, pkg.first.name(), other.name(), starred) == ("main", "first", "second", 3)
        assert ORDER == ["first", "second"]
        """,
        pkg_0___init__="ORDER = []",
        pkg_0_first="from . import ORDER\nORDER.append('first')\nNAME = 'first'\ndef name(): return NAME",
        pkg_0_second="import pkg\npkg.ORDER.append('second')\nNAME = 'second'\ndef name(): return NAME",
        flat="from __future__ import annotations\nstarred = 3\nif __name__ == '__main__': raise SystemExit",
    )
    assert not run(program, False)[0]
    whole = with_modules_inlined(program, ".")
    assert list(whole.sources) == ["main.py"] and not run(whole, False)[0]


def test_a_module_is_inlined_with_the_function_that_only_its_decorator_keeps():
    commands = """
        import shrinkee
        box = shrinkee.Box()
        @box.add
        def command():
            pass
        def test():
            box.seal()
    """
    lines = shrunk("from commands import test\ntest()", commands=commands)
    assert "@box.add" in lines and lines[-1] == "box.seal()"


def test_a_command_line_or_a_deletion_is_never_edited_in_part():
    program = program_of(
        "import os, shutil, subprocess as s\nshutil.rmtree(os.path.join('/a', 'b'))\ns.run(['rm', 'b'])"
    )
    edits = [*omissions(program, frozenset()), *simplifications(program, frozenset())]
    for edit in edits:
        assert program.edited([edit]).sources["main.py"].text.count("'b'") == 2


@pytest.mark.parametrize("name", ["engine/stage.py", "cli/signals.py", "chains/shrink/code/blocks.py"])
def test_formatting_keeps_each_statement_and_its_origin(name):
    source = Source.read("main.py", (CHECKOUT / "bisect/repro" / name).read_text())
    again = formatted(program_of(source.text).edited([Edit("main.py", "")])).sources["main.py"]
    assert [origin_of(each) for each in statements(again.tree)] == [origin_of(each) for each in statements(source.tree)]
    assert '"' in again.text and ast.unparse(again.tree) == ast.unparse(source.tree)


HIDDEN_CALLS = {
    "a registry and a base class": """
        KINDS = {}
        def register(kind):
            KINDS["plain"] = kind
            return kind
        class Task:
            def __init__(self):
                self.box = shrinkee.Box()
        @register
        class Plain(Task):
            def finish(self):
                self.box.seal()
        task = KINDS["plain"]()
        task.box.add(1)
        task.finish()
    """,
    "coroutines": """
        async def fill(box):
            box.add(1)
        async def main():
            box = shrinkee.Box()
            await fill(box)
            box.seal()
        asyncio.run(main())
    """,
    "a context manager": """
        @contextlib.contextmanager
        def boxed():
            box = shrinkee.Box()
            yield box
            box.seal()
        with boxed() as box:
            box.add(1)
    """,
    "map": """
        def close(box):
            box.seal()
        box = shrinkee.Box()
        box.add(1)
        list(map(close, [box]))
    """,
}


@pytest.mark.filterwarnings("ignore:coroutine")
@pytest.mark.parametrize("way", HIDDEN_CALLS)
def test_what_only_leads_to_the_call_dissolves(way):
    lines = shrunk("import asyncio, contextlib, shrinkee" + dedent(HIDDEN_CALLS[way]))
    assert lines == ["import shrinkee", "box = shrinkee.Box()", "box.add(1)", "box.seal()"]


def test_an_error_of_the_users_own_keeps_its_cause_and_a_plain_message():
    lines = shrunk("""
        import shrinkee
        found = {}
        for key, text in {"a": "2-3"}.items():
            try:
                found[key] = shrinkee.parse(text)
            except ValueError as error:
                raise KeyError(f"bad {key}") from error
    """)
    assert lines[2::2] == ["    shrinkee.parse('2-3')", "    raise KeyError('bad a') from error"]
