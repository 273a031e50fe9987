"""Turns a command into a plain script where that keeps both sides true, and drops the files that nothing needs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case, folders_around
from repro.chains.shrink.code.modules import with_modules_inlined
from repro.chains.shrink.code.names import free_name
from repro.chains.shrink.code.program import Invalid, Program
from repro.chains.shrink.code.statements import making_folders, swept
from repro.chains.shrink.code.tests import Plan, as_script
from repro.engine.reducing import reduce

_PYTHON = re.compile(r"python[\d.]*")


def narrow_to_the_test(bench: Bench) -> None:
    if (case := bench.case).test and case.is_alone and any("pytest" in word for word in case.scenario.command or ()):
        test = "::".join([_from_workdir(case.program.main or "", bench), *case.test.split("::")[1:]])
        bench.attempt(case.setting(command=("pytest", test)), "running the one test")


def turn_into_a_script(bench: Bench) -> None:
    """With its modules inlined if that holds, and else with the folders that they are found in on the path."""
    for case, paths in _scripts(bench) if bench.case.scenario.command else ():
        with suppress(Invalid):
            whole = swept(with_modules_inlined(case.program, bench.start.workdir), bench.hunt.stack)
            if bench.attempt(replace(case, program=whole), "making it a script"):
                return
        own = case.scenario.env
        path = ":".join(filter(None, (*(_from_workdir(each, bench) for each in paths), own.get("PYTHONPATH"))))
        if bench.attempt(case.setting(env={**own, "PYTHONPATH": path}), "making it a script"):
            return


def drop_unread_files(bench: Bench) -> None:
    held = bench.history[-1]
    seen = [trial.outcome.seen for trial in (held.good, held.bad)]
    if all(seen):
        read = frozenset(look.name for each in seen if each for look in each.project if look.how in ("read", "named"))
        bench.attempt(held.case.only(read), "dropping files")


def drop_files(bench: Bench) -> None:
    case = bench.case
    bench.thin(sorted({*case.data, *case.program.sources} - {case.program.main or ""}), case.only, "dropping files")


def drop_folders(bench: Bench) -> None:
    """A script makes those that it needs by itself, so that it runs in any folder.

    No edit may follow: once a case makes a folder of the user's, one that removes it cannot be told from it.
    """
    case, what = bench.case, "dropping folders"
    given = folders_around((*case.data, *case.program.sources, f"{bench.start.workdir}/any"))
    parts = sorted(case.folders - given)
    needs = {name: folders_around([name]) - given for name in parts}

    def holds(kept: frozenset[str]) -> bool:
        return bench.attempt(replace(case, folders=kept), what, is_harmless=True)

    if parts:
        reduce(parts, holds, needs, len(parts))
    if (folders := bench.start.folders_of(bench.case)) and case.program.main and not case.scenario.command:
        with suppress(Invalid):
            program = making_folders(case.program, [_from_workdir(name, bench) for name in folders])
            bench.attempt(replace(case, program=program, folders=frozenset()), what, is_harmless=True)


def _scripts(bench: Bench) -> Iterator[tuple[Case, list[str]]]:
    case, workdir = bench.case, bench.start.workdir
    program, words = case.program, case.scenario.command or ()
    if case.test and "::" in case.test:
        stems = {PurePath(name).stem for name in (*program.sources, *case.data)}
        main = os.path.normpath(f"{workdir}/{free_name('reproducer', stems)}.py")
        with suppress(Invalid, SyntaxError):
            if (plan := _plan(bench)) and plan.file in program.sources:
                script = as_script(program, plan, main, bench.hunt.failure.type.endswith("Warning"))
                yield _running(bench, script, ()), [".", *plan.paths]
    elif program.main:
        names = [nth for nth, word in enumerate(words) if _names(word, program.main)]
        is_python = _PYTHON.fullmatch(PurePath(words[0]).name) or names == [0]
        yield _running(bench, program, words[names[0] + 1 :] if names and is_python else ()), [workdir]


def _names(word: str, file: str) -> bool:
    """As a path, or as the module after `-m`."""
    module = word.replace(".", "/")
    return f"/{file}".endswith((f"/{PurePath(word).name}", f"/{module}.py", f"/{module}/__main__.py"))


def _plan(bench: Bench) -> Plan | None:
    case = bench.case
    assert case.test
    plugins = ",".join(filter(None, (case.scenario.env.get("PYTEST_PLUGINS"), "_repro_fixtures")))
    (trial,) = bench.watch(case.setting(env={**case.scenario.env, "PYTEST_PLUGINS": plugins}), 1)
    noted = (
        Plan.noted(note) for note in trial.outcome.noted("test_plan") if note["test"] == case.test.partition(" (")[0]
    )
    return next(noted, Plan.of_unittest(case.program.main, case.test) if case.program.main else None)


def _running(bench: Bench, program: Program, arguments: tuple[str, ...]) -> Case:
    script = _from_workdir(program.main or "", bench)
    return replace(bench.case, program=program, test=None).setting(command=None, script=script, args=arguments)


def _from_workdir(path: str, bench: Bench) -> str:
    return os.path.relpath(path or ".", bench.start.workdir)
