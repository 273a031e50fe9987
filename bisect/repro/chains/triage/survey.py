"""Lets trials say which of the versions in a report is good, and which shows what the report does."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from repro.chains.triage import versions
from repro.chains.triage.drafts import Draft
from repro.chains.triage.outputs import differing, is_quoted, may_differ
from repro.chains.triage.rehearsal import Place, Rehearsal, failure_of, passes, summary_of
from repro.chains.triage.repairs import cut_after_the_failure, fails_at_its_end, lack_of, mended, showing_its_exception
from repro.engine.trials import Trial
from repro.envs import index
from repro.envs.releases import Release
from repro.errors import Untestable
from repro.intake.failure import stable_part
from repro.intake.pastes.suspects import Suspect
from repro.journal.triage import Lack, Repair
from repro.verdict.failure import Failure

_MOST_FAILURES_IN_A_WALK = 2


@dataclass(frozen=True)
class Lead:
    """What to search."""

    draft: Draft
    subject: str
    bad: Release
    good: Release | None
    trial: Trial
    """Of the bad end."""
    keys: dict[str, Any] = field(default_factory=dict)
    """Those of the scenario that say what is hunted."""
    fixed: Release | None = None
    """A newer release that the report mentions, and that passes."""


@dataclass
class Survey:
    """One draft at the releases of one suspect."""

    draft: Draft
    suspect: Suspect
    start: Release
    rehearsal: Rehearsal
    seen: dict[Release, Trial] = field(default_factory=dict)
    uncut: Draft | None = None
    """The draft as it was before the lines after its failure were cut."""

    @property
    def has_run(self) -> bool:
        """To its end, or to a complaint of a program's own that the report quotes."""
        return self.start in self.seen and (passes(self.seen[self.start]) or self._complains(self.seen[self.start]))

    def among_the_mentioned(self) -> Lead | None:
        """Here any difference counts, since the report names these versions, but one that it shows comes first."""
        if failure := self.rehearsal.shown(self.at(self.start)):
            return self._from_failure(self.start, failure)
        if self._lack(self.start):
            return None
        unshown = None
        before = versions.just_before(self.suspect)
        mentioned = versions.others_mentioned(self.suspect, self.start)
        for other in (*mentioned, *before, *filter(None, [self.suspect.implied])):
            if unshown and other not in mentioned:
                break
            # The release that stands for a development build may never have had its fault.
            is_doubted = unshown or (self.suspect.stand_ins and other not in mentioned)
            lead, is_shown = self._against(other, sides=1 if is_doubted else 0)
            if lead and lead.good == self.start and before and self._is_undone_by(other, before[0]):
                lead, is_shown = self._against(before[0], sides=0)
            if lead and is_shown:
                return lead
            unshown = unshown or lead
        if unshown and (quoted := self._past_an_unquoted_crash(unshown)):
            return quoted
        # The report does not name this older release, and the output that it quotes may have changed earlier.
        is_doubtful = unshown and unshown.good in before and is_quoted(unshown.trial, self.rehearsal)
        if is_doubtful and (earlier := self.further_away(sides=2)):
            return earlier
        if unshown is None or any(repair.kind == "dropped" for repair in self.draft.repairs):
            return None
        return replace(unshown, draft=unshown.draft.having(Repair("unquoted")))

    def _past_an_unquoted_crash(self, crash: Lead) -> Lead | None:
        """The first release of a series may have a crash of its own, which hides the output that the report quotes."""
        last = self.suspect.implied
        if passes(crash.trial) or not crash.good or not last or not self.draft.keys.get("compare"):
            return None
        lead, is_shown = Survey(self.draft, self.suspect, last, self.rehearsal)._against(crash.good, sides=1)
        return lead if is_shown else None

    def further_away(self, sides: int = 1) -> Lead | None:
        """Some output differs between any two distant releases, so here only what the report shows counts."""
        paste, python = self.rehearsal.paste, self.rehearsal.scenario(self.draft).python or ""
        older, newer = versions.further_away(self.suspect, self.start, paste, python)
        is_silent = not paste.symptoms.quotes_an_error or self._complains(self.at(self.start))
        # A report that names no version may be older than the cure of its fault.
        is_undated = not self.suspect.mentioned
        for walk in (older if is_silent or is_undated else [], newer if sides == 1 else []):
            failures = 0
            for other in walk:
                lead, is_shown = self._against(other, sides)
                if lead and is_shown:
                    return (self._before_its_cure(other, older) if is_undated and lead.good == other else None) or lead
                has_run = passes(trial := self.at(other)) or self._complains(trial)
                if (failures := failures + (not has_run)) >= _MOST_FAILURES_IN_A_WALK:
                    break
        return None

    def _before_its_cure(self, odd: Release, older: Sequence[Release]) -> Lead | None:
        """If a still older release does as the first one does, the fault came with the odd one between them."""
        for release in (each for each in older if each.version < odd.version):
            if not passes(trial := self.at(release, self.start)):
                break
            if not may_differ(trial, self.at(self.start), self.rehearsal):
                return Survey(self.draft, self.suspect, odd, self.rehearsal)._against(release, sides=1)[0]
        return None

    def at_its_last_line(self) -> Lead | None:
        """For a report that only says "this crashes": the exception in which its code ends, at its own version."""
        trial, paste = self.at(self.start), self.rehearsal.paste
        failure = failure_of(trial)
        if not failure or paste.symptoms.quotes_an_error or not self.suspect.mentioned or self._lack(self.start):
            return None
        if failure.kind != "exception" or not fails_at_its_end(self.draft, trial):
            return None
        draft = self.draft.having(Repair("unquoted error", failure.summary))
        return Lead(draft, self.suspect.name, self.start, None, trial, _expecting(failure))

    def as_of_today(self) -> Lead | None:
        """The reporter may have had newer versions of the other packages than those of the release's own date."""
        trial = self.rehearsal.run(self.draft, Place(self.suspect.name, self.start, is_today=True))
        failure = self.rehearsal.shown(trial)
        return Lead(self.draft, self.suspect.name, self.start, None, trial, _expecting(failure)) if failure else None

    def lack(self) -> Lack:
        """Why there is no lead."""
        if lack := self._lack(self.start):
            return lack
        if not passes(trial := self.seen[self.start]):
            return Lack("other error", str(trial.spot), summary_of(trial))
        passing = sorted(release.version for release, each in self.seen.items() if passes(each))
        told = f"{self.suspect.name} {', '.join(map(str, passing))}"
        return Lack("no difference" if self.draft.keys.get("compare") and len(passing) > 1 else "passes", told)

    def at(self, release: Release, beside: Release | None = None) -> Trial:
        """Its trial, after whatever repairs it needs. Those hold for the other releases too."""
        if release not in self.seen:
            place = Place(self.suspect.name, release, beside)
            draft, trial = mended(self.draft, place, self.rehearsal)
            if beside and not passes(trial) and not self.rehearsal.shown(trial):
                own_date = self.rehearsal.run(draft, place, "own date")
                trial = own_date if passes(own_date) or self.rehearsal.shown(own_date) else trial
            if draft is not self.draft:
                self.draft, self.seen = draft, {}
            self.seen[release] = trial
        return self.seen[release]

    def _is_undone_by(self, newer: Release, older: Release) -> bool:
        """Whether the newer release only goes back to the older one's output, so that it is the fix."""
        old, new = self.at(older, self.start), self.at(newer)
        return passes(old) and passes(new) and not may_differ(old, new, self.rehearsal)

    def _complains(self, trial: Trial) -> bool:
        """A tool's last line is often a summary, and the line that the report quotes comes before it."""
        failure, symptoms = failure_of(trial), self.rehearsal.paste.symptoms
        outputs = (text for rank in trial.outcome.ranks for text in (rank.stdout, rank.stderr))
        return failure is not None and failure.kind == "exit" and any(map(symptoms.quotes_a_line_of, outputs))

    def _lack(self, release: Release) -> Lack | None:
        return lack_of(self.at(release), self.rehearsal.paste)

    def _against(self, other: Release, sides: int) -> tuple[Lead | None, bool]:
        """What tells this release from the first one, and whether the report shows that."""
        is_older = other.version < self.start.version
        if failure := self.rehearsal.shown(self.at(other, self.start if is_older else None)):
            return self._from_failure(other, failure), True
        old, new = (other, self.start) if is_older else (self.start, other)
        good, bad, symptoms = self.at(old), self.at(new), self.rehearsal.paste.symptoms
        # A tool such as a linter ends in the same status on both sides, and only says something else.
        exit_alike = all((failure := failure_of(each)) and failure.kind == "exit" for each in (good, bad))
        if not (passes(good) or exit_alike) or self._lack(new):
            return None, False
        if (failure := failure_of(bad)) and not exit_alike:
            is_shown = self._complains(bad)
            is_wanted = is_shown or not symptoms.quotes_an_error or symptoms.names(failure)
            return self._lead(new, old, {}) if is_wanted else None, is_shown
        compare = self.draft.keys.get("compare")
        if not compare or not (found := differing(good, bad, self.rehearsal, max(sides, exit_alike))):
            return None, False
        keys = (compare if isinstance(compare, dict) else {}) | found.hints
        return self._lead(new, old, {"compare": keys or True}), found.is_shown

    def _from_failure(self, bad: Release, failure: Failure) -> Lead:
        older = [each for each in reversed(self.suspect.mentioned) if each.version < bad.version]
        for release in older:
            if not passes(self.at(release, bad)) and not self.rehearsal.shown(self.at(release)):
                self._cut(bad)
            if passes(self.at(release, bad)):
                return self._lead(bad, release, _expecting(failure))
        self._cut(bad)
        if other := self._from_another_exception(bad, older):
            return other
        newer = (each for each in self.suspect.mentioned if each.version > bad.version)
        fixed = next((each for each in newer if passes(self.at(each))), None)
        # A reporter who has the newer release misses the exception, or asks what cured it.
        is_about_the_fix = fixed is not None and self.suspect.own != bad
        return replace(self._lead(bad, fixed if is_about_the_fix else None, _expecting(failure)), fixed=fixed)

    def _from_another_exception(self, bad: Release, older: Sequence[Release]) -> Lead | None:
        """Where the report shows what an older release raised too, the change is in what is raised."""
        own, shown = self.rehearsal.shown(self.at(bad)), (self.rehearsal.shown(self.at(each, bad)) for each in older)
        differs = own and any(each and each.is_at_the_place_of(own) and not _raise_alike(each, own) for each in shown)
        if not differs or not (draft := showing_its_exception(self.draft, self.at(bad))):
            return None
        return Survey(draft.having(compare=True), self.suspect, bad, self.rehearsal).among_the_mentioned()

    def _cut(self, bad: Release) -> None:
        draft = cut_after_the_failure(self.draft, self.at(bad))
        if draft is not self.draft and self.rehearsal.shown(self.rehearsal.run(draft, Place(self.suspect.name, bad))):
            self.uncut, self.draft, self.seen = self.draft, draft, {}

    def _lead(self, bad: Release, good: Release | None, keys: dict[str, Any]) -> Lead:
        bad = self._nearest(bad, good) if good is None or good.version < bad.version else bad
        return Lead(self.draft, self.suspect.name, bad, good, self.at(bad), keys)

    def _nearest(self, bad: Release, good: Release | None) -> Release:
        """The oldest release seen to do as the bad one does. A search has a pre-release only as one of its ends."""
        shown = summary_of(self.at(bad))
        inside = (
            each for each in self.seen if each.version < bad.version and (not good or good.version < each.version)
        )
        for release in sorted(inside, key=lambda each: each.version):
            trial, own = self.seen[release], Place(self.suspect.name, release)
            if summary_of(trial) != shown or (passes(trial) and may_differ(trial, self.at(bad), self.rehearsal)):
                continue
            try:
                is_the_same = self.rehearsal.setup(self.draft, own).lock.key == trial.setup.lock.key
            except Untestable:
                continue
            if is_the_same or (
                not index.regular([release]) and summary_of(self.rehearsal.run(self.draft, own)) == shown
            ):
                return release
        return bad


def _raise_alike(one: Failure, other: Failure) -> bool:
    """A failure is known by its first cause, and a report may be about what that is wrapped in."""
    return one.same_as(other) and [kind for kind, _ in one.wrappers] == [kind for kind, _ in other.wrappers]


def _expecting(failure: Failure) -> dict[str, Any]:
    if failure.kind in ("hang", "signal"):
        return {"expect": {"kind": failure.kind}}
    if failure.kind not in ("exception", "test") or not failure.type:
        return {}
    message = stable_part(failure.message) if failure.type != "AssertionError" else ""
    return {"expect": {"type": failure.type.rpartition(".")[2]} | ({"message": message} if message else {})}
