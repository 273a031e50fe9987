"""Words what holds for a run's trials as a whole: their world, their reuse, and files that spoil the comparison."""

from dataclasses import replace

from repro.engine.reuse import Circumstances, Suspicion
from repro.journal.result import Evidence, Result

_MOST_FILES_NAMED = 3
_ADVICE = {
    "left by a trial": "Delete it, and have the code keep it in the project, the home folder or /tmp, where each trial "
    "has its own. If trials should have it in common, name it in `share`.",
    "changed during the run": "Run the same command again while nothing changes it, or name it in `share`.",
}


def qualified(result: Result, circumstances: Circumstances) -> Result:
    """The answer with the rows that say what it rests on. If the trials are not comparable, it names nobody."""
    result = replace(result, evidence=(*result.evidence, *rows(circumstances)))
    if not circumstances.suspicions or result.command in ("run", "matrix", "replay"):
        return result
    unsettled = {"before": None, "after": None, "candidates": (), "confidence": None, "flips": ()}
    emptied: dict[str, object] = {"culprits": [], "findings": [], "breaks": [], "safe": None}
    return replace(
        result,
        status="inconclusive",
        headline=f"No answer: {_what_happened(circumstances.suspicions[0])}",
        culprit=None,
        stages=tuple(replace(stage, status="inconclusive", **unsettled) for stage in result.stages),  # type: ignore[arg-type]
        changes=(),
        commit=None,
        pin=None,
        evidence=rows(circumstances),
        next_steps=(),
        details={key: emptied.get(key, value) for key, value in result.details.items()},
    )


def rows(circumstances: Circumstances) -> tuple[Evidence, ...]:
    found = [Evidence("suspect", _suspects(circumstances.suspicions))] if circumstances.suspicions else []
    if circumstances.why_no_overlay:
        text = "trials had a private, nearly empty home folder and a copy of the project. There was no overlay: "
        found.append(Evidence("home", text + circumstances.why_no_overlay))
    if reused := circumstances.reused:
        share = "the trial" if circumstances.trials == 1 else f"{reused} of {circumstances.trials} trials"
        found.append(Evidence("reused", f"{share} came from an earlier run with the same inputs. --fresh reuses none"))
    return tuple(found)


def _suspects(suspicions: tuple[Suspicion, ...]) -> str:
    lines = [_what_happened(suspicion) for suspicion in suspicions[:_MOST_FILES_NAMED]]
    if more := suspicions[_MOST_FILES_NAMED:]:
        lines.append(f"and {len(more)} more such file{'s' * (len(more) > 1)}")
    return "\n".join([*lines, *dict.fromkeys(_ADVICE[suspicion.cause] for suspicion in suspicions)])


def _what_happened(suspicion: Suspicion) -> str:
    if suspicion.cause == "left by a trial":
        return f"one trial wrote {suspicion.path}, and another read it"
    return f"{suspicion.path} changed during the run, and trials read it"
