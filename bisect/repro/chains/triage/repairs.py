"""Mends a draft that fails for a reason other than the report's. A repair is kept only if the code gets further."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from pathlib import Path
from textwrap import indent

from repro import payload
from repro.chains.triage.drafts import Draft, requirements_for
from repro.chains.triage.rehearsal import Place, Rehearsal, failure_of, is_the_codes_own, passes
from repro.engine.trials import Spot, Trial
from repro.intake.pastes import code
from repro.intake.pastes.aliases import conventional_imports, conventional_symbol
from repro.intake.pastes.paste import Paste
from repro.intake.pastes.program import Program
from repro.journal.triage import Lack, Repair
from repro.scenario.names import TIED
from repro.scenario.tiny import lacks_tiny
from repro.verdict.failure import Failure

_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_NO_MODULE = re.compile(r"No module named '?([\w.]+)'?|(?:^|: )([\w.-]+): (?:command )?not found")
_NO_SUBMODULE = re.compile(r"module '([\w.]+)' has no attribute '([a-z]\w*)'")
_NO_FILE = re.compile(r"No such file|does not exist|not found|Errno 2\b", re.I)
_ASKS_FOR_A_PACKAGE = re.compile(r"install|requires|optional dependency", re.I)
_MOST_REPAIRS = 25
_MOST_PACKAGES_TRIED = 3


def with_plain_imports(draft: Draft, paste: Paste) -> Draft:
    """With the imports that need no trial: those of names that are surely undefined, and have one meaning."""
    for file in draft.program.sources:
        for name in code.free_names(draft.program.files[file]):
            if len(known := _known_imports(name, draft.program.files[file], paste)) == 1 or name in paste.imports:
                draft = _importing(draft, file, known[0], paste)
    return draft


def mended(draft: Draft, place: Place, rehearsal: Rehearsal) -> tuple[Draft, Trial]:
    """The draft that gets furthest at this release, with its trial."""
    trial = rehearsal.run(draft, place)
    for _ in range(_MOST_REPAIRS):
        if passes(trial) or rehearsal.shown(trial):
            break
        tries = ((each, rehearsal.run(each, place)) for each in _repairs(draft, trial, place, rehearsal))
        further = next((pair for pair in tries if _gets_further(draft, trial, *pair, rehearsal)), None)
        if further is None:
            break
        draft, trial = further
    return draft, trial


def lack_of(trial: Trial, paste: Paste) -> Lack | None:
    """What the report does not supply, where that is why the trial failed. Such a failure is never the bug."""
    if trial.reading.skip or trial.job is None:
        return Lack("untestable", str(trial.spot), trial.reading.skip or "")
    if (failure := failure_of(trial)) is None:
        return None
    if is_the_codes_own(failure):
        name = _UNDEFINED.search(failure.message)
        return Lack("name", name[1]) if name else Lack("other error", str(trial.spot), failure.summary)
    module = _missing_module(failure)
    if module and not trial.job.lock.get(paste.packages.distribution(module) or "") and "." not in module:
        return Lack("module", module)
    if trial.reading.needs_network:
        return Lack("network", failure.summary)
    if failure.type in ("FileNotFoundError", "OSError", "IOError") and _NO_FILE.search(failure.message):
        named = re.search(r"['\"]([^'\"]+)['\"]|(\S+\.\w+)", failure.message)
        return Lack("file", (named[1] or named[2]) if named else failure.message)
    return Lack("time", f"{trial.job.scenario.timeout:g}") if failure.kind == "hang" else None


def past_the_failure(draft: Draft, trial: Trial) -> Draft | None:
    """Without the statement that fails, as a session would go on. None if later ones need it."""
    file, statement = _failing_statement(draft, trial)
    if statement is None:
        return None
    text = draft.program.files[file]
    later = code.after(text, statement)
    needed = {name for node in later for name in code.read_by(node)}
    rest = [node for node in code.statements(text) if not isinstance(node, ast.Import | ast.ImportFrom)]
    # An import may be all that a report is about, and a stray word above it must not hide that.
    rest += later if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name) else []
    if code.bound_by(statement) & needed or not [node for node in rest if node is not statement]:
        return None
    told = Repair("dropped", ast.unparse(statement).partition("\n")[0], trial.reading.failures[0].summary)
    return draft.edited(file, code.without(text, statement), told)


def cut_after_the_failure(draft: Draft, trial: Trial) -> Draft:
    """What follows the failure may not run on older releases, and would hide that they are good."""
    file, statement = _failing_statement(draft, trial)
    later = code.after(draft.program.files[file], statement) if statement else []
    return draft.edited(file, code.without(draft.program.files[file], *later), Repair("cut")) if later else draft


def fails_at_its_end(draft: Draft, trial: Trial) -> bool:
    file, statement = _failing_statement(draft, trial)
    return statement is not None and not code.after(draft.program.files[file], statement)


def showing_its_exception(draft: Draft, trial: Trial) -> Draft | None:
    """For a statement that raises one thing at one release and another at the next."""
    file, statement = _failing_statement(draft, trial)
    if statement is None:
        return None
    text = code.without(draft.program.files[file], statement, *code.after(draft.program.files[file], statement))
    caught = f"try:\n{indent(ast.unparse(statement), '    ')}\nexcept Exception as error:\n"
    shown = '    print("{}: {}".format(type(error).__name__, error))\n'
    return draft.edited(file, text + caught + shown, Repair("caught", ast.unparse(statement).partition("\n")[0]))


def showing_its_values(draft: Draft) -> Draft:
    """For a script whose result is only assigned."""
    file = draft.program.script
    last = code.statements(draft.program.files[file])[-1:] if file else []
    names = sorted(code.bound_by(last[0])) if last and isinstance(last[0], ast.Assign | ast.AnnAssign) else []
    if not file or not names:
        return draft
    return draft.edited(file, draft.program.files[file] + "\n".join(names) + "\n", Repair("shown", ", ".join(names)))


def with_listed_versions(draft: Draft, trial: Trial, paste: Paste) -> Draft | None:
    """With the reporter's own version of everything that the trial had in another. None if nothing differs."""
    moving = (trial.spot.subject, *TIED.get(trial.spot.subject, ()))
    pins = [pin for pin in trial.job.lock.pins if pin.name not in moving] if trial.job else []
    asked = {pin.name: paste.packages.pin(pin.name) for pin in pins if pin.name in paste.packages.listed}
    held = {f"{pin.name}=={pin.version.partition('+')[0]}" for pin in pins} | {*asked, *draft.packages.values()}
    differing = {name: text for name, text in asked.items() if text not in held}
    return draft.needing(differing, Repair("listed versions", ", ".join(differing.values()))) if differing else None


