"""Words what holds for a run's trials as a whole: their device and world, fallbacks, reuse and suspect files."""

from collections import defaultdict
from dataclasses import replace

from repro.describe import stand_ins
from repro.engine.circumstances import Circumstances, Placement, Suspicion
from repro.envs.scope import Fallback
from repro.journal.result import Evidence, Result

_MOST_NAMED = 3
_ADVICE = {
    "left by a trial": "Delete it, and have the code keep it in the project, the home folder or /tmp, where each trial "
    "has its own. If trials should have it in common, name it in `share`.",
    "changed during the run": "Run the same command again while nothing changes it, or name it in `share`.",
}
_FALLBACKS = {
    "undated": (
        "dates",
        "the index gives no upload times for {subject}. They are at their newest versions, not those of the time, "
        "and a date cannot name one of their releases. REPRO_TIMES_INDEX names an index that has the times",
    ),
    "borrowed dates": ("dates", "upload times for {subject} came from {detail}"),
    "amd64": ("platform", "trials ran as linux/amd64, emulated, because {subject} has no wheel for linux/arm64"),
    "unbuilt": ("project", "{subject} ran from its source, and was not installed: {detail}"),
    "own import": ("installed", "{subject}, which the script needs. --with names another version"),
    "not the project's": ("project", "it has its own version of {subject}. --project installs that, and the rest"),
    "not compared": ("note", "output was not compared, because {subject} has no good end that passes"),
    "index left out": ("index", "{subject} was left out: {detail}"),
    "torch index": ("index", "torch came from the package index, not from {subject}: {detail}"),
    "tool moved": (
        "tools",
        "{subject} {detail} stands in for the release of that date, which is older than this Python",
    ),
    "other platform": ("read", "{subject} was made on {detail}, so it was read for its names and versions"),
    "paths": ("read", "{detail} has `@ file:///` lines for {subject}, so it was read for its names and versions"),
    "no version": ("read", "{detail} gives no version of {subject}. The nearest known release stands in"),
    "not on an index": ("left out", "{subject}, which {detail} lists and cannot be had here"),
    "copied": ("copied", "{subject}, from {detail}, since no index has those files"),
    "not as listed": ("stand-in", "{subject}, since what {detail} lists cannot be had here"),
    "completed": ("added", "{subject}, which {detail} does not list and its packages require"),
    "channel": ("channel", "conda-forge stands in for {subject}, which REPRO_INDEX_ONLY rules out"),
    "other python": ("stand-in", "Python {detail} for {subject}, which cannot be had here"),
    "guessed": ("guessed", "{detail} passes only with {subject}, which it does not name"),
    "only rebuilt": ("rebuilt", "{subject} did not run as it is, since {detail}"),
}


def qualified(result: Result, circumstances: Circumstances) -> Result:
    """The answer with the rows that say what it rests on. If the trials are not comparable, it names nobody."""
    rows = (*stand_ins.rows(result, circumstances), *_rows(result, circumstances))
    result = replace(result, stand_ins=(*result.stand_ins, *stand_ins.sentences(circumstances)))
    result = replace(result, evidence=(*result.evidence, *rows), emulated=circumstances.emulated)
    if not circumstances.suspicions or result.command in ("run", "matrix", "replay"):
        return result
    unsettled = {"before": None, "after": None, "candidates": (), "confidence": None, "flips": ()}
    emptied: dict[str, object] = {"culprits": [], "findings": [], "breaks": [], "safe": None}
    emptied |= {key: [] for key in ("upgraded", "held", "bounds", "together")}
    return replace(
        result,
        status="inconclusive",
        headline=f"No answer: {_what_happened(circumstances.suspicions[0])}",
        culprit=None,
        stages=tuple(replace(stage, status="inconclusive", **unsettled) for stage in result.stages),  # type: ignore[arg-type]
        changes=(),
        commit=None,
        pin=None,
        evidence=rows,
        next_steps=(),
        details={key: emptied.get(key, value) for key, value in result.details.items()},
    )


def _rows(result: Result, circumstances: Circumstances) -> tuple[Evidence, ...]:
    why, reused = circumstances.why_no_overlay, sum(trial.cached for trial in result.trials)
    share = "the trial" if len(result.trials) == 1 else f"{reused} of {len(result.trials)} trials"
    rows = [
        ("suspect", _suspects(circumstances.suspicions)),
        *(("unused", text) for text in circumstances.cautions),
        ("device", _devices(circumstances.placements)),
        *_fallbacks(circumstances.fallbacks),
        ("home", why and f"trials had a private, nearly empty home folder, for want of an overlay: {why}"),
        ("reused", f"{share} came from an earlier run with the same inputs. --fresh reuses none" if reused else ""),
    ]
    return tuple(Evidence(label, text) for label, text in rows if text)


def _devices(placements: tuple[Placement, ...]) -> str:
    """The reader must see it if the device or torch's build changed along with the point."""
    points: dict[str, list[str]] = defaultdict(list)
    for each in placements:
        device = each.gpus or "the CPU" + (f" ({each.unused} not used; see --gpus)" if each.unused else "")
        points[device + (f"; torch's {each.build} build" if each.build else "")].append(each.point)
    if len(points) == 1:
        return next(iter(points)) if any(each.gpus or each.build or each.unused for each in placements) else ""
    return "\n".join(f"{device}, at {_some(at)}" for device, at in points.items())


def _fallbacks(fallbacks: tuple[Fallback, ...]) -> list[tuple[str, str]]:
    subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in fallbacks:
        subjects[each.kind, each.detail].append(each.subject)
    return [
        (_FALLBACKS[kind][0], _FALLBACKS[kind][1].format(subject=_some(sorted(named)), detail=detail))
        for (kind, detail), named in sorted(subjects.items())
    ]


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _suspects(suspicions: tuple[Suspicion, ...]) -> str:
    lines = [_what_happened(suspicion) for suspicion in suspicions[:_MOST_NAMED]]
    if more := suspicions[_MOST_NAMED:]:
        lines.append(f"and {len(more)} more such file{'s' * (len(more) > 1)}")
    return "\n".join([*lines, *dict.fromkeys(_ADVICE[suspicion.cause] for suspicion in suspicions)])


def _what_happened(suspicion: Suspicion) -> str:
    if suspicion.cause == "left by a trial":
        return f"one trial wrote {suspicion.path}, and another read it"
    return f"{suspicion.path} changed during the run, and trials read it"
