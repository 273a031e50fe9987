"""Turns the hub names in calls of `from_pretrained` and `pipeline` into the folders of their stand-ins."""

import functools
import inspect
import os
import re
import sys
from typing import Any, Callable, Dict, Optional, Tuple

from ..notes import note
from . import loading, placing, shelf

_NAME_KEYS = ("pretrained_model_name_or_path", "pretrained_model_name")
# They choose among the hub's files, and a stand-in has one set.
_ABOUT_THE_HUB = ("revision", "code_revision", "subfolder", "variant", "from_tf", "from_flax", "_commit_hash")
_PARTS = ("model", "config", "tokenizer", "feature_extractor", "image_processor", "processor")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")


def redirect(module: Any) -> None:
    """For a module of transformers that has just been imported."""
    for member in list(vars(module).values()):
        if issubclass(type(member), type) and vars(member).get("__module__") == module.__name__:
            method = vars(member).get("from_pretrained")
            if isinstance(method, classmethod) and not hasattr(method.__func__, "takes_stand_ins"):
                is_loader = member.__name__ == "PreTrainedModel"
                member.from_pretrained = classmethod(_from_pretrained(method.__func__, is_loader))
    if module.__name__ == "transformers.pipelines" and "pipeline" in vars(module):
        module.pipeline = _pipeline(module.pipeline)


def _from_pretrained(original: Callable[..., Any], is_loader: bool) -> Callable[..., Any]:
    @functools.wraps(original)
    def from_pretrained(cls: Any, *args: Any, **options: Any) -> Any:
        key = next((key for key in _NAME_KEYS if key in options), None)
        if key and not args:
            args = (options.pop(key),)
        placing.on_the_cpu(options)
        role = _role(cls)
        view, facts = _stand_in(args[0], options, role, _family(cls)) if args else (None, {})
        if view:
            args, options = (view, *args[1:]), _without_the_hub(options)
            if facts["why"] and role == "other":
                return _made_up(cls, original, args, options, facts)
        if is_loader and args and loading.entry_behind(args[0]):
            return loading.load_model(functools.partial(original, cls, *args), args[0], options)
        return original(cls, *args, **options)

    vars(from_pretrained)["takes_stand_ins"] = True
    return from_pretrained


def _pipeline(original: Callable[..., Any]) -> Callable[..., Any]:
    positions = list(inspect.signature(original).parameters)

    @functools.wraps(original)
    def pipeline(*args: Any, **options: Any) -> Any:
        options = dict(zip(positions, args), **options)
        options["model_kwargs"] = dict(options.get("model_kwargs") or {})
        placing.on_the_cpu(options)
        placing.on_the_cpu(options["model_kwargs"])
        asked = dict(options["model_kwargs"], **options)
        for part in _PARTS:
            role = part if part in ("model", "config") else "other"
            view, facts = _stand_in(options.get(part), asked, role, "")
            if view:
                options[part] = view
            if view and part == "model":
                options = dict(_without_the_hub(options), model_kwargs=_without_the_hub(options["model_kwargs"]))
                options["task"] = options.get("task") or facts["task"]
        if not options["model_kwargs"]:
            del options["model_kwargs"]
        return original(**options)

    return pipeline


def _without_the_hub(options: Dict[str, Any]) -> Dict[str, Any]:
    return {key: value for key, value in options.items() if key not in _ABOUT_THE_HUB}


def _role(cls: Any) -> str:
    if hasattr(cls, "forward") or hasattr(cls, "from_config") or cls.__name__.startswith("AutoModel"):
        return "model"
    return "config" if cls.__name__.endswith("Config") and cls.__name__ != "GenerationConfig" else "other"


def _family(cls: Any) -> str:
    config = getattr(cls, "config_class", None) or cls
    family = getattr(config, "model_type", "")
    if not family and cls.__module__.startswith("transformers.models."):
        family = cls.__module__.split(".")[2].replace("auto", "")
    return family if isinstance(family, str) else ""


def _stand_in(name: object, options: Dict[str, Any], role: str, family: str) -> Tuple[Optional[str], Dict[str, Any]]:
    """The folder to load in place of a name, if any. A trial that lacks it ends, and runs again once it is made."""
    if not isinstance(name, str) or not _is_elsewhere(name):
        return None, {}
    with loading.faults_skipped():
        revision, subfolder = (str(options.get(key) or "") for key in ("revision", "subfolder"))
        trusts_code = options.get("trust_remote_code") is True
        wanted = shelf.Wanted(name, "" if revision == "main" else revision, subfolder, trusts_code, family)
        entry = shelf.find(wanted)
        if entry is None:
            note("wanted", wanted=wanted)
            loading.skip("{} has no stand-in yet".format(name))
            return None, {}
        facts = shelf.read(os.path.join(entry, shelf.FACTS))
        if facts["why"] and facts["obstacle"]:
            if facts["is_unknown"]:  # It fails as it would without --tiny.
                return None, {}
            loading.skip("{} is {}, and {}".format(name, facts["why"], facts["obstacle"]["summary"]))
        if options.get("gguf_file"):
            loading.skip("{} is loaded from a GGUF file, for which there is no stand-in".format(name))
        told = {key: facts[key] for key in ("name", "why", "family", "architecture", "parameters", "is_quantized")}
        note("stand_in", id=os.path.basename(entry), key=wanted.key, role=role, **told)
        return loading.view_of(entry, name), facts


def _is_elsewhere(name: str) -> bool:
    """A hub name, or a path on somebody else's machine. What is missing from a folder that is here is the script's."""
    if not name or os.path.lexists(name) or "://" in name:
        return False
    if _HUB_NAME.fullmatch(name):
        return not os.path.isdir(os.path.dirname(name))
    parent = os.path.dirname(os.path.abspath(name))
    return not os.path.isdir(parent) and not parent.startswith((os.environ.get("TMPDIR") or "/tmp") + os.sep)


def _made_up(cls: Any, original: Any, args: Any, options: Dict[str, Any], facts: Dict[str, Any]) -> Any:
    """A tokenizer or a processor of a model that is out of reach. The files are not the real ones, nor is a failure."""
    try:
        if "Tokenizer" in cls.__name__:
            return sys.modules["transformers"].PreTrainedTokenizerFast.from_pretrained(*args, **options)
        return original(cls, *args, **options)
    except Exception as error:
        told = facts["name"], facts["why"], cls.__name__, str(error).strip().partition("\n")[0][:200]
        loading.skip("{} is {}, and there is no stand-in for its {}: {}".format(*told))
