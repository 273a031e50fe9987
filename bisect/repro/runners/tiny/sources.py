"""Fetches all of a hub model but its weights."""

import json
import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import Any

from repro import progress
from repro.envs import cache
from repro.payload.tiny.shelf import WEIGHTS, Wanted
from repro.runners.hub import CONFIG_AND_TOKENIZER

_INDEXES = ("model.safetensors.index.json", "pytorch_model.bin.index.json")
_MOST_FILES, _MOST_BYTES, _LONGEST_HEADER = 64, 64 << 20, 16 << 20
_SECONDS = 30


@dataclass(frozen=True)
class Source:
    files: dict[str, Path] = field(default_factory=dict)
    """The config, the tokenizer, the processor and the model's code, by their names."""
    revision: str = ""
    why: str = ""
    """Why there are no files, as words that follow "it is"."""
    is_unknown: bool = False
    """Whether nothing says that there is such a model at all."""
    family: str = ""
    architectures: tuple[str, ...] = ()
    task: str | None = None
    weights: tuple[str, ...] | None = None
    """The names in the real checkpoint, if they could be read."""

    @property
    def config(self) -> dict[str, Any]:
        with suppress(KeyError, ValueError, TypeError):
            return dict(json.loads(self.files["config.json"].read_bytes()))
        return {}


def fetch(wanted: Wanted, with_token: bool) -> Source:
    """Without the token, only what anyone may read is fetched."""
    from huggingface_hub import HfApi, errors
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    token = None if with_token else False
    told: dict[str, Any] = {"family": wanted.family}
    try:
        with progress.Activity(f"fetching the config and tokenizer of {wanted.name}"):
            info = HfApi(token=token).model_info(
                wanted.name, revision=wanted.revision or None, files_metadata=True, timeout=_SECONDS
            )
            config = info.config or {}
            told = {"family": config.get("model_type") or wanted.family, "task": info.pipeline_tag}
            told["architectures"] = tuple(config.get("architectures") or ())
            sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
            source = _downloaded(wanted, str(info.sha), sizes, token, told)
    except errors.GatedRepoError:
        return Source(why="gated", **told)
    except errors.HFValidationError:
        return Source(why="not on this machine", is_unknown=True, **told)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        return Source(why="private or not on the hub", is_unknown=True, **told)
    except Exception:  # The hub's client raises its HTTP library's errors too.
        known = _remembered(wanted, with_token) or (_in_the_hubs_cache(wanted) if with_token else None)
        return known or Source(why="out of reach", **told)
    cache.write_note(_note(wanted, with_token), vars(source) | {"files": {k: str(v) for k, v in source.files.items()}})
    return source


def _downloaded(wanted: Wanted, revision: str, sizes: dict[str, int], token: bool | None, told: Any) -> Source:
    from huggingface_hub import hf_hub_download

    start = f"{wanted.subfolder.strip('/')}/".lstrip("/")
    names = [name.removeprefix(start) for name, size in sizes.items() if name.startswith(start) and size <= _MOST_BYTES]
    names = [name for name in names if _is_wanted(name)]
    # Where there are too many, those that a loader asks for by name go first.
    names.sort(key=lambda name: (not re.search(r"config|token|vocab|merges|\.py$|\.model$|index", name), name))
    files = {
        name: Path(hf_hub_download(wanted.name, start + name, revision=revision, token=token))
        for name in names[:_MOST_FILES]
    }
    weights = None
    with suppress(StopIteration, ValueError, LookupError, TypeError):
        weights = tuple(json.loads(next(files[name] for name in _INDEXES if name in files).read_bytes())["weight_map"])
    if weights is None and start + WEIGHTS in sizes:
        weights = _names_in_header(wanted.name, start + WEIGHTS, revision, token)
    kept = {name: path for name, path in files.items() if not name.endswith(".index.json")}
    return Source(kept, revision, weights=weights, **told)


def _is_wanted(name: str) -> bool:
    return "/" not in name and any(fnmatch(name, each) for each in CONFIG_AND_TOKENIZER)


def _in_the_hubs_cache(wanted: Wanted) -> Source | None:
    """What the user's own work has downloaded."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError, OSError):
        file = str(PurePosixPath(wanted.subfolder, "config.json"))
        if isinstance(found := try_to_load_from_cache(wanted.name, file, revision=wanted.revision or None), str):
            paths = [path for path in Path(found).parent.iterdir() if path.is_file() and _is_wanted(path.name)]
            files = {path.name: path for path in paths if path.name not in _INDEXES}
            return Source(files, Path(found.removesuffix(file)).name, family=wanted.family)
    return None


def _names_in_header(name: str, file: str, revision: str, token: bool | None) -> tuple[str, ...] | None:
    """The answer is streamed and cut off, since a mirror may ignore the range and send all the weights."""
    import requests
    import urllib3
    from huggingface_hub import hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    note = cache.area("stand-ins") / f"names-{cache.digest(name, file, revision)}"
    if (known := cache.read_note(note)) is not None:
        return tuple(known)
    headers = build_hf_headers(token=token) | {"Range": f"bytes=0-{_LONGEST_HEADER}", "Accept-Encoding": "identity"}
    url = hf_hub_url(name, file, revision=revision)
    with (
        suppress(OSError, urllib3.exceptions.HTTPError, ValueError, TypeError, struct.error),
        requests.get(url, headers=headers, stream=True, timeout=_SECONDS) as answer,
    ):
        answer.raise_for_status()
        (length,) = struct.unpack("<Q", answer.raw.read(8))
        names = sorted(set(json.loads(answer.raw.read(min(length, _LONGEST_HEADER)))) - {"__metadata__"})
        cache.write_note(note, names)
        return tuple(names)
    return None


def _note(wanted: Wanted, with_token: bool) -> Path:
    return cache.area("stand-ins") / f"source-{cache.digest(wanted.key, with_token)}"


def _remembered(wanted: Wanted, with_token: bool) -> Source | None:
    """What an earlier run fetched, if the hub's cache still has it."""
    if (known := cache.read_note(_note(wanted, with_token))) is None:
        return None
    source = Source(**known | {"files": {name: Path(path) for name, path in known["files"].items()}})
    return source if all(path.is_file() for path in source.files.values()) else None