def _repairs(draft: Draft, trial: Trial, place: Place, rehearsal: Rehearsal) -> Iterator[Draft]:
    paste, failure = rehearsal.paste, failure_of(trial)
    if failure is None or trial.job is None:
        return
    if is_the_codes_own(failure):
        if name := _UNDEFINED.search(failure.message):
            yield from _imports(draft, trial, name[1], place, rehearsal)
        return
    if not draft.keys.get("tiny") and not draft.keys.get("model") and lacks_tiny("\n".join(failure.texts)):
        yield draft.having(Repair("tiny"), tiny=True)
    # `import packaging` does not bring `packaging.version`, which something else had imported for the reporter.
    file = _raising_file(draft, failure) or draft.program.script
    if (inner := _NO_SUBMODULE.search(failure.message)) and file:
        yield _importing(draft, file, f"import {inner[1]}.{inner[2]}", paste)
    lacking = [name for name in _asked_for(failure, paste) if not trial.job.lock.get(name)]
    for package in lacking[:_MOST_PACKAGES_TRIED]:
        for requirement in dict.fromkeys([paste.packages.pin(package), package]):
            yield draft.needing({package: requirement}, Repair("install", requirement))


def _asked_for(failure: Failure, paste: Paste) -> list[str]:
    """The packages that a failure's message names, those that the report lists first."""
    if module := _missing_module(failure):
        is_of_setuptools = module.partition(".")[0] in ("pkg_resources", "distutils")
        return list(filter(None, ["setuptools" if is_of_setuptools else paste.packages.distribution(module)]))
    text = " ".join(failure.texts)[:3000]
    if "ImportError" not in failure.type and not _ASKS_FOR_A_PACKAGE.search(text):
        return []
    words = [*re.findall(r"install (?:-\S+ )*['\"]?([\w-]+)", text), *re.findall(r"[A-Za-z][\w-]+", text)]
    named = dict.fromkeys(filter(None, map(paste.packages.distribution, words)))
    return sorted((name for name in named if name != "pip"), key=lambda name: name not in paste.packages.listed)


def _missing_module(failure: Failure) -> str | None:
    found = (_NO_MODULE.search(text.partition("\n")[0]) for text in failure.texts)
    return next((each[1] or each[2] for each in found if each), None)


