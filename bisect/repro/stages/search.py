"""One stage from its ends to its finding, by whichever search suits the failure."""

from dataclasses import replace
from functools import partial

from repro import progress
from repro.engine.trials import OutOfTime
from repro.search.positions import flips
from repro.stages import confirming
from repro.stages.boundary import cross_check
from repro.stages.ends import BrokenToday, Disagrees, settle_ends
from repro.stages.finding import Finding, answer, no_answer, summary_of
from repro.stages.narrowing import narrow, prepare_first
from repro.stages.stage import Stage

_MOST_ROUNDS = 6


def search(stage: Stage, good: int | None, bad: int, confirm: bool = True) -> Finding:
    """`good` and `bad` are positions, and a `good` after `bad` searches for the fix. With none, it walks back.

    `confirm=False` is for a stage whose answer the next one confirms.
    """
    stage.trials.journal.add_stage(summary_of(stage, good, bad))
    try:
        if stage.scenario.metric:
            from repro.stages.metrics import search_metric

            finding = search_metric(stage, good, bad)
            is_ignored = stage.trials.options.every_point
            return (
                finding.adding("note", "--all does not apply to a metric; `repro matrix` runs any points")
                if is_ignored
                else finding
            )
        if stage.trials.options.flaky:
            return _as_flaky(stage, good, bad)
        return _as_certain(stage, good, bad, confirm)
    except BrokenToday as broken:
        finding = search(broken.stage, good, bad, confirm)
        return finding.adding("note", "the bad end fails only with today's versions of the other packages")
    except OutOfTime:
        return _so_far(stage, good, bad)


def _as_certain(stage: Stage, good: int | None, bad: int, confirm: bool) -> Finding:
    if good is not None and not stage.seen:
        stage.trials.spawn(partial(prepare_first, stage, good, bad))
    try:
        settled = settle_ends(stage, good, bad)
        if isinstance(settled, Finding):
            return settled
        good = settled
        finding = _close_in(stage, good, bad, confirm)
    except Disagrees as disagreement:
        name = f"{stage.axis.subject} {stage.axis.shown(disagreement.position)}"
        if confirming.shortcuts_mislead(stage, disagreement.position):
            progress.note(f"{name} behaves differently in a new process. Searching again without shortcuts.")
            finding = _as_certain(stage.without_shortcuts(), good, bad, confirm)
            return finding.adding("note", "shortcuts changed a verdict, so the search was repeated without them")
        tally = stage.tally(disagreement.position)
        said = f"{name} is flaky: it passed {tally['good']} of {tally.total()} runs"
        progress.note(f"{said}. Going on as with --flaky.")
        return _as_flaky(stage, good, bad).adding("flaky", said)
    return cross_check(finding, good, bad) if confirm else replace(finding, unconfirmed=True)


def _close_in(stage: Stage, good: int, bad: int, confirm: bool) -> Finding:
    low, high = sorted((good, bad))
    for _ in range(_MOST_ROUNDS):
        flip = narrow(stage, low, high, confirm)
        hiding = [stage.judge(stage.standing(position)) for position in flip.candidates[:-1] if position in stage.seen]
        if any(judgement.failure for judgement in hiding) and confirming.learn_more_ways(stage, bad):
            continue
        if confirm:
            passing, failing = (flip.after, flip.before) if good > bad else (flip.before, flip.after)
            confirming.confirm(stage, passing, failing, bad)
        if flips(stage.verdicts(), low, high)[0] == flip:
            return answer(stage, good, bad, flip)
    raise Disagrees(bad)


def _as_flaky(stage: Stage, good: int | None, bad: int) -> Finding:
    from repro.stages.flaky import search_flaky

    return search_flaky(stage, good, bad)


def _so_far(stage: Stage, good: int | None, bad: int) -> Finding:
    verdicts = stage.verdicts()
    is_steady = all(len(+stage.tally(position)) == 1 for position in verdicts) and not stage.trials.options.flaky
    if good is None or (verdicts.get(good), verdicts.get(bad)) != ("good", "bad") or not is_steady:
        return no_answer(stage, good, bad, "inconclusive", "Time ran out before there was an answer")
    finding = answer(stage, good, bad, flips(verdicts, *sorted((good, bad)))[0], confidence=None, exact=False)
    return replace(finding, details={"out_of_time": True}).adding(
        "note", "time ran out; the same command goes on from here"
    )
