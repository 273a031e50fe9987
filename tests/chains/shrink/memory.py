"""A bench whose trials run in this process, against a toy library `shrinkee` with a good and a bad release."""

import contextlib
import importlib.util
import io
import sys
import traceback
import types
from textwrap import dedent
from unittest import mock

from repro.axes.axis import Setup
from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case, Start
from repro.chains.shrink.code.program import Program, Source
from repro.chains.shrink.scripts import Editor
from repro.engine.trials import Spot, Trial
from repro.runners.outcome import Outcome
from repro.runners.place import PAYLOAD
from repro.scenario.model import Scenario
from repro.verdict.failure import Failure
from repro.verdict.oracle import Reading
from repro.verdict.tracebacks import Frame
from tests.engine.memory import lock

LIBRARY = """
class Box:
    def __init__(self, *members, label=None):
        self.members = list(members)
    def add(self, member):
        self.members.append(member)
    def seal(self):
        if BAD and self.members:
            raise ValueError("cannot seal a box that holds something")
class Base:
    def __init__(self, strict=False):
        if BAD and strict:
            self.size()
def parse(text, strict=False):
    if BAD and "-" in text:
        raise ValueError(f"cannot parse {text}")
    return text
def total(numbers):
    return sum(numbers) + BAD
"""
SPOTS = Spot("release", "shrinkee", "1"), Spot("release", "shrinkee", "2")


def program_of(main, **modules):
    texts = {"main.py": main, **{f"{name.replace('_0_', '/')}.py": text for name, text in modules.items()}}
    return Program({name: Source.read(name, dedent(text).lstrip("\n")) for name, text in texts.items()}, "main.py")


class _Finder:
    def __init__(self, program):
        self.sources = program.sources

    def _file(self, name):
        stem = name.replace(".", "/")
        return next((file for file in (f"{stem}.py", f"{stem}/__init__.py") if file in self.sources), None)

    def find_spec(self, name, *_):
        file = self._file(name)
        return file and importlib.util.spec_from_loader(name, self, is_package=file.endswith("__init__.py"))

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        file = self._file(module.__name__)
        exec(compile(self.sources[file].text, file, "exec"), vars(module))


def run(program, is_bad):
    """Its failures, and what the probe noted."""
    notes, library, probe = [], types.ModuleType("shrinkee"), types.ModuleType("_repro_values")
    exec(LIBRARY, vars(library))
    library.BAD = is_bad
    noting = types.SimpleNamespace(note=lambda kind, **fields: notes.append({"kind": kind, **fields}))
    modules = {"shrinkee": library, "_repro_values": probe, "_repro_payload.notes": noting}
    with mock.patch.dict(sys.modules, modules), mock.patch.object(sys, "meta_path", [_Finder(program), *sys.meta_path]):
        exec(_PROBE, vars(probe))
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                exec(compile(program.sources[program.main].text, program.main, "exec"), {"__name__": "__main__"})
        except Exception as error:
            frames = tuple(Frame(*each[:3]) for each in traceback.extract_tb(error.__traceback__))
            place = tuple(frame for frame in frames if frame.file in program.sources)
            return (Failure("exception", type(error).__name__, str(error), frames=frames, place=place),), notes
    return (), notes


_PROBE = compile((PAYLOAD / "startup/_repro_values.py").read_text(), "probe", "exec")


class MemoryBench(Bench):
    """`behaviour(case, is_bad)` gives a trial's failures and notes."""

    def __init__(self, case, behaviour):
        self.behaviour, self.runs = behaviour, {}
        start = Start("run", case, SPOTS, behaviour(case, True)[0][0], 1)
        folders = types.SimpleNamespace(setups=lambda case: (case.good, case.bad), of=lambda _: None)
        super().__init__(start, types.SimpleNamespace(report=lambda *_: None), folders)
        assert self.attempt(case, "checking both sides")

    def _run(self, case, setup, side, nth):
        key = repr(([source.text for source in case.program.sources.values()], setup, side))
        if key not in self.runs:
            failures, notes = self.behaviour(case, bool(side))
            self.runs[key] = Trial(key, SPOTS[side], None, Outcome(notes=tuple(notes)), Reading(None, failures))
        return self.runs[key]


def case_of(program=None, locks=None, **keys):
    scenario = Scenario.model_validate(keys or {"script": "main.py"})
    sides = [Setup(scenario, each, "shrinkee") for each in locks or (lock(shrinkee=1), lock(shrinkee=2))]
    return Case(*sides, program or Program({}))


def shrunk(main, **modules):
    """The lines that are left of a script and its modules."""
    bench = MemoryBench(case_of(program_of(main, **modules)), lambda case, is_bad: run(case.program, is_bad))
    editor = Editor(bench)
    editor.coarsely()
    editor.finely()
    program = bench.case.program
    assert not run(program, False)[0] and run(program, True)[0][0].type == bench.start.failure.type
    return [line for line in program.sources["main.py"].text.splitlines() if line]
