"""The programs that a report's pieces may add up to, the likeliest first."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from repro.intake.pastes import code
from repro.intake.pastes.aliases import conventional_imports
from repro.intake.pastes.blocks import Blocks, Piece
from repro.intake.pastes.commands import commanded
from repro.intake.pastes.program import SCRIPT, IsPackage, Program, tidied, with_files
from repro.journal.triage import Repair

_MOST_COMMANDS = 4
_MOST_PROGRAMS = 10


def programs_in(blocks: Blocks, is_package: IsPackage) -> list[Program]:
    written = [piece for piece in blocks.pieces if piece.form in ("code", "transcript")]
    commands = (commanded(typed, written, blocks, is_package) for typed in blocks.commands)
    found = _distinct([program for program in commands if program])[:_MOST_COMMANDS]
    found += _test_suite(written, blocks)
    found += _scripts(written, blocks, is_package)
    spoken = sorted((piece for piece in blocks.pieces if piece.form == "inline"), key=lambda piece: not _acts(piece))
    if not written or not any(map(_acts, written)):
        found += [_script([*written, piece], blocks, Repair("inline", piece.text.strip())) for piece in spoken[:3]]
    own = [piece for piece in blocks.pieces if piece.form == "traceback"]
    found += [_script([*written[:1], piece], blocks, Repair("traceback", piece.text.strip())) for piece in own[:1]]
    return _distinct(found)[:_MOST_PROGRAMS]


def _distinct(programs: Sequence[Program]) -> list[Program]:
    found: dict[object, Program] = {}
    for each in programs:
        found.setdefault((tuple(sorted(each.files.values())), each.args, each.command), each)
    return list(found.values())


def _test_suite(pieces: Sequence[Piece], blocks: Blocks) -> Iterator[Program]:
    """Tests that come with other named files, such as a `conftest.py`, need each in its place."""
    names = {piece.name for piece in pieces if piece.name} | blocks.files.keys()
    if len(names) > 1 and any(re.search(r"(?:^|/)(?:test_\w+|\w+_test)\.py$", name) for name in names):
        suite = Program(command=("python", "-m", "pytest", "-q"), tools=("pytest",), repairs=(Repair("pytest"),))
        yield with_files(suite, blocks, every=True)


def _scripts(pieces: Sequence[Piece], blocks: Blocks, is_package: IsPackage) -> Iterator[Program]:
    """All the pieces that can run as one, and then each with only those that it builds on."""
    imported = {module.partition(".")[0] for piece in pieces for module in code.imported_modules(piece.text)}
    pieces = [piece for piece in pieces if _module_of(piece) not in imported or is_package(_module_of(piece))]
    pieces = [piece for piece in pieces if not _is_a_listing(piece, pieces)]
    known = {name for piece in pieces for name in code.imports_by_name(piece.text)}
    joined: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: not _is_groundwork(piece, pieces)):
        bound = known.union(*(code.bound_names(each.text) for each in joined))
        unknown = [] if "*" in bound else [name for name in code.free_names(piece.text) if name not in bound]
        unknown = [name for name in unknown if not is_package(name) and not _is_conventional(name, piece)]
        # Code that builds something may lack an import. A lone call of what nothing defines is some output's repr.
        if _adds_to(joined, piece) and not (unknown and (joined or not piece.builds)):
            joined.append(piece)
    if joined:
        yield _script(joined, blocks)
    for piece in sorted(pieces, key=lambda piece: not (piece.builds and _acts(piece))):
        alone = Repair("one block", str(piece.line))
        yield _script(_with_its_needs(piece, pieces), blocks, *[alone] * (len(pieces) > 1))


def _is_a_listing(piece: Piece, pieces: Sequence[Piece]) -> bool:
    """Settings and variables, such as `ID=debian`, parse as assignments. No code reads them."""
    body, others = code.statements(piece.text), (each for each in pieces if each is not piece)
    read = {name for each in others for node in code.statements(each.text) for name in code.read_by(node)}
    is_plain = all(isinstance(node, ast.Assign) and isinstance(node.value, ast.Name | ast.Constant) for node in body)
    return is_plain and read.isdisjoint(code.bound_names(piece.text)) and "." not in "".join(_targets(body))


def _targets(body: Sequence[ast.stmt]) -> Iterator[str]:
    return (ast.unparse(target) for node in body for target in getattr(node, "targets", ()))


def _is_groundwork(piece: Piece, pieces: Sequence[Piece]) -> bool:
    """Whether earlier pieces use what only this one sets up, as when a template asks for the example last."""
    earlier = [each for each in pieces if each.line < piece.line]
    wanted = {name for each in earlier for name in code.free_names(each.text)}
    wanted -= {name for each in earlier for name in code.bound_names(each.text)}
    return bool(wanted & (code.bound_names(piece.text) - code.imports_by_name(piece.text).keys()))


def _is_conventional(name: str, piece: Piece) -> bool:
    return bool(conventional_imports(name, code.attributes_of(name, piece.text)))


def _acts(piece: Piece) -> bool:
    return any(not isinstance(node, ast.Import | ast.ImportFrom) for node in code.statements(piece.text))


def _adds_to(joined: Sequence[Piece], piece: Piece) -> bool:
    """The same session is often pasted once for each version."""
    seen = {ast.dump(node) for each in joined for node in code.statements(each.text)}
    new = [node for node in code.statements(piece.text) if ast.dump(node) not in seen]
    return any(not isinstance(node, ast.Import | ast.ImportFrom) or not _acts(piece) for node in new)


def _with_its_needs(piece: Piece, pieces: Sequence[Piece]) -> list[Piece]:
    """The nearest earlier piece that binds a name supplies it, or else the nearest later one."""
    chosen = [piece]
    earlier = [each for each in reversed(pieces) if each.line < piece.line]
    for other in (*earlier, *(each for each in pieces if each.line > piece.line)):
        wanted = set(code.free_names("\n".join(each.text for each in chosen)))
        supplied = code.bound_names(other.text)
        if wanted & (supplied - code.imports_by_name(other.text).keys()) or (wanted and "*" in supplied):
            chosen.insert(0, other)
    return chosen


def _script(pieces: Sequence[Piece], blocks: Blocks, *repairs: Repair) -> Program:
    text = code.without_version_reports("\n".join(piece.text for piece in pieces))
    lines = ", ".join(str(piece.line) for piece in pieces)
    done = [*repairs, *[Repair("joined", lines)] * (len(pieces) > 1), *tidied(pieces)]
    done += [Repair("awaited")] * ((runnable := code.awaited(text)) != text)
    return with_files(_called(Program({SCRIPT: runnable}, SCRIPT, repairs=tuple(done))), blocks)


def _module_of(piece: Piece) -> str:
    return re.split(r"[./]", piece.name or "")[0]


def _called(program: Program) -> Program:
    """With the tests that nothing calls, or a lone function that nothing does."""
    assert program.script
    text = program.files[program.script]
    body = code.statements(text)
    used = {name for node in body for name in code.read_by(node) - code.bound_by(node)}
    idle = [node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name not in used]
    tests = [node for node in idle if node.name.startswith("test")]
    classes = [node for node in body if isinstance(node, ast.ClassDef) and re.search(r"def test", ast.unparse(node))]
    needs_pytest = any(
        node.decorator_list or [arg.arg for arg in node.args.args] not in ([], ["self"]) for node in tests
    )
    if (classes and ".main(" not in text) or needs_pytest:
        command = ("python", "-m", "pytest", "-q", program.script)
        repairs = (*program.repairs, Repair("pytest"))
        return replace(program, script=None, command=command, tools=("pytest",), repairs=repairs)
    is_inert = not any(isinstance(node, ast.Expr | ast.If | ast.For | ast.With | ast.Assert | ast.Try) for node in body)
    plain = [node for node in idle if not node.decorator_list and len(node.args.args) == len(node.args.defaults)]
    for node in tests or (plain if is_inert else ()):
        # A method that was copied out of its class has the assertions of any test case.
        is_method = [arg.arg for arg in node.args.args] == ["self"]
        call, is_async = f"{node.name}({'unittest.TestCase()' * is_method})", isinstance(node, ast.AsyncFunctionDef)
        imports = "import unittest\n\n" * is_method + "import asyncio\n\n" * is_async
        text += f"\n\n{imports}{f'asyncio.run({call})' if is_async else call}\n"
        program = program.edited(program.script or "", text, Repair("called", node.name))
    return program
