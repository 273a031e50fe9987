"""The minimiser, for a question that takes more than one trial: do both sides stay true with only these parts?"""

from collections.abc import Callable, Sequence

from repro.search.subsets import Changes, Needs, Try, smallest


def reduce(parts: Sequence[str], holds: Callable[[Changes], bool], needs: Needs, stride: int) -> Changes:
    """The parts that have to stay. It holds with all of them, and the first try is without the last `stride`."""
    verdicts: dict[Changes, str] = {}
    while isinstance(step := smallest(parts, verdicts, needs, stride), Try):
        verdicts[step.applied] = "bad" if holds(step.applied) else "good"
    return step
