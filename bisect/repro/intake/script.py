"""Lifts the reporter's Python code out of a report, with or without fences around it. Nothing is run."""

import ast
import builtins
import re
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from repro.intake.lines import Fact, Line
from repro.scenario.names import package_name
from repro.scenario.scripts.code import parsed

_IMPORT = re.compile(r"\s*(?:import [\w.]+(?: as \w+)?(?:, ?[\w.]+(?: as \w+)?)*\s*(?:[;#].*)?$|from [\w.]+ import \S)")
_PYTHON_FENCES = ("python", "py", "python3", "pycon", "ipython")
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.:?|In \[\d+\]:)(?: |$)")
_ONE_LINER = re.compile(r"\bpython[\d.]* -c ([\"'])((?:import|from) .*)\1")
_TOKEN = re.compile(r"\"\"\"|'''|\\.|[\"'#()\[\]{}]")
_MOST_CHARACTERS = 200_000
_CARRIES_ON = re.compile(r"(?:else|elif|except|finally)\b")
_OPENS_A_BLOCK = re.compile(r"(?:def \w+\(.*|class \w.*|for \w.* in .*|(?:if|with) \S*[_.(].*|else|try|except.*):\n")
_NOTEBOOK_ONLY = re.compile(r"[!%]{1,2}[a-z]")
STRAIGHT = {0x201C: '"', 0x201D: '"', 0x2018: "'", 0x2019: "'"}


@dataclass(frozen=True)
class Script:
    text: str
    lines: tuple[Line, ...]
    imports: tuple[Fact[str], ...]
    """The packages that it imports, outside the standard library."""
    undefined: tuple[str, ...]
    """Names that it uses and never binds: the reporter left something out."""
    parses: bool


@dataclass(frozen=True)
class Snippet:
    rows: tuple[tuple[Line, str], ...]

    @property
    def text(self) -> str:
        return textwrap.dedent("\n".join(code for _, code in self.rows)).strip("\n") + "\n"

    @property
    def has_imports(self) -> bool:
        return any(_IMPORT.match(code) for _, code in self.rows)


def find_script(lines: Sequence[Line]) -> Script | None:
    """The first code with imports, and the pieces after it that build on it. `lines` hold no traceback."""
    snippets = [snippet for snippet in _snippets(lines) if len(snippet.text) <= _MOST_CHARACTERS][:50]
    if not snippets:
        return None
    start = next((index for index, snippet in enumerate(snippets) if snippet.has_imports), 0)
    text, rows = snippets[start].text, list(snippets[start].rows)
    tree = _parse(text)
    for snippet in snippets[start + 1 :]:
        piece = _parse(snippet.text)
        if tree is None or piece is None or len(text) > _MOST_CHARACTERS:
            break
        needed = set(undefined_in(piece))
        whole = _parse(f"{text}\n{snippet.text}")
        # A piece that binds the same names again is a variant or a workaround, and one that stands alone is another's.
        if whole is None or not needed or needed & set(undefined_in(whole)) or _assigned(piece) & _assigned(tree):
            break
        text, tree, rows = f"{text}\n{snippet.text}", whole, [*rows, *snippet.rows]
    if tree is not None and not parse_as_typed(text):
        text = text.translate(STRAIGHT)
    used = tuple(line for line, code in rows if code.strip())
    return Script(text, used, _imports(rows), undefined_in(tree) if tree else (), tree is not None)


def _snippets(lines: Sequence[Line]) -> Iterator[Snippet]:
    for block, group in groupby(lines, key=lambda line: line.block):
        run = list(group)
        rows = [(line, f"# {line.raw}" if _NOTEBOOK_ONLY.match(line.raw) else line.raw.rstrip()) for line in run]
        if any(line.raw.lstrip().startswith((">>> ", "In [")) for line in run):
            typed = [(line, line.raw[prompt.end() :]) for line in run if (prompt := _PROMPT.match(line.raw))]
            if _is_code(_parse(Snippet(tuple(typed)).text)):
                yield Snippet(tuple(typed))
                continue
        whole = Snippet(tuple(rows))
        tree = _parse(whole.text) if block else None
        if _is_code(tree) or (block and tree is None and run[0].language in _PYTHON_FENCES and _is_broken(whole)):
            yield whole
        else:
            yield from unfenced(rows)


def _is_broken(snippet: Snippet) -> bool:
    """Whether a fence that does not parse is faulty code, and not sound code with its output under it."""
    sound = next(unfenced(snippet.rows), None)
    rest = snippet.rows if sound is None else [row for row in snippet.rows if row[0].number > sound.rows[-1][0].number]
    return snippet.has_imports and any(re.match(r"\s*(?:def |class |for |with |\w+ = )", code) for _, code in rest)


