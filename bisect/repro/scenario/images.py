"""Reads a list of images, as `image` and --image take it."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from repro.scenario.values import Conflict

MOST_IMAGES = 1000


def images_in(texts: Iterable[object], like: str = "") -> list[str]:
    """In `team/app:1,2,3`, a name with no repository is a tag of the one before it. The first follows `like`."""
    names: list[str] = []
    for word in (word for text in texts for word in re.split(r"[,\s]+", str(text)) if word):
        repository = re.fullmatch(r"([^@]+):[\w.-]+", names[-1] if names else like)
        names.append(f"{repository[1]}:{word}" if repository and re.fullmatch(r"[\w.-]+", word) else word)
    return names


def with_image_axis(keys: Any) -> Any:
    """A scenario's keys. Several images are what `bisect` searches and `matrix` varies. `run` takes the last."""
    given = keys.get("image") if isinstance(keys, dict) else None
    if not isinstance(given, str | list | tuple):
        return keys
    names = list(dict.fromkeys(images_in([given] if isinstance(given, str) else given)))
    if not names or len(names) > MOST_IMAGES:
        raise Conflict("image", f"`image` takes from 1 to {MOST_IMAGES:,} names, such as python:3.11-slim")
    if len(names) == 1:
        return keys | {"image": names[0]}
    own, matrix = (section if isinstance(section := keys.get(key), dict) else {} for key in ("bisect", "matrix"))
    ends = {} if own.get("package") or own.get("setting") not in (None, "image") else own
    search = {**ends, "setting": "image", "values": names}
    return keys | {"image": names[-1], "bisect": search, "matrix": {**matrix, "image": names}}


def end_among(names: Sequence[str], typed: str) -> str:
    """An end may be given by its tag alone."""
    tagged = [name for name in names if name.endswith(f":{typed.strip()}")]
    return tagged[0] if len(tagged) == 1 else typed.strip()
