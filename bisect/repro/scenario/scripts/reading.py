"""A scenario's script: the Python that stands for it, and the environment that it asks for."""

from contextlib import suppress
from pathlib import Path

from packaging.specifiers import SpecifierSet

from repro import progress
from repro.errors import BadInput
from repro.scenario.model import Scenario, requirement_name
from repro.scenario.scripts.code import Code, parsed

# A notebook holds its pictures.
_LIMIT_MB = 100
_LONGEST_OF_THE_OTHERS = 2 << 20
# What Python may parse, though it is no plain script or has a header.
_MARKS = (b"# /// script", b'"cells"', b'"worksheets"', b"get_ipython()", b"In [", b"In[")


def code_in(path: Path) -> Code | None:
    """None for a file that Python runs as it is, and that has no header."""
    with suppress(OSError, ValueError):
        if not path.is_file():
            return None
        with path.open("rb") as file:
            data = file.read(_LONGEST_OF_THE_OTHERS)
        is_marked = path.suffix.lower() == ".ipynb" or any(mark in data for mark in _MARKS)
        # An archive or bytecode, which Python runs too.
        if data.startswith(b"PK\x03\x04") or path.suffix == ".pyc" or (not is_marked and parsed(data)):
            return None
        if is_marked or len(data) < _LONGEST_OF_THE_OTHERS:
            from repro.scenario.scripts.forms import as_code
            from repro.scenario.text import read_text

            return as_code(read_text(path, _LIMIT_MB), path.name)
    return None


def _code_of(scenario: Scenario) -> Code | None:
    return code_in(scenario.folder / scenario.script) if scenario.script else None


def stand_in_for(scenario: Scenario) -> str | None:
    """The code to run in the script's place. None if Python can read the script itself."""
    if (code := _code_of(scenario)) is None:
        return None
    path = scenario.folder / (scenario.script or "")
    # Python does not read UTF-16, for one.
    is_readable = code.form == "script" and (parsed(code.text) is None or parsed(path.read_bytes()) is not None)
    return None if is_readable else code.text


def pythons_allowed(scenario: Scenario) -> SpecifierSet:
    code = _code_of(scenario)
    return SpecifierSet(code.python if code and code.python else "")


def with_its_requirements(scenario: Scenario) -> Scenario:
    """With what the script's header and its `pip install` lines name. The scenario's own `packages` outrank those."""
    if (code := _code_of(scenario)) is None:
        return scenario
    name = Path(scenario.script or "").name
    for line in dict.fromkeys(code.left_out):
        advice = " Name what the script needs with --with." * ("install" in line)
        progress.note(f"`{line[:200]}` in {name} is not run.{advice}")
    if code.form != "script" and not code.text.strip():
        raise BadInput(f"{name} holds no code.", "Check that it is the right file.")
    named = set(map(requirement_name, scenario.packages))
    # A later line installs over an earlier one, but a header may give one name for each of several markers.
    latest = {(requirement_name(text), text.partition(";")[2]): text for text in code.requirements}
    own = [text for (package, _), text in latest.items() if package not in named]
    return scenario.model_copy(update={"packages": (*scenario.packages, *dict.fromkeys(own))}) if own else scenario