def unfenced(rows: Sequence[tuple[Line, str]]) -> Iterator[Snippet]:
    """Runs of statements that start with an import and end where the prose starts again."""
    at = 0
    while at < len(rows):
        line, code = rows[at]
        if one_liner := _ONE_LINER.search(code[:4000]):
            yield Snippet(((line, one_liner[2]),))
        if not _IMPORT.match(code[:400]):
            at += 1
            continue
        margin = len(code) - len(code.lstrip())
        start = end = at
        while at < len(rows):
            if not rows[at][1].strip() or rows[at][1].lstrip().startswith("#"):
                at += 1
                continue
            first, at = at, statement_end(rows, at, margin)
            statement = Snippet(tuple(rows[first:at]))
            if not _is_code(_parse(statement.text)) and not _lost_its_indentation(statement):
                break
            end = at
        if end > start:
            yield Snippet(tuple(rows[start:end]))


def _lost_its_indentation(statement: Snippet) -> bool:
    """A browser drops the spaces of code that was pasted without a fence. The rest of it is still worth saving."""
    return _OPENS_A_BLOCK.fullmatch(statement.text[:200]) is not None


def statement_end(rows: Sequence[tuple[Line, str]], start: int, margin: int) -> int:
    """The index after the last row of the top-level statement that starts at `start`."""
    depth, quote, joined, end = 0, "", False, start + 1
    for at in range(start, len(rows)):
        code = rows[at][1]
        body = code.lstrip()
        if not quote and (not body or body.startswith("#")):
            continue
        at_margin = len(code) - len(body) <= margin
        if at > start and at_margin and not (depth > 0 or quote or joined or _CARRIES_ON.match(body)):
            break
        for token in _TOKEN.findall(code):
            if quote:
                quote = "" if token.startswith(quote) else quote
            elif token == "#":
                break
            elif token[0] in "\"'":
                quote = token
            else:
                depth += (token in "([{") - (token in ")]}")
        quote = quote if len(quote) == 3 else ""
        joined, end = code.endswith("\\") or body.startswith("@"), at + 1
    return end


def _is_code(tree: ast.Module | None) -> bool:
    """Some prose parses too: `gives`, `[user]`, `Python: 3.8`, `torch==2.1`, `Output (truncated)`."""
    for statement in tree.body if tree else ():
        if isinstance(statement, ast.Expr):
            if isinstance(call := statement.value, ast.Call) and not re.fullmatch(
                r"[A-Z][a-z]+", getattr(call.func, "id", "")
            ):
                return True
        elif not isinstance(statement, ast.AnnAssign) or statement.value is not None:
            return True
    return False


def parse_as_typed(text: str) -> ast.Module | None:
    return parsed(text) if len(text) <= _MOST_CHARACTERS else None


def _parse(text: str) -> ast.Module | None:
    return parse_as_typed(text) or (None if text.isascii() else parse_as_typed(text.translate(STRAIGHT)))


def _assigned(tree: ast.Module) -> set[str]:
    """The names that get a new value at the top level. `model = wrap(model)` builds on the old one."""
    names: set[str] = set()
    for node in tree.body:
        if isinstance(node, ast.Assign):
            read = {name.id for name in ast.walk(node.value) if isinstance(name, ast.Name)}
            names |= {target.id for target in node.targets if isinstance(target, ast.Name)} - read
    return names


def undefined_in(tree: ast.Module) -> tuple[str, ...]:
    bound, used = {*dir(builtins), "__file__"}, []
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            used.append(node.id)
        elif isinstance(node, ast.alias):
            bound.add(node.asname or node.name.partition(".")[0])
        elif not isinstance(node, ast.keyword):
            bound.update(getattr(node, field, "") for field in ("id", "arg", "name"))
    return () if "*" in bound else tuple(dict.fromkeys(name for name in used if name not in bound))


def _imports(rows: Sequence[tuple[Line, str]]) -> tuple[Fact[str], ...]:
    found: dict[str, Fact[str]] = {}
    for line, code in rows:
        for statement in filter(_IMPORT.match, code[:400].split(";")):
            words = statement.partition("#")[0].split(maxsplit=1)
            for module in words[1].split(",") if words[0] == "import" else words[1:]:
                top = re.match(r"\s*(google\.\w+|\w*)", module)
                if top and top[1] and top[1] not in sys.stdlib_module_names:
                    found.setdefault(package_name(top[1]), Fact(package_name(top[1]), line))
    return tuple(found.values())
