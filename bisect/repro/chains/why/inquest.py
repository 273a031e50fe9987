"""`--why` within `bisect`: a proof between two releases leads to the commit, and one between two commits follows."""

from dataclasses import dataclass, replace
from functools import partial

from repro.axes.releases import ReleaseAxis
from repro.chains.why import advise, explain
from repro.chains.why.pair import Pair
from repro.engine.budget import Budget
from repro.engine.findings import Boundary, Finding
from repro.explain.why import Explanation, Proved


@dataclass
class Inquest:
    budget: Budget | None
    releases: Boundary | None = None
    found: Explanation | None = None
    """Between those releases."""

    def commits(self, releases: Boundary, repo: str | None, is_asked: bool) -> list[Finding]:
        """Unless they were asked for, commits are searched only from inside a clone, and only with a lead."""
        if not is_asked and self.budget is None:
            return []
        from repro.chains.commits.repositories import clone_here
        from repro.chains.commits.search import search_commits
        from repro.chains.why.leads import likely_position

        clone = None if is_asked else clone_here(releases.subject)
        if (is_asked or clone) and (pair := Pair.of(releases)):
            self.releases, self.found = releases, explain(pair, self.budget)
        proof = self.found and self.found.proof
        lead = partial(likely_position, proof.changes) if isinstance(proof, Proved) else None
        if clone and lead:
            return search_commits(releases, str(clone.working_folder), lead)
        return search_commits(releases, repo, lead) if is_asked else []

    def explanation(self, main: Finding) -> Explanation | None:
        earlier, pair = self.found, Pair.of(main)
        if pair is None or (earlier and main is self.releases):
            return earlier
        if earlier is None or (isinstance(main, Boundary) and isinstance(main.axis, ReleaseAxis)):
            return explain(pair, self.budget)
        found = advise(pair)
        found = replace(found, advice=replace(found.advice, link=earlier.advice.link))
        if self.budget is None:
            return found
        from repro.chains.why.proving import proved

        found = proved(pair, found, self.budget, earlier.proof.changes if isinstance(earlier.proof, Proved) else ())
        chosen = earlier if isinstance(earlier.proof, Proved) and not isinstance(found.proof, Proved) else found
        return replace(chosen, trials=earlier.trials + found.trials)
