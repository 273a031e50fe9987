"""Hands a stand-in to a release's own loading code, and sees to it that the release took in all of it."""

import contextlib
import os
import re
import sys
import tempfile
from typing import Any, Callable, Dict, Iterator, Set

from ..notes import SKIP_STATUS, note
from ..workload.stops import CannotTest
from . import names, shelf

_MOST_PARAMETERS_UNSHRUNK = 150_000_000
_views: Dict[str, str] = {}


def skip(reason: str) -> None:
    """Ends the process at once, since the user's code may catch anything."""
    note("stand_in_skip", reason=reason)
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os.write(2, (reason + "\n").encode("utf-8", "replace"))
    os._exit(SKIP_STATUS)


@contextlib.contextmanager
def faults_skipped() -> Iterator[None]:
    """Around the payload's own work, whose failure would look like the library's."""
    try:
        yield
    except (Exception, CannotTest) as error:
        skip("--tiny does not fit this release: {}: {}".format(type(error).__name__, error))


def view_of(entry: str, name: str) -> str:
    """The trial's own folder of links to the files. Old releases read the model's type from its name."""
    top = os.path.join(tempfile.gettempdir(), "tiny", os.path.basename(entry)[-8:])
    view = os.path.join(top, re.sub(r"[^\w-]+", "--", name).strip("-")[-100:] or "model")
    os.makedirs(view, exist_ok=True)
    for file in os.listdir(os.path.join(entry, shelf.FILES)):
        with contextlib.suppress(FileExistsError):
            os.symlink(os.path.join(entry, shelf.FILES, file), os.path.join(view, file))
    _views[view] = entry
    return view


def entry_behind(view: object) -> str:
    """Empty for anything but a view."""
    return _views.get(view, "") if isinstance(view, str) else ""


def convert_if_needed(folder: str, wants_pickle: bool = False) -> None:
    """Gives a release from before safetensors the same weights as pytorch_model.bin."""
    import torch

    from ..workload import checkpoints

    pickled = os.path.join(folder, "pytorch_model.bin")
    if (wants_pickle or not checkpoints.reads_safetensors()) and not os.path.exists(pickled):
        draft = "{}.{}".format(pickled, os.getpid())
        torch.save(checkpoints.read_safetensors(os.path.join(folder, shelf.WEIGHTS)), draft)
        os.replace(draft, pickled)


def load_model(load: Callable[..., Any], view: str, options: Dict[str, Any]) -> Any:
    """`load` is the release's `from_pretrained`, with all but its keywords given."""
    with faults_skipped():
        from ..workload.models import bounded

        facts = shelf.read(os.path.join(entry_behind(view), shelf.FACTS))
        convert_if_needed(view, options.get("use_safetensors") is False)
    if facts["obstacle"]:  # The config is the real one. If the release fails on that, it does so by itself.
        with contextlib.suppress(CannotTest), bounded(_MOST_PARAMETERS_UNSHRUNK):
            load(**options)
        skip("no stand-in could be made for {}: {}".format(facts["name"], facts["obstacle"]["summary"]))
    model, report = load(**dict(options, output_loading_info=True))
    with faults_skipped():
        _complete(model, report, facts)
    return (model, report) if options.get("output_loading_info") else model


def _complete(model: Any, report: Dict[str, Any], facts: Dict[str, Any]) -> None:
    """A weight that the real checkpoint has must not be left to chance, which differs between releases."""
    from ..workload.weights import set_portable_weights

    def plain(weights: Any) -> Set[str]:
        return {names.plain(name, model.base_model_prefix) for name in weights}

    parameters = dict(model.named_parameters())
    missing = plain(report["missing_keys"]) & plain(parameters)
    own, unknown = plain(facts["seeded_weights"]), plain(report["unexpected_keys"])
    if facts["weights"] is None:
        real = plain(name for name, _ in model.base_model.named_parameters())
        unknown = {name for name in unknown if "pooler" not in name}
    else:
        real = plain(facts["weights"])
        unknown -= real
    # A head that the checkpoint has and this class lacks is no sign of anything.
    parts = {name.partition(".")[0] for name in plain(parameters)}
    unknown = {name for name in unknown if name.partition(".")[0] in parts}
    lacking = (missing & real) - own
    if lacking and unknown & own:
        skip(
            "this release has other names for the weights of the stand-in for {}: {}".format(
                facts["name"], min(lacking)
            )
        )
    if lacking:
        set_portable_weights(model, 0, {name for name in parameters if plain([name]) <= lacking})
