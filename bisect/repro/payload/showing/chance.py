"""Seeds the usual random generators, and shakes the clock and the seeds when `repro` asks what depends on them."""

import functools
import os
import sys
import time
import zlib
from contextlib import suppress
from typing import Any, Callable, Dict, List

SHAKE_VARIABLE = "REPRO_SHAKE"
"""`clock`, or `seeds` for both."""
_JUMP_SECONDS = 1.37
_MOST_GENERATORS = 16
_SEEDERS: Dict[str, Callable[[Any, int], object]] = {
    "random": lambda module, seed: module.seed(seed),
    "numpy.random": lambda module, seed: module.seed(seed),
    "torch": lambda module, seed: module.manual_seed(seed),
    "tensorflow": lambda module, seed: module.random.set_seed(seed),
}
_STATES: Dict[str, Callable[[Any], object]] = {
    "random": lambda module: hash(module.getstate()[1]),
    "numpy.random": lambda module: (zlib.crc32(module.get_state()[1].tobytes()), module.get_state()[2]),
    "torch": lambda module: hash(tuple(module.get_rng_state().tolist())),
}
_generators: List[Any] = []
_ballast: List[object] = []
now = time.time


def start() -> None:
    if os.environ.get(SHAKE_VARIABLE):
        _shake()
    seed_all()
    sys.meta_path.insert(0, _SeedsOnImport())


def seed_all() -> None:
    del _generators[:]
    for name in _SEEDERS:
        _seed(name)


def draws() -> str:
    """Equal in two runs that have drawn equally much. Only then does one seed give both the same numbers."""
    states: List[object] = [each.bit_generator.state for each in _generators[-_MOST_GENERATORS:]]
    for name, state in _STATES.items():
        with suppress(Exception):
            states.append(state(sys.modules[name]))
    return "{:x}".format(zlib.crc32(repr(states).encode()))


def _own_seed() -> int:
    is_shaken = os.environ.get(SHAKE_VARIABLE, "").startswith("seeds")
    rank = os.environ.get("RANK", "")
    return (int.from_bytes(os.urandom(3), "big") if is_shaken else 0) + (int(rank) if rank.isdigit() else 0)


def _seed(name: str) -> None:
    with suppress(Exception):  # Not imported, or not this far yet.
        module: Any = sys.modules[name]
        _SEEDERS[name](module, _own_seed())
        if name == "numpy.random" and not hasattr(module.default_rng, "__wrapped__"):
            module.default_rng = _seeded(module.default_rng)


def _seeded(real: Any) -> Any:
    @functools.wraps(real)
    def default_rng(seed: Any = None) -> Any:
        if seed is not None:
            return real(seed)
        _generators.append(real([_own_seed(), len(_generators)]))
        return _generators[-1]

    default_rng.__module__ = "numpy.random"
    return default_rng


class _SeedsOnImport:
    def __init__(self) -> None:
        self.busy: List[str] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _SEEDERS or name in self.busy:
            return None
        self.busy.append(name)
        try:
            finders = (finder for finder in list(sys.meta_path) if hasattr(finder, "find_spec"))
            spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        finally:
            self.busy.remove(name)
        execute = getattr(spec and spec.loader, "exec_module", None)

        def execute_and_seed(module: Any) -> None:
            assert execute is not None
            execute(module)
            _seed(name)

        if execute is not None and not isinstance(spec.loader, type):
            spec.loader.exec_module = execute_and_seed
        return spec


def _shake() -> None:
    """A rounded duration is the same in two runs, and another in a slower release. So time jumps at every look."""
    ahead = [0.0]

    def read(real: Callable[[], Any], unit: float, for_all: bool) -> Any:
        # Timeouts go by the monotonic clock, so it jumps only for the script itself.
        if not for_all and sys._getframe(1).f_globals.get("__name__") != "__main__":
            return real()
        ahead[0] += _JUMP_SECONDS
        reading = real()
        return reading + type(reading)(ahead[0] * unit)

    for clock in ("time", "perf_counter", "process_time", "thread_time", "monotonic"):
        for name, unit in ((clock, 1.0), (clock + "_ns", 1e9)):
            if hasattr(time, name):
                jumping = functools.partial(read, getattr(time, name), unit, clock != "monotonic")
                setattr(time, name, functools.update_wrapper(jumping, getattr(time, name)))
    # Not every system lays memory out at random.
    _ballast.extend(bytes(size) for size in range(2, 500, 8) for _ in range(os.urandom(1)[0]))
    _ballast.extend(object() for _ in range(os.urandom(1)[0] + 1))
