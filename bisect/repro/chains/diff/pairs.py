"""The two sides as suites: as they are, and rebuilt so that each difference can be made on its own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from packaging.requirements import Requirement

from repro.axes.axis import Setup
from repro.chains.anchoring import as_it_is, device_of
from repro.chains.blame import moving
from repro.chains.bump.chain import suite_of
from repro.chains.bump.dossier import Dossier, Doubt
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.states.listed import on_the_index
from repro.chains.bump.states.locks import Locker, Locks, locks_of
from repro.chains.bump.states.testing import runners_in
from repro.chains.bump.suite import Suite
from repro.chains.diff.gaps import evened
from repro.engine.trials import Spot, Trial, Trials
from repro.envs import interpreters, scope
from repro.envs.agreement import from_conda
from repro.envs.listings.listing import Listing
from repro.envs.lock import PYTHON, CondaPackage, Lock, Move, Pin, Target
from repro.envs.lockfiles.formats import Side
from repro.scenario.model import Scenario, requirement_name
from repro.scenario.private import shown_variables
from repro.search.subsets import Changes

Variables = Mapping[str, str]
_EVERYTHING = frozenset(["everything"])


@dataclass
class Rebuilt(Suite):
    """The variables are changes too, each named `$NAME`."""

    variables: tuple[Variables, Variables] = field(default=({}, {}), repr=False)

    @property
    def moves(self) -> list[Move]:
        old, new = self.variables
        shown = [shown_variables(each) for each in self.variables]
        names = sorted(
            name for name in (old.keys() | new.keys()) - self.scenario.env.keys() if old.get(name) != new.get(name)
        )
        pins = {name: [Pin(f"${name}", each[name]) if name in each else None for each in shown] for name in names}
        return [*map(self._whole, self.before.moves_to(self.after)), *(Move(f"${n}", *pins[n]) for n in names)]

    def _whole(self, move: Move) -> Move:
        """What pip installs on one side, conda may install on the other under a name of its own."""
        ends = (move.before, self.before), (move.after, self.after)
        if not (self.before.get(move.name) or self.after.get(move.name)):
            return move
        return Move(move.name, *(pin or from_conda(lock.target).get(move.name) for pin, lock in ends))

    @property
    def changes(self) -> Changes:
        return frozenset(move.name for move in self.moves)

    @property
    def untested(self) -> Changes:
        return frozenset()

    def build(self, applied: Changes) -> tuple[Spot, Setup]:
        old, new = self.variables
        taken = sorted(name for name in applied if name.startswith("$"))
        variables = {name: value for name, value in old.items() if f"${name}" not in taken}
        variables |= {name: value for name, value in new.items() if f"${name}" in taken}
        spot, setup = moving(self.before, Setup(_with(variables, self.scenario), self.after), applied)
        if applied and applied == self.changes:
            return spot._replace(point="everything"), setup
        packages = [] if len(taken) == len(applied) else ["every package" if spot.point == "everything" else spot.point]
        return spot._replace(point=", ".join([*taken, *packages]) or spot.point), setup

    def passes(self, lock: Lock, spot: Spot) -> bool:
        setup = Setup(_with(self.variables[0], self.scenario), lock)
        return self.baseline.judge(self.run_whole(setup, spot).reading).verdict == "good"


@dataclass
class AsTheyAre(Rebuilt):
    """Its one change is from the good side to the bad one. Its locks only tell what the two hold."""

    setups: tuple[tuple[Spot, Setup], ...] = ()
    beside: Trials | None = None
    """For an environment of this machine, in a run whose other trials are in containers."""

    @property
    def changes(self) -> Changes:
        return _EVERYTHING

    def _whole(self, move: Move) -> Move:
        return move

    def build(self, applied: Changes) -> tuple[Spot, Setup]:
        return self.setups[bool(applied)]

    def run_whole(self, setup: Setup, spot: Spot, nth: int = 0) -> Trial:
        trials = self.beside if self.beside and setup.lock.target.existing else self.trials
        trial = trials.run(trials.job(setup), spot, nth)
        self.trials.report(trial, self.baseline.judge(trial.reading))
        return trial


def setup_as_it_is(side: Side, scenario: Scenario, trials: Trials, is_here: bool) -> tuple[Spot, Setup] | None:
    """None for a side that is only a description. `is_here` says whether trials may run outside a container."""
    listing = side.listing
    if listing is None or not (listing.image or listing.folders):
        return None
    if why := _why_not(listing, scenario, is_here):
        scope.notice(scope.Fallback("only rebuilt", listing.name, why))
        return None
    spot = Spot("side", listing.name, "as it is")
    if listing.image:
        return spot, as_it_is(scenario, listing.image, trials)
    target = Target(listing.python or "", interpreters.host_platform(), existing=str(listing.interpreter))
    return spot, Setup(_with(listing.variables, scenario), Lock(target, ()))


def _why_not(listing: Listing, scenario: Scenario, is_here: bool) -> str | None:
    held = {pin.name: pin.version for pin in listing.pins}
    held |= {spec.name: spec.exact or "" for spec in listing.conda.specs} if listing.conda else {}
    asked = (*scenario.requirements, *sorted(runners_in(scenario.command or ())))
    if not (listing.image or listing.interpreter):
        return "its Python does not start here"
    if listing.interpreter and not is_here:
        return "that would be outside the runner that was asked for"
    if scenario.python and not f"{listing.python}.".startswith(f"{scenario.python}."):
        return f"it does not have Python {scenario.python}"
    lacking = [text for text in asked if not _holds(held, text)]
    return f"it lacks {lacking[0]}" if lacking else None


def _holds(held: Mapping[str, str], text: str) -> bool:
    version, requirement = held.get(requirement_name(text)), Requirement(text)
    return version is not None and not requirement.url and requirement.specifier.contains(version, prereleases=True)


def as_they_are(
    existing: Sequence[tuple[Spot, Setup] | None],
    scenario: Scenario,
    request: BumpRequest,
    trials: Trials,
    like: Rebuilt | None,
) -> AsTheyAre:
    """A side that does not exist is as it is rebuilt in `like`."""
    setups = tuple(filter(None, existing))
    if like:
        setups = (existing[0] or like.build(frozenset()), existing[1] or like.build(like.changes))
        return AsTheyAre(like.locks, like.before, like.after, trials, variables=like.variables, setups=setups)
    before, after = (_held_by(side.listing) for side in (request.sides.before, request.sides.after) if side.listing)
    locks = Locks(scenario, Locker(scenario, request, after.target, device_of(scenario, trials)), before, after)
    return AsTheyAre(locks, before, after, trials, variables=_variables(request), setups=setups)


def _held_by(listing: Listing) -> Lock:
    specs = listing.conda.specs if listing.conda else ()
    conda = (CondaPackage(spec.name, spec.exact or "", spec.build, "") for spec in specs)
    return Lock.of(Target(listing.python or "", interpreters.host_platform()).with_conda(conda), listing.pins)


def rebuilds(scenario: Scenario, request: BumpRequest, trials: Trials, dossier: Dossier) -> Iterator[Rebuilt]:
    """Each way of rebuilding the pair, the most faithful first. The dossier is told why one cannot be had."""
    old, new = request.sides.before.listing, request.sides.after.listing
    has_conda = _conda_of(old) != _conda_of(new)
    if old and new and old.image and new.image and (over := _over_the_good_image(old, new, scenario, request, trials)):
        yield over
        is_all = {move.name for move in _held_by(old).moves_to(_held_by(new))} <= over.changes
        if is_all and old.variables.keys() <= new.variables.keys() and not has_conda:
            return
    if has_conda and _conda_of(old) and _conda_of(new):
        before, after = (_with_conda(side) for side in (request.sides.before, request.sides.after))
        request = replace(request, sides=replace(request.sides, before=before, after=after))
    if suite := _suite_of(scenario, request, trials, dossier):
        locks = evened(*_with_one_project(suite, request), request.sides)
        yield Rebuilt(suite.locks, *locks, trials, variables=_variables(request))


def _suite_of(scenario: Scenario, request: BumpRequest, trials: Trials, dossier: Dossier) -> Suite | None:
    """An environment has no groups or extras that a first trial could show to be needed."""
    if not request.sides.after.listing:
        return suite_of(scenario, request, trials, dossier)
    locks = locks_of(scenario, request, trials)
    if isinstance(locks.after, str):
        dossier.doubts.append(Doubt("no new state", {"why": locks.after}))
        return None
    return Suite(locks, locks.before if isinstance(locks.before, Lock) else locks.after, locks.after, trials)


def _conda_of(listing: Listing | None) -> set[tuple[str, str | None, str]]:
    wanted = listing and (listing.with_conda or listing).conda
    return {(spec.name, spec.exact, spec.build) for spec in wanted.specs} if wanted else set()


def _with_conda(side: Side) -> Side:
    return replace(side, listing=side.listing and (side.listing.with_conda or side.listing))


def _over_the_good_image(
    old: Listing, new: Listing, scenario: Scenario, request: BumpRequest, trials: Trials
) -> Rebuilt | None:
    """That keeps its system, and the builds that no index has. But nothing can be taken out of it."""
    if _why_not(old, scenario, False) or _why_not(new, scenario, False):
        return None
    setup = as_it_is(scenario, old.image or "", trials)
    if not f"{new.python}.".startswith(f"{setup.lock.target.minor}."):
        return None
    moves = [move for move in _held_by(old).moves_to(_held_by(new)) if move.after and move.name != PYTHON]
    found = trials.together(partial(_on_the_index, move) for move in moves)
    before = setup.lock.with_pins(*(move.before for move in found if move and move.before))
    after = setup.lock.with_pins(*(move.after for move in found if move and move.after))
    locker = Locker(setup.scenario, request, after.target, device_of(scenario, trials))
    variables = old.variables, {**old.variables, **new.variables}
    return Rebuilt(Locks(setup.scenario, locker, before, after), before, after, trials, variables=variables)


def _on_the_index(move: Move) -> Move | None:
    before, after = (pin and on_the_index(pin) for pin in (move.before, move.after))
    return Move(move.name, before, after) if after and (before or not move.before) else None


def _with_one_project(suite: Suite, request: BumpRequest) -> tuple[Lock, Lock]:
    """Where only the good side's files install the project, the bad side gets the same build of it."""
    is_listed = request.sides.after.listing and request.sides.before.documents
    built = [pin for pin in suite.before.pins if is_listed and (pin.tree or "").startswith("local-")]
    return suite.before, suite.after.with_pins(*built)


def _variables(request: BumpRequest) -> tuple[Variables, Variables]:
    old, new = (side.listing.variables if side.listing else {} for side in (request.sides.before, request.sides.after))
    return old, new


def _with(variables: Variables, scenario: Scenario) -> Scenario:
    return scenario.model_copy(update={"env": {**variables, **scenario.env}}) if variables else scenario
