"""All that an upgrade has gathered, however far it got."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from repro.chains.bump.dossier import Dossier
from repro.chains.upgrade.naming import raised_in
from repro.chains.upgrade.reach import Reach
from repro.chains.upgrade.survey import Hit, Survey
from repro.engine.trials import Trial
from repro.journal.bump import Status
from repro.verdict.failure import Failure


@dataclass
class Outlook(Dossier):
    reach: Reach | None = None
    newest: Trial | None = None
    survey: Survey | None = None
    on_the_way: int | None = None
    """How many of the survey's breaks explain the newest releases. The others showed once those were held back."""
    limits: dict[str, str] = field(default_factory=dict)
    """The last good release of each package that is held."""
    passing: Trial | None = None
    """Of the newest set that passes."""

    @property
    def breaks(self) -> list[Hit]:
        return [hit for hit in self._hits if not self._is_conflict(hit)]

    @property
    def conflicts(self) -> list[Hit]:
        """Releases that fail only beside a package that is held back. They limit the safe set, and lie on no way."""
        return [hit for hit in self._hits if self._is_conflict(hit)]

    @property
    def ceilings(self) -> dict[str, str]:
        """For each package that is held, the first release that is not known to pass."""
        found = ((hit.package, hit.release.axis.labels, hit.release.flip.before) for hit in self._hits if hit.release)
        return {name: labels[at + 1] for name, labels, at in found if labels[at] == self.limits.get(name)}

    @property
    def status(self) -> Status:
        if self.breaks:
            return "found"
        return "inconclusive" if self.doubts or self.out_of_time or self.limits or not self.passing else "passed"

    @property
    def shown(self) -> Trial | None:
        return next((doubt.shown for doubt in self.doubts if not self.breaks), None)

    def is_mended(self, hit: Hit) -> bool:
        """Whether the newest of everything, or a later release on the way, gets past all its failures."""
        later = (each.good for each in self._hits if each.good and each.package == hit.package and each.is_after(hit))
        trials = (self.newest, *later)
        return any(all(_gets_past(trial, failure) for failure in hit.failures) for trial in trials if trial)

    def is_of_holding_back(self, failures: Sequence[Failure], held: Collection[str]) -> bool:
        """Whether they are gone with the newest of everything, or are raised inside a package that is held."""
        assert self.newest
        return all(_gets_past(self.newest, each) or set(held).intersection(raised_in(each)) for each in failures)

    def was_hidden(self, hit: Hit) -> bool:
        return self.on_the_way is not None and not any(hit is each for each in self._hits[: self.on_the_way])

    @property
    def _hits(self) -> list[Hit]:
        return self.survey.hits if self.survey else []

    def _is_conflict(self, hit: Hit) -> bool:
        return self.was_hidden(hit) and self.is_of_holding_back(hit.failures, self.limits.keys() - {hit.package})


def _gets_past(trial: Trial, failure: Failure) -> bool:
    reading = trial.reading
    if failure.test:
        return reading.passed(failure.test)
    return bool(reading.tests_passed) if failure.is_before_tests else not (reading.failures or reading.skip)