def _imports(draft: Draft, trial: Trial, name: str, place: Place, rehearsal: Rehearsal) -> Iterator[Draft]:
    if (file := _raising_file(draft, trial.reading.failures[0])) is None:
        return
    text, paste = draft.program.files[file], rehearsal.paste
    if place.subject == "sympy" and name not in paste.imports and (symbol := conventional_symbol(name)):
        yield _importing(draft, file, symbol, paste)
        return
    known = _known_imports(name, text, paste)
    # An alias with several meanings most likely stands for the subject.
    for statement in sorted(known, key=lambda each: place.subject not in _packages_of(each, paste)):
        yield _importing(draft, file, statement, paste)
    others = [each for each in code.free_names(text) if each != name and not _known_imports(each, text, paste)]
    wanted = {each: code.attributes_of(each, text) for each in (name, *others[:_MOST_REPAIRS])}
    found = _looked_up(wanted, draft, trial, rehearsal)
    if found and found[0] not in known:
        # The module that has one name mostly has the others, and each would cost two more trials.
        yield reduce(lambda edited, statement: _importing(edited, file, statement, paste), found, draft)


def _raising_file(draft: Draft, failure: Failure) -> str | None:
    return _own_file(draft, failure.frames[-1].file) if failure.frames else None


def _known_imports(name: str, text: str, paste: Paste) -> list[str]:
    attributes = code.attributes_of(name, text)
    is_package = attributes and name.islower() and paste.packages.distribution(name)
    found = [*filter(None, [paste.imports.get(name)]), *conventional_imports(name, attributes)]
    return list(dict.fromkeys(found or [f"import {name}"] * bool(is_package)))


def _packages_of(statement: str, paste: Paste) -> list[str]:
    return list(filter(None, map(paste.packages.distribution, code.imported_modules(statement))))


def _importing(draft: Draft, file: str, statement: str, paste: Paste) -> Draft:
    edited = draft.edited(file, code.with_import(draft.program.files[file], statement), Repair("import", statement))
    return edited.needing(requirements_for(_packages_of(statement, paste), paste) | {**draft.packages})


def _looked_up(wanted: dict[str, list[str]], draft: Draft, trial: Trial, rehearsal: Rehearsal) -> list[str]:
    """Asks the packages themselves where they have the first of these names, and which of the others are there too."""
    script = Path(payload.__file__).with_name("lookup.py").read_text(encoding="utf-8")
    name = next(iter(wanted))
    args = (json.dumps(list(wanted.items())), *dict.fromkeys([trial.spot.subject, *draft.packages]))
    kept = {key: value for key, value in draft.keys.items() if key in ("python", "network")}
    asking = rehearsal.scenario(Draft(Program({"look_up.py": script}, "look_up.py", args), kept))
    job = rehearsal.trials.job(replace(trial.setup, scenario=asking))
    ranks = rehearsal.trials.run(job, Spot("name", "looking up", name)).outcome.ranks
    return re.findall(r"^found: ((?:from [\w.]+ )?import [\w.]+(?: as \w+)?)$", ranks[0].stdout if ranks else "", re.M)


def _gets_further(old: Draft, before: Trial, new: Draft, after: Trial, rehearsal: Rehearsal) -> bool:
    if passes(after) or rehearsal.shown(after):
        return True
    was, now = failure_of(before), failure_of(after)
    if was is None or now is None:
        return False
    left, still_left = _lines_left(old, before), _lines_left(new, after)
    if left is not None and still_left is not None and left != still_left:
        return still_left < left
    # On the same line, a wrong import fails in the line itself, and the right one inside the package.
    is_wrong_import = is_the_codes_own(was) and not is_the_codes_own(now) and now.frames[-1:] == (now.place or ())[-1:]
    return now.summary != was.summary and not is_wrong_import


def _lines_left(draft: Draft, trial: Trial) -> tuple[int, ...] | None:
    """Counted from the end, since repairs add lines at the top."""
    frames = [(_own_file(draft, frame.file), frame.line) for frame in trial.reading.failures[0].place or ()]
    return tuple(draft.program.files[file].count("\n") - line for file, line in frames if file) or None


def _failing_statement(draft: Draft, trial: Trial) -> tuple[str, ast.stmt | None]:
    """At the top of the script."""
    failure, script = failure_of(trial), draft.program.script
    own = [frame for frame in (failure and failure.place) or () if script and _own_file(draft, frame.file) == script]
    return script or "", code.statement_at(draft.program.files[script], own[0].line) if script and own else None


def _own_file(draft: Draft, path: str) -> str | None:
    return next((name for name in draft.program.sources if f"/{path}".endswith(f"/{name}")), None)
