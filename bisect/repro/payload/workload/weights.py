"""Sets a model's weights: the same in every release, and scaled as the scenario asks."""

import fnmatch
from typing import Any, Dict, List, Optional, Set

from .stops import CannotTest
from .tensors import has_values, uniform


def set_portable_weights(model: Any, seed: int, only: Optional[Set[str]] = None) -> Dict[str, List[int]]:
    """Derives parameters from their names and shapes, and returns those. `only` limits it to some names."""
    given = {}
    for parameter, names in _aliases(model).items():
        if not parameter.is_floating_point() or not has_values(parameter) or not (only is None or set(names) <= only):
            continue
        name = min(names, key=lambda name: (len(name), name))
        values = uniform("{} {}".format(seed, name), parameter.shape)
        if parameter.dim() > 1:  # Each layer keeps its input's size, so that late layers matter as much as early ones.
            values *= (3 * parameter.shape[0] / parameter.numel()) ** 0.5
        else:
            values = values / 10 + (0 if "bias" in name.rpartition(".")[2] else 1)
        parameter.data.copy_(values)
        given[name] = list(parameter.shape)
    return given


def scale_weights(model: Any, factors: Dict[str, float]) -> None:
    aliases = _aliases(model) if factors else {}
    for pattern, factor in factors.items():
        matching = [parameter for parameter, names in aliases.items() if fnmatch.filter(names, pattern)]
        if not matching:
            like = list(aliases.values())[len(aliases) // 2][0]
            raise CannotTest("no weight's name matches {} in model.scale. They look like {}".format(pattern, like))
        for parameter in matching:
            parameter.data.mul_(factor)


def _aliases(model: Any) -> Dict[Any, List[str]]:
    """Every name of each parameter. A tied one has several."""
    names: Dict[Any, List[str]] = {}

    def visit(module: Any, prefix: str) -> None:
        for name, parameter in module._parameters.items():
            if parameter is not None:
                names.setdefault(parameter, []).append(prefix + name)
        for name, child in module._modules.items():
            if child is not None:
                visit(child, prefix + name + ".")

    visit(model, "")
    return names
