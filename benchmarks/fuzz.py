"""Feeds every parser damaged and inflated text, and prints its tracebacks and its slowest input.

python benchmarks/fuzz.py [--seconds N] [--seed N] [PARSER ...]
"""

import argparse
import random
import signal
import sys
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.parsers import PARSERS, damaged, inflated

_SLOW_SECONDS = 5


class Slow(BaseException):
    pass


def _give_up(*_: object) -> None:
    raise Slow


def fuzz(name: str, seconds: float, seed: int) -> int:
    """Half of the time goes to each kind of input. Returns the number of distinct faults."""
    parser, faults, count, slowest = PARSERS[name], {}, 0, 0.0
    for make in (damaged, inflated):
        chance, ends = random.Random(f"{name} {seed}"), time.process_time() + seconds / 2
        while time.process_time() < ends:
            text, started = make(parser, chance), time.process_time()
            signal.setitimer(signal.ITIMER_PROF, _SLOW_SECONDS)
            try:
                parser.is_read(text)
            except (Exception, Slow) as error:
                own = [frame for frame in traceback.extract_tb(error.__traceback__) if "/repro/" in frame.filename]
                place = f"{type(error).__name__} at {Path(own[-1].filename).name}:{own[-1].lineno}"
                faults[place] = f"{str(error)[:100]!r} on {text[:60]!r} ... {text[len(text) // 2 :][:40]!r}"
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
            count, slowest = count + 1, max(slowest, time.process_time() - started)
    print(f"{name:<32}{count:>8} inputs, the slowest {slowest:.2f} s", flush=True)
    for place, example in faults.items():
        print(f"    {place}: {example}")
    return len(faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PARSER")
    parser.add_argument("--seconds", type=float, default=10, help="processor time for each parser")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGPROF, _give_up)
    sys.exit(sum(fuzz(name, options.seconds, options.seed) for name in options.names or PARSERS) > 0)


if __name__ == "__main__":
    main()
