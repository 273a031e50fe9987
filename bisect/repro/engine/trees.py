"""The subject's files in two trials, and what follows from them alone."""

from contextlib import suppress

from repro.engine.trials import Trial
from repro.envs.layers import groups, layer_path
from repro.explain.advice.names import gone
from repro.explain.code.trees import Tree
from repro.verdict.failure import Failure


def trees_of(subject: str, good: Trial, bad: Trial) -> tuple[Tree, Tree] | None:
    """If the cache has both. A cluster's trials install elsewhere."""
    locks = good.setup.lock, bad.setup.lock
    layers = [
        layer_path(pins, lock.target)
        for lock in locks
        for pins in groups(lock)
        if subject in (pin.name for pin in pins)
    ]
    is_there = len(layers) == 2 and all(layer.is_dir() for layer in layers)
    return (Tree(layers[0], subject), Tree(layers[1], subject)) if is_there else None


def name_removed(subject: str, good: Trial, bad: Trial, failure: Failure) -> str | None:
    """The name for want of which the bad side fails, if the good side's code defines it and the bad side's does not."""
    with suppress(OSError, RecursionError):
        trees = trees_of(subject, good, bad) if failure.kind in ("exception", "test") else None
        # A name that the good side only mentions would seem to be gone from it too.
        if trees and (lost := gone(*trees, failure)) and not gone(trees[0], trees[0], failure):
            return lost.name
    return None
