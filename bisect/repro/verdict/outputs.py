"""Compares the outputs that two trials noted, and names the first module in which they part."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2, "bf16": 5e-2}
"""The relative error that reordered arithmetic stays below, by the lowest precision in use."""


@dataclass(frozen=True)
class Divergence:
    module: str
    message: str
    comparable: bool = True
    """False if the two trials did not get the same weights and inputs. That is a skip, and no verdict."""


@dataclass(frozen=True)
class _Sketch:
    """Signed sums over one tensor, as `payload.workload.outputs` makes them."""

    name: str
    shape: tuple[int, ...]
    nan: int
    sums: tuple[float, ...]

    @classmethod
    def read(cls, fields: Mapping[str, Any]) -> "_Sketch":
        return cls(fields.get("name", ""), tuple(fields["shape"]), fields["nan"], tuple(fields["sums"]))

    def error_of(self, other: "_Sketch") -> float:
        """An estimate of the distance between the tensors, relative to the larger."""
        if self.nan != other.nan or self.shape != other.shape:
            return math.inf
        size = max(math.hypot(*self.sums), math.hypot(*other.sums))
        return math.dist(self.sums, other.sums) / size if size else 0.0


def divergence(reference: Mapping[str, Any], other: Mapping[str, Any]) -> Divergence | None:
    """None if the model's output matches. Modules may then differ as they like: releases rearrange them."""
    precisions = (reference["precision"], other["precision"])
    tolerance = other["tolerance"] or max(TOLERANCES[precision] for precision in precisions)
    expected, output = _Sketch.read(reference["output"]), _Sketch.read(other["output"])
    error = expected.error_of(output)
    tokens = (reference["generated"], other["generated"])
    if error <= tolerance and (None in tokens or tokens[0] == tokens[1]):
        return None
    if reason := _why_incomparable(reference, other):
        return Divergence("", f"the outputs cannot be compared with the good end's: {reason}", comparable=False)
    if error <= tolerance:
        return Divergence("generate", "generate gives other tokens than at the good end, though the logits match")
    earlier = {sketch.name: sketch for sketch in map(_Sketch.read, reference["modules"])}
    modules = [
        (earlier[sketch.name], sketch) for sketch in map(_Sketch.read, other["modules"]) if sketch.name in earlier
    ]
    parting = ((old, new) for old, new in modules if old.shape == new.shape and old.error_of(new) > tolerance)
    old, new = next(parting, (expected, output))
    message = f"{new.name} is the first module to differ from the good end: {_difference(old, new)}"
    if new is not output:
        message += f"; the model's output: {_difference(expected, output)}"
    return Divergence(new.name, f"{message} (tolerance {tolerance:g})")


def _difference(old: _Sketch, new: _Sketch) -> str:
    if old.shape != new.shape:
        return f"shape {list(new.shape)} in place of {list(old.shape)}"
    if old.nan != new.nan:
        return f"{new.nan} NaN in place of {old.nan}"
    return f"relative error {old.error_of(new):.2g}"


def _why_incomparable(reference: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    for key, kind in (("weights", "weight"), ("inputs", "input"), ("sizes", "shrunk config value")):
        before, after = reference[key], other[key]
        for name in {**before, **after}:
            if name not in before or name not in after:
                return f"only one of them has the {kind} {name}"
            if before[name] != after[name]:
                return f"the {kind} {name} differs"
    return None
