"""What was found below a final pair, in sentences."""

from collections.abc import Iterator

from repro.describe.bump.words import count
from repro.explain.advice.names import Gone
from repro.explain.advice.signatures import Altered
from repro.explain.why import Explanation, Proved, Unproved
from repro.journal.why import Why

_MOST_NAMED = 4
_OBSTACLES = {
    "trials": "its budget ran out after {trials}. repro bisect takes a larger one with --max-trials",
    "time": "time ran out after {trials}",
    "nothing flips": "no mix of the two sides' code that would run changed the verdict",
    "compiled": "the change seems to be in compiled code",
    "worded in compiled": "the change seems to be in compiled code, which has the failure's message",
    "likely compiled": (
        "the budget ran out after {trials}, and the change may be in compiled code. What is left ran only at import"
    ),
    "nothing ran": "no Python code that changed was seen to run",
    "unsteady": "a mix of the two sides' code changed the verdict once, and not when it ran again",
    "unreadable": "the two sides' files could not be read and mixed on this machine",
}


def told(found: Explanation) -> Why:
    proof, names = found.proof, (found.subject, found.good, found.bad)
    advice = tuple(dict.fromkeys(_advice(found)))
    if isinstance(proof, Proved):
        return Why(*names, True, proof.changes, advice, _proved(found, proof), found.trials, proof.patch)
    if isinstance(proof, Unproved):
        return Why(*names, False, proof.suspects, advice, _unproved(found, proof), found.trials)
    return Why(*names, advice=advice)


def _advice(found: Explanation) -> Iterator[str]:
    advice = found.advice
    if advice.gone:
        yield _gone(advice.gone, found)
        if advice.gone.notice and not advice.warnings and not found.is_fix:
            yield f'The code of {found.good} says: "{advice.gone.notice}"'
    if advice.recast and advice.recast.is_method:
        yield f"{advice.recast.name} is a method in {found.bad}, and a property in {found.good}. Call it."
    elif advice.recast:
        yield f"{advice.recast.name} is a property in {found.bad}, and a method in {found.good}. Drop the call."
    for each in advice.altered:
        # A changed default is only seen to be near the failure, until a proof touches it.
        is_a_guess = each.how == "default" and not isinstance(found.proof, Proved)
        yield _altered(each, found) + " That may be unrelated." * is_a_guess
    for heard in advice.warnings:
        category = f"{heard.category}: " if heard.category else ""
        yield f'At {heard.file}:{heard.line}, {found.good} warned: "{category}{heard.message}"'
    if link := advice.link:
        guess = ", if its tags start with v" if link.is_guessed else ""
        yield (
            f"What changed in the repository{guess}: {link.url}" if link.is_comparison else f"Release notes: {link.url}"
        )


def _when(found: Explanation) -> str:
    return f"in {found.bad}" if found.is_exact else f"between {found.good} and {found.bad}"


def _gone(gone: Gone, found: Explanation) -> str:
    if found.is_fix:
        return f"{gone.name} is in {found.good}, and not yet in {found.bad}."
    if gone.moved_to:
        return f"{gone.name} was moved {_when(found)}. Import it from {gone.moved_to}."
    instead = f" Use {gone.successor}." if gone.successor else f" {gone.alike} is new beside it." if gone.alike else ""
    return f"{gone.name} was removed {_when(found)}.{instead}"


def _altered(each: Altered, found: Explanation) -> str:
    argument, good, bad = f"argument {each.argument} of {each.function}()", found.good, found.bad
    match each.how:
        case "default" if found.is_fix:
            return f"The default of the {argument} is {each.after} in {bad}, and {each.before} in {good}."
        case "default":
            return f"The default of the {argument} changed from {each.before} to {each.after} {_when(found)}."
        case "removed" | "renamed" if found.is_fix:
            return f"The {argument} is in {good}, and not yet in {bad}."
        case "renamed":
            return f"The {argument} was removed {_when(found)}, and {each.after} took its place."
        case "removed":
            return f"The {argument} was removed {_when(found)}." + (f" See {each.after}." if each.after else "")
        case "required":
            return f"The {argument} is required in {bad}." + (f" Its default was {each.before}." if each.before else "")
    return f"The {argument} can only be given by {'name' if each.how == 'keyword only' else 'position'} in {bad}."


def _proved(found: Explanation, proof: Proved) -> str:
    these = "this change" if len(proof.changes) == 1 else "these changes"
    undone, made = ("applied", "undone") if found.is_fix else ("undone", "applied")
    if proof.way == "undo":
        sentence = f"{found.bad} passes with {these} {undone}"
    else:
        sentence = f"{found.good} fails in the same way with {these} {made}"
    sentence += " ({} of {} runs)".format(*proof.runs) if proof.runs else " (measured twice)"
    if proof.carried:
        sentence += f", along with what that needs: {_some(proof.carried)}"
    if not proof.is_smallest:
        sentence += f". Less may be enough: the budget ran out after {count(found.trials, 'trial')}"
    return sentence


def _unproved(found: Explanation, proof: Unproved) -> str:
    sentence = f"nothing: {_OBSTACLES[proof.obstacle].format(trials=count(found.trials, 'trial'))}"
    if proof.compiled and proof.obstacle in ("compiled", "worded in compiled"):
        sentence += f" ({_some(proof.compiled)})"
    elif proof.compiled and proof.obstacle in ("nothing flips", "trials", "time"):
        sentence += ". Compiled code changed too, and cannot be mixed"
    if proof.count > len(proof.suspects):
        sentence += f". The suspects are the likeliest of {proof.count} changes that ran"
    return sentence


def _some(names: tuple[str, ...]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
