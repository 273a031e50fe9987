"""Offers what to search, the surest first: each draft at the versions that the report names, then further away."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product

from packaging.version import Version

from repro.chains.releases import release_of
from repro.chains.triage import versions
from repro.chains.triage.drafts import Draft, comparing, first_drafts
from repro.chains.triage.rehearsal import Rehearsal, passes
from repro.chains.triage.repairs import past_the_failure, showing_its_values, with_listed_versions, with_plain_imports
from repro.chains.triage.survey import Lead, Survey
from repro.errors import BadInput
from repro.intake.pastes import code
from repro.intake.pastes.suspects import Suspect
from repro.journal.triage import Lack, Repair

_MOST_VARIANTS = 8
_MOST_WIDENED = 2
_MOST_WALKS = 3


@dataclass
class Leads:
    rehearsal: Rehearsal
    subject: str | None = None
    """The one that the user named."""
    surveys: list[Survey] = field(default_factory=list)
    lacks: list[Lack] = field(default_factory=list)
    """What stopped the drafts that could not even be tried."""

    def __iter__(self) -> Iterator[Lead]:
        """It ends with the first draft that shows the report's failure, whatever becomes of that."""
        paste = self.rehearsal.paste
        for first in first_drafts(paste):
            draft, suspects = self._suspects(with_plain_imports(first, paste))
            if suspects and (lead := self._if_it_can_run(draft, suspects)):
                yield from self._each_suspect(lead, suspects)
                return
        running = [each for each in self.surveys if each.has_run and not each.draft.keys.get("model")]
        # The last variant of a draft has the most to compare.
        latest = {
            tuple(each.draft.program.files.values()): each for each in running if each.suspect is running[0].suspect
        }
        for survey in list(latest.values())[:_MOST_WIDENED]:
            if lead := survey.further_away() or (survey.as_of_today() if paste.symptoms.quotes_an_error else None):
                yield from self._each_suspect(lead, [survey.suspect])
                return
        yield from filter(None, (survey.at_its_last_line() for survey in self.surveys[:1]))

    def _suspects(self, draft: Draft) -> tuple[Draft, list[Suspect]]:
        packages = self.rehearsal.paste.packages
        if self.subject:
            return draft, [packages.suspect(self.subject)]
        unknown = [module for module in draft.program.modules if not packages.distribution(module)]
        free = [name for text in draft.program.sources.values() for name in code.free_names(text)]
        # Without an import, only a name in the title or one that is asked for its version may be a module's.
        versioned = [
            name for name in free if any(f"{name}.__version__" in text for text in draft.program.sources.values())
        ]
        spoken = [name for name in free if name in packages.title.text.lower() or name in versioned]
        rivals = packages.suspects([*draft.packages])
        if name := packages.by_its_versions(
            [*unknown, *versioned] if any(each.mentioned for each in rivals) else [*unknown, *spoken], rivals
        ):
            draft = draft.needing({name: name}, Repair("unlisted", name))
        suspects = packages.suspects([*draft.packages])
        if not suspects:
            self.lacks += [Lack("module", unknown[0].partition(".")[0])] if unknown else [Lack("subject")]
        return draft, suspects

    def _if_it_can_run(self, draft: Draft, suspects: list[Suspect]) -> Lead | None:
        """What a scenario may not hold is the report's lack here, and no mistake of the user's."""
        try:
            scenario = self.rehearsal.scenario(draft)
            if scenario.emulate_devices or scenario.gpu_count <= len(self.rehearsal.trials.runner.gpus()):
                return self._of_draft(draft, suspects)
            self.lacks.append(Lack("gpus", str(scenario.gpu_count)))
        except BadInput as refusal:
            self.lacks.append(Lack("untestable", "The report's job", refusal.cause))
        return None

    def _of_draft(self, draft: Draft, suspects: list[Suspect]) -> Lead | None:
        """The draft and its variants at the first suspect's versions, and then the last of them at the others'."""
        waiting, first, running = [draft], suspects[0], list[Survey]()
        for variant in waiting:
            survey = self._survey(variant, first)
            if lead := survey.among_the_mentioned():
                return self._past_a_lasting_failure(lead, survey) or lead
            running += [survey] * self._runs(survey)
            waiting += self._variants(survey)[: _MOST_VARIANTS - len(waiting)]
        for survey, other in product(running[-1:], filter(_has_rivals, suspects[1:])):
            held = _holding(survey.draft, first.name, survey.start.version)
            if lead := self._survey(held, other).among_the_mentioned():
                return lead
        return None

    def _survey(self, draft: Draft, suspect: Suspect) -> Survey:
        paste = self.rehearsal.paste
        start = versions.first_to_try(suspect, paste)
        if "python" not in draft.keys:
            draft = draft.having(python=versions.python_to_try(draft, suspect, start, paste))
        told = [Repair("version", f"{suspect.name} {named}", taken) for named, taken in suspect.stand_ins]
        told += [] if suspect.mentioned else [Repair("newest", f"{suspect.name} {start.version}")]
        draft = draft.having(*(repair for repair in told if repair not in draft.repairs))
        self.surveys.append(Survey(draft, suspect, start, self.rehearsal))
        return self.surveys[-1]

    def _runs(self, survey: Survey) -> bool:
        return survey.lack().kind in ("passes", "no difference", "other error")

    def _variants(self, survey: Survey) -> list[Draft]:
        """What else to try of a draft that has shown nothing. Each step is taken once, so only the first is offered."""
        draft, trial, paste = survey.draft, survey.at(survey.start), self.rehearsal.paste
        if self._runs(survey) and (listed := with_listed_versions(draft, trial, paste)):
            return [listed, *filter(None, [past_the_failure(draft, trial)])]
        if not passes(trial):
            return list(filter(None, [past_the_failure(draft, trial)]))
        if not draft.keys.get("compare") and not draft.keys.get("model"):
            return [draft.having(compare=comparing(paste))]
        return [shown] if (shown := showing_its_values(draft)) is not draft else []

    def _past_a_lasting_failure(self, lead: Lead, survey: Survey) -> Lead | None:
        """A session may show an error that every version gives, on its way to the one that is new."""
        is_lasting = not lead.good and not lead.fixed and len(survey.suspect.mentioned) > 1
        rest = past_the_failure(survey.uncut, lead.trial) if is_lasting and survey.uncut else None
        later = self._survey(rest, survey.suspect).among_the_mentioned() if rest else None
        return later if later and later.good else None

    def _the_right_way_round(self, lead: Lead, suspects: list[Suspect]) -> Lead:
        """A newer release that prints what the report expects is the cure, unless the reporter has that release."""
        compare = lead.keys.get("compare")
        if not lead.good or not isinstance(compare, dict) or any(each.own == lead.bad for each in suspects):
            return lead
        old, new = compare.get("expected", ""), compare.get("actual", "")
        if not self.rehearsal.paste.symptoms.asks_for(new, instead_of=old):
            return lead
        turned = compare | {"expected": new, "actual": old}
        return replace(lead, good=lead.bad, bad=lead.good, keys={"compare": {k: v for k, v in turned.items() if v}})

    def _each_suspect(self, lead: Lead, suspects: list[Suspect]) -> Iterator[Lead]:
        """A version that the report names is tried before any walk, which may take long and find nothing."""
        if lead.good:
            yield self._the_right_way_round(lead, suspects)
            return
        held = _holding(lead.draft, lead.subject, lead.bad.version)
        walks = [lead]
        for other in suspects:
            current = release_of(lead.trial.setup.lock, other.name)
            if other.name == lead.subject or current is None:
                continue
            walks.append(replace(lead, draft=held, subject=other.name, bad=current, fixed=None))
            if any(each.version < current.version for each in other.mentioned):
                found = Survey(held, other, current, self.rehearsal).among_the_mentioned()
                yield from [found] if found and found.good and found.good.version < found.bad.version else []
        yield from walks[:_MOST_WALKS]
        yield from [replace(lead, good=lead.fixed)] if lead.fixed else []


def _has_rivals(suspect: Suspect) -> bool:
    """Whether the report speaks of its versions, beyond listing the one that is installed."""
    return len(suspect.mentioned) > 1 or (bool(suspect.mentioned) and suspect.own is None)


def _holding(draft: Draft, name: str, version: Version) -> Draft:
    extras = re.match(r"[^\[=<>~]*(\[.*?\])?", draft.packages.get(name, ""))
    return draft.needing({name: f"{name}{(extras and extras[1]) or ''}=={version}"})
