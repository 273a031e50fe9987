"""Finds a model type's config class, and the class that puts a task's head on it."""

import difflib
import importlib
import re
from typing import Any, NamedTuple, Optional

from .spec import ModelSpec
from .stops import CannotTest

# In the order in which a default is chosen. BERT has a causal head and BART a masked one, but neither is its own.
_MAPPINGS = (
    ("seq2seq", ("FOR_SEQ_TO_SEQ_CAUSAL_LM", "FOR_SPEECH_SEQ_2_SEQ")),
    ("ctc", ("FOR_CTC",)),
    ("masked-lm", ("FOR_MASKED_LM",)),
    ("causal-lm", ("FOR_CAUSAL_LM", "FOR_IMAGE_TEXT_TO_TEXT")),
    ("classification", tuple("FOR_{}_CLASSIFICATION".format(kind) for kind in ("IMAGE", "AUDIO", "VIDEO", "SEQUENCE"))),
    ("encoder", ("",)),
)
# For classes that no mapping places: one that the user names, or one from a release with a single LM mapping.
_SUFFIXES = (
    ("seq2seq", "ForConditionalGeneration"),
    ("ctc", "ForCTC"),
    ("masked-lm", "ForMaskedLM|WithLMHeadModel"),
    ("causal-lm", "ForCausalLM|LMHeadModel"),
    ("classification", "For(Sequence|Image|Audio|Video)Classification"),
)


class Classes(NamedTuple):
    config: Any
    model: Any
    task: str


def find_classes(spec: ModelSpec, model_type: str, saved_as: Optional[str] = None) -> Classes:
    """`saved_as` is the class that a checkpoint names, which stands in for a task."""
    config = _config_class(model_type)
    if spec.architecture or (saved_as and not spec.task):
        model = _exported(spec.architecture or saved_as or "")
        if model is not None:
            return _usable(Classes(config, model, task_by_name(model)))
        if spec.architecture:
            raise CannotTest("{} has no class {}".format(_release(), spec.architecture))
    for task, names in _MAPPINGS:
        if spec.task in (None, task):
            model = next(filter(None, (_mapped(name, config) for name in names)), None) or _only_head(config, task)
            if model is not None:
                return _usable(Classes(config, model, task))
    model = _namesake(config) if spec.task in (None, "encoder") else None
    if model is not None:
        return _usable(Classes(config, model, "encoder"))
    raise CannotTest("{} has no {} class for {}".format(_release(), spec.task or "model", model_type))


def _release() -> str:
    return "transformers " + str(_exported("__version__"))


def _exported(name: str) -> Any:
    return getattr(importlib.import_module("transformers"), name, None)


def _config_class(model_type: str) -> Any:
    configs = _exported("CONFIG_MAPPING")
    if configs is None:
        raise CannotTest(_release() + " is too old for the built-in workload")
    known = {_plain(name): name for name in list(configs.keys())}
    if _plain(model_type) not in known:
        close = difflib.get_close_matches(_plain(model_type), known, n=1, cutoff=0.75)
        hint = " (the nearest is {})".format(known[close[0]]) if close else ""
        raise CannotTest("{} has no model type {}{}".format(_release(), model_type, hint))
    return configs[known[_plain(model_type)]]


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())


def _mapped(name: str, config: Any) -> Any:
    mapping = _exported("_".join(filter(None, ("MODEL", name, "MAPPING"))))
    if mapping is None or config not in mapping:
        return None
    found = mapping[config]
    return found[0] if isinstance(found, (tuple, list)) else found


def _only_head(config: Any, task: str) -> Any:
    if _exported("MODEL_FOR_CAUSAL_LM_MAPPING") is not None:
        return None
    model = _mapped("WITH_LM_HEAD", config)
    return model if model is not None and task_by_name(model) == task else None


def _namesake(config: Any) -> Any:
    """For a type that no mapping holds, such as one tower of a composite model."""
    stem = re.sub("Config$", "", config.__name__)
    names = [
        name for name in dir(importlib.import_module("transformers")) if re.match(stem + "(Model$|For[A-Z])", name)
    ]
    return _exported(max(names, key=lambda name: name.endswith("Model"))) if names else None


def task_by_name(model: Any) -> str:
    return next((task for task, suffix in _SUFFIXES if re.search("(?:{})$".format(suffix), model.__name__)), "encoder")


def _usable(classes: Classes) -> Classes:
    """transformers exports placeholders for what it cannot back, as when it finds torch too old."""
    if "forward" not in dir(classes.model):
        raise CannotTest("{} cannot load {} with these packages".format(_release(), classes.model.__name__))
    return classes
