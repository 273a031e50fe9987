"""Runs both ends first, learns the failure from the bad one, and walks back to a good one if none is given."""

from dataclasses import replace
from functools import partial

from repro import progress
from repro.engine.trials import Trial
from repro.errors import BadInput
from repro.journal.result import Evidence
from repro.search.positions import next_in_walk
from repro.stages.finding import Finding, no_answer
from repro.stages.stage import Stage

_RETRIES_OF_A_PASSING_BAD_END = 2


class Disagrees(Exception):
    """A position has both passed and failed."""

    def __init__(self, position: int) -> None:
        self.position = position


class BrokenToday(Exception):
    """The bad end fails only with today's companions, so the search goes on with those."""

    def __init__(self, stage: Stage) -> None:
        self.stage = stage


def settle_ends(stage: Stage, good: int | None, bad: int) -> int | Finding:
    """The position of a good end, or the finding that there is nothing to search. Raises Disagrees or BrokenToday."""
    ends = [bad] if good is None else [bad, good]
    new = [position for position in ends if position not in stage.seen]
    for position, trial in zip(
        new, stage.trials.together(partial(stage.try_lock, each, "kept") for each in new), strict=True
    ):
        stage.seen[position] = [trial]
    if "outputs_match" in stage.scenario.checks and stage.hunt.reference is None:
        if good is None:
            raise BadInput("The check outputs_match compares with the good end, and there is none.", "Give --good.")
        if stage.seen[good][0].reading.outputs is None:
            _try_own_date(stage, good)
        stage.set_hunt(replace(stage.hunt, reference=stage.seen[good][0].reading.outputs))
        if stage.hunt.reference is None:
            return _no_good_end(stage, good, bad)
    if finding := _settle_bad_end(stage, good, bad):
        return finding
    return _walk_back(stage, bad) if good is None else _settle_good_end(stage, good, bad) or good


def _settle_bad_end(stage: Stage, good: int | None, bad: int) -> Finding | None:
    is_inherited = bool(stage.hunt.failures)
    if not is_inherited:
        stage.learn(stage.seen[bad][0])
    if stage.verdicts()[bad] == "skip":
        _try_own_date(stage, bad)
        if not is_inherited:
            stage.learn(stage.seen[bad][0])
    if stage.verdicts()[bad] == "good":
        for _ in range(_RETRIES_OF_A_PASSING_BAD_END):
            if stage.judge(trial := stage.repeat(bad, "plain")).verdict == "bad":
                stage.learn(trial)
                raise Disagrees(bad)
    if stage.verdicts()[bad] == "bad":
        return None
    trial, name = stage.standing(bad), f"{stage.axis.subject} {stage.axis.shown(bad)}"
    if not trial.reading.skip and not is_inherited and (axis := stage.axis.as_of_today()):
        today = Stage(axis, stage.scenario, stage.trials, stage.hunt)
        today.seen[bad] = [today.try_lock(bad, "kept")]
        if today.verdicts()[bad] == "bad":
            progress.note(f"{name} fails only with today's versions of the other packages. Going on with those.")
            today.first_locks[bad].append(trial)
            raise BrokenToday(today)
    judgement = stage.judge(trial)
    if judgement.verdict == "good":
        headline = f"{name} passes, so there is no failure to hunt"
        advice = "Name the versions from the failing machine with --with and --python. If it fails rarely, use --flaky."
        if good is not None and stage.seen[good][0].reading.failures:
            advice = (
                f"{stage.axis.shown(good)} fails, though. If the ends are the wrong way round, swap --good and --bad."
            )
        finding = no_answer(stage, good, bad, "not_reproduced", headline, trial)
    elif judgement.failure and not trial.reading.needs_network:
        finding = no_answer(
            stage, good, bad, "not_reproduced", f"{name} fails, but not in the way that is hunted", trial
        )
        finding = replace(finding, failure=judgement.failure)
        advice = "Cure this failure first, for example with --with. To hunt it instead, remove `expect`."
    else:
        finding = no_answer(stage, good, bad, "inconclusive", f"{name} cannot be tested: {judgement.reason}", trial)
        advice = "Remove that obstacle, or name another --bad or --python."
    return finding.adding("try", advice)


