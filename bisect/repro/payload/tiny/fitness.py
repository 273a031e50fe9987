"""Puts a stand-in to its plainest use, and tells a failure of the release from one that shrinking has caused."""

import contextlib
import os
import re
import tempfile
from typing import Any, Dict, Iterator, Optional

import torch
import transformers

from ..workload.classes import find_classes, task_by_name
from ..workload.inputs import Inputs, moved
from ..workload.misfit import is_beyond_sizes, place_of
from ..workload.models import bounded, part_for
from ..workload.spec import ModelSpec
from ..workload.stops import CannotTest
from . import loading, saving, shelf, sizes

_MOST_PARAMETERS = 150_000_000
_MOST_PARAMETERS_OF_A_CONTROL = 600_000_000
_ABOUT_SHAPES = re.compile(r"mismatch|shape|size|dimension|out of (range|bounds)", re.I)
_ANY_MODEL = ModelSpec(None, None, None, None, {}, {}, False, {})


class Model:
    """One hub model, at whatever sizes. `files` is the folder that has its own code, if it has any."""

    def __init__(self, files: str, trusts_code: bool) -> None:
        self.files = files
        self.options = {"trust_remote_code": True} if trusts_code else {}

    def config(self, values: Dict[str, Any]) -> Any:
        with self._folder() as folder:
            shelf.write(os.path.join(folder, "config.json"), values)
            config = transformers.AutoConfig.from_pretrained(folder, **self.options)
        config._name_or_path = self.files
        return config

    def built(self, values: Dict[str, Any], on_meta: bool = False, most: int = _MOST_PARAMETERS) -> Any:
        """On the meta device a model of any size takes no memory."""
        config, kind = self.config(values), self._class(values)
        config = part_for(kind, config)
        on_meta = on_meta and hasattr(torch.device, "__enter__")
        with torch.device("meta") if on_meta else bounded(most):
            if hasattr(kind, "from_config"):
                return kind.from_config(config, **self.options).float().eval()
            return getattr(kind, "_from_config", kind)(config).float().eval()

    def loaded(self, folder: str) -> Any:
        kind = self._class(shelf.read(os.path.join(folder, "config.json")))
        loading.convert_if_needed(folder)
        return kind.from_pretrained(folder, **(self.options if hasattr(kind, "from_config") else {})).float()

    def failure_of(self, plan: Dict[str, Any]) -> Optional[BaseException]:
        """What loading and running the planned stand-in raises."""
        try:
            with self._folder() as folder:
                saving.save(dict(plan, is_default=False), folder)
                use(self.loaded(folder))
        except (Exception, CannotTest) as error:
            return error
        return None

    def _class(self, values: Dict[str, Any]) -> Any:
        saved_as = next(iter(values.get("architectures") or ()), None)
        own = {auto: named for auto, named in (values.get("auto_map") or {}).items() if auto.startswith("AutoModel")}
        if self.options and own:
            return getattr(transformers, max(own, key=lambda auto: str(own[auto]).endswith(".{}".format(saved_as))))
        return find_classes(_ANY_MODEL, values["model_type"], saved_as).model

    @contextlib.contextmanager
    def _folder(self) -> Iterator[str]:
        with tempfile.TemporaryDirectory() as folder:
            for name in os.listdir(self.files):
                if name not in ("config.json", shelf.WEIGHTS):
                    os.symlink(os.path.join(self.files, name), os.path.join(folder, name))
            yield folder


def use(model: Any, generates: bool = False) -> None:
    task, device = task_by_name(type(model)), next(model.parameters()).device
    batch = moved(Inputs(model, task, 16).batch("plain", 1, labelled=False), device, torch.float32)
    with torch.no_grad():
        model(**batch)
        if generates and task in ("causal-lm", "seq2seq") and hasattr(model, "generate"):
            batch.pop("decoder_input_ids", None)
            model.generate(max_length=20, **batch)


def misfit(folder: str) -> Optional[BaseException]:
    """What the stand-in raises in this release, if the real model is not seen to raise it too."""
    facts, real = (shelf.read(os.path.join(folder, name)) for name in (shelf.FACTS, shelf.REAL_CONFIG))
    model = Model(os.path.join(folder, shelf.FILES), facts["trusts_code"])
    try:
        model.built(shelf.read(os.path.join(model.files, "config.json")))
    except Exception as error:
        return None if _is_the_releases(error, model, real) else error
    try:
        loaded = model.loaded(loading.view_of(folder, facts["name"]))
    except Exception as error:  # Loading has no control, since the real weights are not here.
        return error if not is_beyond_sizes(error) and _ABOUT_SHAPES.search(str(error)) else None
    try:
        use(loaded, generates=True)
    except Exception as error:
        return None if _is_the_releases(error, model, real) else error
    return None


def _is_the_releases(error: BaseException, model: Model, real: Dict[str, Any]) -> bool:
    """Whether the same line fails at the real sizes, or at least at the real widths."""
    if is_beyond_sizes(error):
        return True
    for on_meta in (True, False):
        try:
            values = real if on_meta else sizes.shrunk(real, model.config(real), full_width=True)
            use(model.built(values, on_meta, _MOST_PARAMETERS_OF_A_CONTROL), generates=True)
        except (Exception, CannotTest) as control:
            if type(control) is type(error) and place_of(control) == place_of(error):
                return True
    return False


def summary(error: Optional[BaseException]) -> str:
    words = str(error).strip().partition("\n")[0][:200]
    return words if isinstance(error, CannotTest) else "{}: {}".format(type(error).__name__, words)
