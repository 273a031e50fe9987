"""Drops the packages that a case no longer needs."""

from dataclasses import replace

from packaging.utils import canonicalize_name

from repro.axes.axis import Setup
from repro.chains.shrink.bench import Bench
from repro.chains.shrink.case import Case
from repro.envs.lock import Lock
from repro.scenario.model import requirement_name

# They lie in torch's layer, which another choice among them would install anew.
_WITH_TORCH = ("nvidia-", "triton", "cuda-")


def drop_packages(bench: Bench) -> list[str]:
    """The names that have to be asked for. Each keeps all that it requires."""
    case = bench.case
    own = {
        *filter(None, (case.good.subject, case.bad.subject)),
        *map(requirement_name, case.scenario.workload_packages),
    }
    imported = _imported(case)
    # What is required by nothing, or imported by name, may stay while the rest goes. The imported ones are tried last.
    parts = sorted(
        {*_roots(case.good.lock), *_roots(case.bad.lock), *imported} - own, key=lambda n: (n not in imported, n)
    )

    def build(kept: frozenset[str]) -> Case:
        return case.each_side(lambda side: _with_only(side, own | kept))

    return sorted(own | bench.thin(parts, build, "dropping packages"))


def asked_for(case: Case) -> list[str]:
    """Without a search: what nothing else in its locks requires, and its subject."""
    return sorted({*_roots(case.bad.lock), *filter(None, [case.bad.subject])})


def _roots(lock: Lock) -> list[str]:
    """Of packages that require each other, one stands for all."""
    required = {name for pin in lock.pins for name in pin.needs}
    names = [pin.name for pin in lock.pins if not (lock.get("torch") and pin.name.startswith(_WITH_TORCH))]
    roots = [name for name in names if name not in required]
    for name in names:
        roots += [] if lock.needed_by(roots).get(name) else [name]
    return roots


def _imported(case: Case) -> set[str]:
    modules = {name for source in case.program.sources.values() for name in source.imported}
    names = {canonicalize_name(name) for name in modules}
    return {pin.name for side in (case.good, case.bad) for pin in side.lock.pins if pin.name in names}


def _with_only(side: Setup, names: set[str]) -> Setup:
    lock = side.lock.needed_by(names)
    if lock.get("torch"):
        lock = lock.with_pins(*(pin for pin in side.lock.pins if pin.name.startswith(_WITH_TORCH)))
    dropped = {pin.name for pin in side.lock.pins if not lock.get(pin.name)}
    if not dropped:
        return side
    packages = tuple(text for text in side.scenario.packages if requirement_name(text) not in dropped)
    lock = side.lock.without(*dropped)
    return replace(side, lock=lock, scenario=side.scenario.model_copy(update={"packages": packages}))
