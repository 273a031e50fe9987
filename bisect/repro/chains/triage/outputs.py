"""Chooses, among the differences between two trials' output, the one that the report shows."""

from typing import NamedTuple

from repro.chains.triage.rehearsal import Rehearsal
from repro.engine.comparing.pairs import Pair, Wanted
from repro.engine.context import Context
from repro.engine.stage import Series, Stage
from repro.engine.trials import Trial
from repro.intake.pastes.symptoms import Symptoms
from repro.verdict.showing.separating import Separating

# Of the lines in which two outputs differ, the share that the report must have for it to show one side.
_SHOWN = 0.5
_LONGEST_HINT = 2000


class Differing(NamedTuple):
    hints: dict[str, str]
    """The keys of `compare` that pick this difference. They quote the trials, not the report."""
    is_shown: bool


def differing(good: Trial, bad: Trial, rehearsal: Rehearsal, sides: int) -> Differing | None:
    """The report must show at least so many `sides` of it. The search reuses the repeats that tell it from noise."""
    pair, symptoms = _pair(good, bad, rehearsal), rehearsal.paste.symptoms

    def shows_both(each: Separating) -> bool:
        return min(_shares(each, symptoms)) >= _SHOWN

    # A change in the tenth decimal is rounding, unless the report quotes the numbers of both sides.
    ways: list[tuple[Pair, Wanted, bool]] = [(pair, shows_both, True)]
    ways += [(_pair(good, bad, rehearsal, is_exact=True), shows_both, True)]
    # A report that quotes an error is more likely about that, so it has to show more.
    sides += symptoms.quotes_an_error
    if sides < 2:
        ways += [(pair, lambda each: each.weight == "value" and max(_shares(each, symptoms)) >= _SHOWN, True)]
        # What a statement only shows in passing, such as a library's new message, counts only if it is quoted.
        ways += (
            []
            if sides
            else [(pair, lambda each: each.weight != "aside" or max(_shares(each, symptoms)) >= _SHOWN, False)]
        )
    for two, wanted, is_shown in ways:
        if found := two.chosen(wanted):
            texts = zip(("expected", "actual"), found.difference.texts(), strict=True)
            return Differing({key: text[:_LONGEST_HINT] for key, text in texts if text.strip()}, is_shown)
    return None


def is_quoted(trial: Trial, rehearsal: Rehearsal) -> bool:
    """Whether the report has any of what the trial showed."""
    items = trial.reading.shown.items.values() if trial.reading.shown else ()
    return any(rehearsal.paste.symptoms.share_of(item.text) >= _SHOWN for item in items)


def may_differ(good: Trial, bad: Trial, rehearsal: Rehearsal) -> bool:
    """By these two trials alone."""
    return bool(_pair(good, bad, rehearsal).candidates())


def _pair(good: Trial, bad: Trial, rehearsal: Rehearsal, is_exact: bool = False) -> Pair:
    scenario = bad.setup.scenario
    if is_exact and scenario.compare:
        scenario = scenario.model_copy(update={"compare": scenario.compare.model_copy(update={"tolerance": 0})})
    stage = Stage(Context.of(scenario, rehearsal.trials))
    return Pair(stage, stage.open(Series(good.spot, good.setup)), stage.open(Series(bad.spot, bad.setup)))


def _shares(each: Separating, symptoms: Symptoms) -> list[float]:
    old, new = (text.splitlines() for text in each.difference.texts())
    parts = ([line for line in own if line not in other] for own, other in ((old, new), (new, old)))
    return [symptoms.share_of("\n".join(part)) for part in parts]