def _try_own_date(stage: Stage, position: int) -> Trial:
    stage.seen[position] = [stage.second_try(position, stage.seen[position][0])]
    return stage.seen[position][0]


def _settle_good_end(stage: Stage, good: int, bad: int) -> Finding | None:
    first = stage.seen[good][0]
    stage.set_hunt(stage.hunt.sparing(first.reading))
    if stage.verdicts()[good] == "good":
        return None
    second = _try_own_date(stage, good)
    stage.set_hunt(stage.hunt.sparing(second.reading))
    if stage.judge(second).verdict != "good":
        if second.outcome.shortcut and stage.judge(stage.repeat(good, "plain")).verdict == "good":
            raise Disagrees(good)
        return _no_good_end(stage, good, bad)
    return companion_finding(stage, good, bad, second, first) if stage.judge(first).verdict == "bad" else None


def _walk_back(stage: Stage, bad: int) -> int | Finding:
    closed = stage.closed(0, bad)
    while (position := next_in_walk(stage.verdicts(), bad, 0, closed)) is not None:
        progress.narrowed(f"looking for a good {stage.axis.name}, {bad - position} back")
        trial = stage.observe(position)
        stage.set_hunt(stage.hunt.sparing(trial.reading))
        # The nearest failure may be a companion's doing, however far back the walk would go.
        if (
            len(stage.seen) == 2
            and stage.judge(trial).verdict == "bad"
            and (found := _blames_companion(stage, position, bad))
        ):
            return found
    verdicts = stage.verdicts()
    if passing := [position for position, verdict in verdicts.items() if verdict == "good" and position < bad]:
        return max(passing)
    oldest = min(position for position, verdict in verdicts.items() if verdict == "bad")
    if found := _blames_companion(stage, oldest, bad):
        return found
    axis = stage.axis
    headline = f"No {axis.name} of {axis.subject} that was tried passes: it fails as far back as {axis.shown(oldest)}"
    finding = no_answer(stage, None, bad, "no_good_end", headline, stage.standing(oldest))
    return finding.adding("try", _NOT_THE_LIBRARY)


def _blames_companion(stage: Stage, position: int, bad: int) -> Finding | None:
    first = stage.seen[position][0]
    second = stage.second_try(position, first)
    return companion_finding(stage, position, bad, second, first) if stage.judge(second).verdict == "good" else None


def companion_finding(stage: Stage, good: int, bad: int, passing: Trial, failing: Trial) -> Finding:
    """For one point that passes with one lock and shows the hunted failure with another."""
    subject = f"{stage.axis.subject} {passing.spot.point.partition(' ')[0]}"
    headline = f"{subject} passes or fails depending on the other packages"
    finding = no_answer(stage, good, bad, "inconclusive", headline)
    return replace(finding, good=passing, bad=failing, failure=stage.judge(failing).failure, companions=True)


_NOT_THE_LIBRARY = (
    "Name a --good that is further away. If none passes, the cause lies elsewhere: "
    "search another --package or --setting, or dates."
)


def _no_good_end(stage: Stage, good: int, bad: int) -> Finding:
    trial = stage.standing(good)
    judgement, name = stage.judge(trial), f"{stage.axis.subject} {stage.axis.shown(good)}"
    if judgement.verdict == "bad":
        headline, advice = (
            f"{name}, the good end, fails in the same way, so this range does not explain it",
            _NOT_THE_LIBRARY,
        )
    else:
        headline = f"{name}, the good end, does not pass: {judgement.reason}"
        advice = "Name another --good, or leave it out to search for one. --with and --python change its environment."
    return replace(no_answer(stage, good, bad, "no_good_end", headline, trial), evidence=(Evidence("try", advice),))
