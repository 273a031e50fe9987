"""Tells a script's form from its text, and gives its plain Python."""

import ast
import re
from dataclasses import replace
from itertools import takewhile
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repro.errors import BadInput
from repro.payload.showing.items import COLOUR
from repro.scenario.model import requirement_name
from repro.scenario.names import TIED
from repro.scenario.scripts.cells import from_notebook
from repro.scenario.scripts.code import Code, parsed
from repro.scenario.scripts.magics import Magics, as_typed
from repro.scenario.scripts.transcripts import PROMPT, from_transcript
from repro.scenario.text import parse_toml, with_plain_lines
from repro.scenario.values import parse_requirement

_NOTEBOOK = re.compile(r'\s*+\{\s*+"(?:cells|nbformat|nbformat_minor|metadata|worksheets)"\s*+:')
_IN_A_STRING = re.compile(r'""".*?"""|\'\'\'.*?\'\'\'', re.S)
# What IPython gives every session. There is no shell to ask for here.
_GIVEN = {
    "display": "display = lambda *values, **_: print(*map(repr, values), sep='\\n')",
    "get_ipython": "get_ipython = lambda: None",
}


def as_code(text: str, name: str = "") -> Code:
    """Plain Python comes back as it is. So does what is none of the known forms, for Python to say what is wrong."""
    text = with_plain_lines(text)
    if name.lower().endswith(".ipynb") or _NOTEBOOK.match(text):
        code = _with_ipythons_names(from_notebook(text, name or "The notebook"))
    elif (tree := parsed(text)) and as_typed(text) == text and not any(map(_is_a_prompt, tree.body)):
        code = Code(text)
    elif any(map(PROMPT.match, _IN_A_STRING.sub("", plain := COLOUR.sub("", text)).split("\n"))):
        code = _with_ipythons_names(from_transcript(plain))
    else:
        code = _from_cells(text)
    return _with_header(code, code.text if code.form == "notebook" else text, name)


def _is_a_prompt(statement: ast.stmt) -> bool:
    """To Python, `In [1]: x = 2` is an assignment with an annotation."""
    return isinstance(statement, ast.AnnAssign) and ast.unparse(statement.target).startswith("In[")


def _from_cells(text: str) -> Code:
    """Cells that were pasted one after another, or that nbconvert wrote."""
    magics, lines = Magics(), []
    for cell in re.split(r"\n(?=%%|# ?%%|# In ?\[)", as_typed(text)):
        lines += magics.cell(cell.split("\n"))
    if (code := "\n".join(lines)) == text:
        return Code(text)
    return _with_ipythons_names(Code(code, "notebook", tuple(magics.requirements), left_out=tuple(magics.left_out)))


def _with_ipythons_names(code: Code) -> Code:
    """They are defined on a line that is free, or else before the first simple statement."""
    wanted = [line for name, line in _GIVEN.items() if re.search(rf"(?<![\w.]){name}\(", code.text)]
    if not wanted:
        return code
    lines, tree = code.text.split("\n"), parsed(code.text)
    first = tree.body[0] if tree and tree.body else None
    free = range(first.lineno - 1 if first else 0)
    if (at := next((nth for nth in free if not lines[nth].strip()), None)) is not None:
        lines[at] = "; ".join(wanted)
    elif first and not hasattr(first, "body"):
        at, column = (first.end_lineno or first.lineno) - 1, first.end_col_offset
        is_import = isinstance(first, ast.ImportFrom) and first.module == "__future__"
        if is_import:
            lines[at] = "; ".join([lines[at].encode()[:column].decode(), *wanted])
        else:
            lines[first.lineno - 1] = "; ".join([*wanted, lines[first.lineno - 1]])
    else:
        lines.insert(0, "; ".join(wanted))
    return replace(code, text="\n".join(lines))


def _with_header(code: Code, text: str, name: str) -> Code:
    """The block of PEP 723. One that is never closed is only a comment."""
    lines = [line.rstrip() for line in text.split("\n")] if "# /// script" in text else []
    blocks = []
    for start in [nth + 1 for nth, line in enumerate(lines) if line == "# /// script"][:2]:
        comments = list(takewhile(lambda line: line == "#" or line.startswith("# "), lines[start:]))
        ends = [nth for nth, line in enumerate(comments) if line == "# ///"]
        blocks += [(start, "\n".join(line[2:] for line in comments[: ends[-1]]))] if ends else []
    if not blocks:
        return code
    where = f"{name or 'The script'}:{blocks[-1][0]}"
    if len(blocks) > 1:
        raise BadInput(f"{where}: there is a second `# /// script` block.", "Keep one of them.")
    try:
        header = parse_toml(blocks[0][1])
        listed, python = header.get("dependencies", []), header.get("requires-python")
        if not isinstance(listed, list) or not all(isinstance(each, str) for each in (*listed, python or "")):
            raise ValueError("`dependencies` is a list of strings, and `requires-python` a string")
        requirements, allowed = tuple(map(parse_requirement, listed)), python and str(SpecifierSet(python))
    except ValueError as error:
        raise BadInput(f"{where}: the script's header cannot be read: {error}.", "Correct it, or remove it.") from None
    elsewhere = tuple(each for each in requirements if _has_its_own_source(each, header))
    return replace(
        code,
        requirements=(*(each for each in requirements if each not in elsewhere), *code.requirements),
        python=allowed or None,
        left_out=(*(f"install {each} from [tool.uv.sources]" for each in elsewhere), *code.left_out),
    )


def _has_its_own_source(requirement: str, header: dict[str, Any]) -> bool:
    """On the usual index, its name may be a stranger's. PyTorch's own packages are there too."""
    sources: Any = header
    for key in ("tool", "uv", "sources"):
        sources = sources.get(key) if isinstance(sources, dict) else None
    name = requirement_name(requirement)
    is_named = isinstance(sources, dict) and any(canonicalize_name(each) == name for each in sources)
    return is_named and name not in ("torch", *TIED["torch"])
