"""Shrinks the user's code: coarse edits first, since each of them spares the trials of many fine ones."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case
from repro.chains.shrink.code import blocks, expressions, functions, indirections, variables
from repro.chains.shrink.code.lifting import around, liftings
from repro.chains.shrink.code.modules import with_modules_inlined
from repro.chains.shrink.code.observing import Observed, Watched
from repro.chains.shrink.code.program import Edit, Invalid, Program, Stack
from repro.chains.shrink.code.statements import Statements, dead, swept

Proposal = Callable[[Program, Stack], Iterable[Edit]]
_MOST_ROUNDS = 30


class Editor:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self._refused: set[tuple[str, str]] = set()
        self._dead: tuple[Program, Stack, set[str]] | None = None

    @property
    def program(self) -> Program:
        return self.bench.case.program

    @property
    def stack(self) -> Stack:
        return self.bench.hunt.stack_in(self.bench.history[-1])

    def coarsely(self) -> None:
        """What a few trials can do."""
        self._sweep()
        self._inline_modules()
        self._lift()
        self._drop_what_never_runs()
        self._until_nothing_changes(self._keep_the_likely, self._cut_the_failing_loose, self._flatten)

    def finely(self) -> None:
        self._until_nothing_changes(self._restructure, self._simplify)
        self._apply(variables.tidyings, "tidying")

    def _until_nothing_changes(self, *steps: Callable[[], None]) -> None:
        for _ in range(_MOST_ROUNDS):
            before = self.program
            for step in steps:
                step()
            if self.program == before:
                return

    def _sweep(self) -> None:
        if not self._attempt(lambda: swept(self.program, self.stack), "dropping unused code"):
            self._apply(dead, "dropping unused code")

    def _inline_modules(self) -> None:
        """What looks unused may be needed, as a function that its decorator registers is. So the second try has it."""
        if self.program.main and len(self.program.sources) > 1:
            with suppress(Invalid, RecursionError):
                whole = with_modules_inlined(self.program, self.bench.start.workdir)
                if not self._attempt(lambda: whole, "inlining modules") and whole.unbound <= self.program.unbound:
                    self.bench.attempt(self.bench.case.running(whole), "inlining modules")

    def _lift(self) -> None:
        """With the values that it was seen to get, the failing statement may need nothing of the rest."""
        if not (failing := self.bench.hunt.failing) or not any(liftings(self.program, failing)):
            return
        programs, watched = [self.program], Watched(self.program, self.stack)
        if watched.has_variables(near := around(self.program, failing)) and (sides := self._observed(watched, 0, 1)):
            with suppress(Invalid):
                programs.insert(0, self.program.edited(watched.constants(sides[0], sides[1], near)))
        for lifted in (each for program in programs for each in liftings(program, failing)):
            if self._attempt(partial(swept, lifted, frozenset([failing])), "lifting the failing statement"):
                return

    def _restructure(self) -> None:
        self._until_nothing_changes(self._drop_statements, self._inline_modules, self._loosen, self._flatten)

    def _loosen(self) -> None:
        self._put_in_values(None)
        self._apply(blocks.single_turns, "unwrapping blocks")
        self._apply(indirections.spellings, "spelling out calls")

    def _drop_what_never_runs(self) -> None:
        watched = Watched(self.program, self.stack)
        if sides := self._observed(watched, 1):
            edits, what = list(watched.unrun(*sides)), "dropping code that never runs"
            if not self._attempt(lambda: watched.program.edited(edits), what):
                self._apply(lambda *_: watched.unrun(*self._observed(watched, 0, 1)), what)

    def _keep_the_likely(self) -> None:
        """Most of a script gives the failing statement no value, so that is searched apart, and in long strides."""
        statements = Statements(self.program, self.stack)
        self._keep(statements, statements.likely, is_hopeful=True)

    def _drop_statements(self) -> None:
        statements = Statements(self.program, self.stack)
        self._keep(statements, statements.failing, is_hopeful=False)

    def _keep(self, statements: Statements, certain: frozenset[str], is_hopeful: bool) -> None:
        base, parts = self.bench.case, [key for key in statements.all if key not in certain]
        label = ("statements", "\n".join(statements.label(key) for key in parts))
        if is_hopeful and label in self._refused:
            return
        kept = self.bench.thin(
            parts,
            lambda kept: self._case(base, lambda: statements.only(certain | kept)),
            "dropping statements",
            None if is_hopeful else max(len(parts) // 4, 1),
            statements.needs,
        )
        self._refused.add(("statements", "\n".join(statements.label(key) for key in parts if key in kept)))

    def _cut_down(self) -> None:
        """What is printed has to stay printed."""
        stack = frozenset() if self.bench.hunt.failure.kind == "output" else self.stack
        self._apply(lambda program, _: expressions.cores(program, stack), "cutting statements down", is_hopeful=False)

    def _cut_the_failing_loose(self) -> None:
        self._cut_down()
        self._put_in_values(self.stack)

    def _flatten(self) -> None:
        self._apply(blocks.unwrappings, "unwrapping blocks")
        self._apply(functions.inlinings, "inlining functions")
        self._apply(variables.aliases, "inlining variables")

    def _simplify(self) -> None:
        self._cut_down()
        self._apply(expressions.columns, "dropping arguments", is_hopeful=False)
        self._apply(expressions.omissions, "dropping arguments", is_hopeful=False)
        self._apply(expressions.simplifications, "simplifying expressions", is_hopeful=False)
        self._apply(variables.substitutions, "inlining variables")

    def _put_in_values(self, only: Stack | None) -> None:
        watched = Watched(self.program, self.stack)
        if watched.has_variables(only) and (sides := self._observed(watched, 0, 1)):
            self._apply(lambda *_: watched.constants(sides[0], sides[1], only), "putting in values")

    def _observed(self, watched: Watched, *sides: int) -> list[Observed]:
        with suppress(Invalid):
            trials = self.bench.watch(replace(self.bench.case, program=watched.telling()), *sides)
            return [Observed.of(trial.outcome.notes) for trial in trials]
        return []

    def _apply(self, proposal: Proposal, what: str, is_hopeful: bool = True) -> None:
        """The minimiser finds the edits that have to stay unmade. A hopeful search starts by making all."""
        base = self.bench.case
        edits = [edit for edit in proposal(base.program, self.stack) if (what, edit.label) not in self._refused]

        def build(unmade: frozenset[str]) -> Case | None:
            made = (edit for nth, edit in enumerate(edits) if str(nth) not in unmade)
            return self._case(base, lambda: base.program.edited(made))

        unmade = self.bench.thin([str(nth) for nth in range(len(edits))][::-1], build, what, None if is_hopeful else 1)
        self._refused |= {(what, edits[int(nth)].label) for nth in unmade}

    def _attempt(self, edit: Callable[[], Program], what: str) -> bool:
        return self.bench.attempt(self._case(self.bench.case, edit), what)

    def _case(self, base: Case, edit: Callable[[], Program]) -> Case | None:
        """Without what the edit has left unused. None, at no cost of a trial, if it cannot run."""
        if not self._dead or self._dead[0] is not base.program:
            self._dead = base.program, self.stack, {each.label for each in dead(base.program, self.stack)}
        try:
            program = swept(edit(), *self._dead[1:])
        except (Invalid, RecursionError):
            return None
        is_starred = any("import *" in source.text for source in program.sources.values())
        return replace(base, program=program) if is_starred or program.unbound <= base.program.unbound else None
