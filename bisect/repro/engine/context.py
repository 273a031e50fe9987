"""What a search is given, and what it hands on to the next one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from repro.engine.trials import Spot, Trial, Trials
from repro.runners.job import Start
from repro.scenario.model import Scenario
from repro.verdict.oracle import Oracle

if TYPE_CHECKING:
    from repro.engine.comparing.comparison import Comparison


@dataclass(frozen=True)
class Context:
    scenario: Scenario
    trials: Trials
    """The runner, the journal and the budget."""
    oracle: Oracle
    start: Start = "warm"
    """`plain` once shortcuts have proved to change a verdict."""
    is_flaky: bool = False
    may_turn_flaky: bool = True
    """If not, a point that disagrees with itself raises Disagrees. The flaky search takes hundreds of trials."""
    rates: tuple[float, float] | None = None
    """How often the good side and the bad side fail, once a flaky search has measured that."""
    baseline: tuple[Trial, float] | None = None
    """A trial of the good side and its usual number, for a metric too noisy to be read alone."""
    passes: int | None = None
    """How often the good side must pass, for a chain that has other evidence against chance. --confirm outranks it."""
    tried: frozenset[Spot] = frozenset()
    """The points of the search before, whose trials cost nothing."""
    shortage: Callable[[Trial], str | None] | None = None
    """What a trial ran out of. That is one failure, though each amount of it may end in another error."""
    comparison: "Comparison | None" = None
    """How the ends' output differs, once a search has compared it."""

    @classmethod
    def of(cls, scenario: Scenario, trials: Trials) -> "Context":
        return cls(scenario, trials, Oracle(expect=scenario.expect), is_flaky=trials.options.flaky)
