"""Proves which of a pair's changes broke the job: record what runs, rank, mix, narrow, confirm."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial

from repro import progress
from repro.chains.changes import changes_of
from repro.chains.why.advising import sources_of
from repro.chains.why.hunting import Hunt
from repro.chains.why.mixing import Attempt, Mixer, clues_of
from repro.chains.why.pair import Pair
from repro.engine.budget import Budget
from repro.engine.flips import Mixes, OutOfTrials
from repro.engine.stage import Series
from repro.engine.trials import OutOfTime, Spot
from repro.envs.layers import layers_of
from repro.envs.scratch_layers import Scratch
from repro.errors import Untestable
from repro.explain.advice.signatures import altered_in
from repro.explain.code.carrying import Carrier, needs_among
from repro.explain.code.compiled import holding
from repro.explain.code.delta import Delta
from repro.explain.code.hunks import BAD, GOOD, Hunk
from repro.explain.code.mixes import diff, excerpt, patch_of
from repro.explain.code.ranking import Clues, names_in, ranked
from repro.explain.code.runs import Run
from repro.explain.code.trees import Tree
from repro.explain.why import Explanation, Obstacle, Proved, Unproved
from repro.journal.why import CodeChange
from repro.payload.why.tracing import VARIABLE
from repro.search.subsets import with_needs

_MOST_SUSPECTS = 5


def proved(pair: Pair, advised: Explanation, budget: Budget, favoured: Collection[CodeChange] = ()) -> Explanation:
    stage = Mixes(pair.context, pair.good, pair.bad, budget)
    try:
        held = [layers_of(trial.setup.lock) for trial in (pair.good, pair.bad)]
    except Untestable:
        return replace(advised, proof=Unproved("unreadable"))
    delta = Delta((Tree(held[GOOD][pair.subject], pair.subject), Tree(held[BAD][pair.subject], pair.subject)))
    with Scratch() as scratch:
        proof = _proof(pair, stage, scratch, delta, favoured)
    return replace(_with_arguments(advised, proof, delta), proof=proof, trials=stage.spent)


def _proof(
    pair: Pair, stage: Mixes, scratch: Scratch, delta: Delta, favoured: Collection[CodeChange]
) -> Proved | Unproved:
    try:
        stage.check()
        runs = stage.trials.together(partial(_recorded, pair, stage, delta, side) for side in (GOOD, BAD))
    except (OutOfTrials, OutOfTime) as spent:
        return Unproved(_obstacle(spent))
    clues = replace(_clues(pair), favoured={(each.file, each.name) for each in favoured})
    loaded = {path for run in runs for path in run.working} | {place.path for place in clues.places}
    loaded = {path for path in loaded if path.endswith(".py")}
    with progress.Activity(f"comparing the code of {pair.subject} {' and '.join(pair.labels)}"):
        suspects = ranked(delta.hunks(loaded), runs, clues)
    carriers = (Carrier(delta, base, loaded, names_in(clues.message)) for base in (GOOD, BAD))
    worded_in = cache(lambda: holding(pair.failure.message if pair.failure else "", delta.trees[BAD], delta.compiled))
    hunt = Hunt([Mixer(pair, stage, scratch, carrier) for carrier in carriers], runs, suspects, worded_in)
    stopped: Obstacle | None = None
    try:
        hunt.find()
        if hunt.best:
            hunt.narrow()
    except (OutOfTrials, OutOfTime) as spent:
        stopped = _obstacle(spent)
    try:
        if (best := hunt.best) and best.series:
            if not stage.confirms(best.series, wanted := hunt.mixers[best.base].wanted):
                return _open(pair, hunt, "unsteady")
            counts = stage.tally(best.series)[wanted], len(best.series.trials)
            return _told(pair, delta, best, None if pair.context.scenario.metric else counts, not stopped)
    except OutOfTime:
        stopped = "time"
    return _open(pair, hunt, stopped)


def _obstacle(spent: Exception) -> Obstacle:
    return "trials" if isinstance(spent, OutOfTrials) else "time"


def _recorded(pair: Pair, stage: Mixes, delta: Delta, side: int) -> Run:
    """The verdict of this trial decides nothing, since recording slows it down."""
    setup, tops = (pair.good, pair.bad)[side].setup, " ".join(sorted(delta.trees[GOOD].tops | delta.trees[BAD].tops))
    scenario = setup.scenario.model_copy(update={"env": {**setup.scenario.env, VARIABLE: tops}})
    spot = Spot("change", pair.subject, f"{pair.labels[side]}, recording what runs")
    trial = stage.run(Series(spot, replace(setup, scenario=scenario)))
    if side == BAD and stage.judge(trial).verdict == "good":
        stage.is_doubtful = True
    return Run.of(trial.outcome)


def _clues(pair: Pair) -> Clues:
    differences = changes_of(pair.finding) if pair.finding else ()
    texts = (text for each in differences for text in (each.name, each.before, each.after) if text)
    values = {word for text in texts for word in re.findall(r"[A-Za-z_]\w+", text)[-1:]}
    if pair.failure is None:
        return Clues(values=values)
    return replace(clues_of(pair.failure, BAD), script="\n".join(sources_of(pair).values()), values=values)


def _told(pair: Pair, delta: Delta, best: Attempt, runs: tuple[int, int] | None, is_smallest: bool) -> Proved:
    assert best.mix is not None
    named = names_in("\n".join(pair.failure.texts)) if pair.failure else set()
    # What is carried only adds names. But a part of a function does more, and a name that was missed is the point.
    own = [h for h in best.carried if h.inside == "function" or (h.kind == "definition" and h.name in named)]
    changes, others = _changes(pair, delta, [*own, *best.hunks]), (h for h in best.carried if h not in own)
    carried = tuple(dict.fromkeys(hunk.path if hunk.kind == "file" else hunk.name for hunk in others))
    if best.base == GOOD:
        return Proved("apply", changes, carried, runs, is_smallest)
    return Proved("undo", changes, carried, runs, is_smallest, patch_of(delta, BAD, best.mix))


def _open(pair: Pair, hunt: Hunt, stopped: Obstacle | None) -> Unproved:
    delta, left = hunt.mixers[BAD].delta, [each for each in hunt.suspects if each not in hunt.cleared]
    obstacle: Obstacle = "nothing flips" if hunt.suspects else "nothing ran"
    if delta.compiled and not hunt.best and (hunt.is_all_cleared or hunt.is_work_cleared):
        if worded_in := hunt.worded_in():
            return Unproved("worded in compiled", compiled=tuple(worded_in))
        obstacle = "compiled" if hunt.is_all_cleared or not left else obstacle
        stopped = "likely compiled" if stopped else None
    shown = (
        hunt.best.hunks if hunt.best else [h for each in (left or hunt.suspects)[:_MOST_SUSPECTS] for h in each.hunks]
    )
    suspects = _changes(pair, delta, shown)[:_MOST_SUSPECTS]
    return Unproved(stopped or obstacle, suspects, len(hunt.suspects), delta.compiled)


def _changes(pair: Pair, delta: Delta, hunks: Sequence[Hunk]) -> tuple[CodeChange, ...]:
    """Each diff leads from the older side's file to the newer's."""
    grouped, found = defaultdict(list), []
    older, newer = (BAD, GOOD) if pair.is_fix else (GOOD, BAD)
    for hunk in hunks:
        grouped[hunk.path, hunk.name].append(hunk)
    for (path, name), own in grouped.items():
        old, new = delta.trees[older].text(path), delta.trees[newer].text(path)
        if own[0].kind == "file":
            text = "" if "\0" in old + new else diff(old, new).replace("\r\n", "\n")
        else:
            parts = ((hunk.parts[older], hunk.parts[newer]) for hunk in _with_their_variables(delta, own))
            text = excerpt(old, new, {(was.start, was.end, now.start, now.end) for was, now in parts})
        found.append(CodeChange(path, name, text))
    return tuple(found)


def _with_their_variables(delta: Delta, own: Sequence[Hunk]) -> list[Hunk]:
    """Undoing the use of a new variable is enough for a proof, but the fault may be in how it is computed."""
    near = [hunk for hunk in delta.file(own[0].path).hunks if hunk.inside == "function" and hunk.name == own[0].name]
    needed = with_needs([hunk.key for hunk in own], needs_among(delta, near, GOOD))
    return [*own, *(hunk for hunk in near if hunk.key in needed)]


def _with_arguments(advised: Explanation, proof: Proved | Unproved, delta: Delta) -> Explanation:
    """A proof clears the defaults that it does not touch, and may lead to one that the failure did not name."""
    if not isinstance(proof, Proved):
        return advised
    found = [each for each in advised.advice.altered if each.how != "default"]
    is_explained = bool(advised.advice.gone or found)
    for change in proof.changes:
        edited = set(re.findall(r"\w+", "\n".join(re.findall(r"^[-+].*", change.diff, re.M))))
        is_read = change.file.endswith(".py") and not is_explained
        own = altered_in(*delta.trees, change.file, change.name) if is_read else []
        found += [each for each in (*advised.advice.altered, *own) if each.argument in edited and each.how == "default"]
    return replace(advised, advice=replace(advised.advice, altered=tuple(dict.fromkeys(found))))
