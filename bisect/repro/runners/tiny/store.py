"""Stand-ins in the cache. Each is named by all that it holds, and never changes."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache as once
from pathlib import Path
from typing import Any

from repro.envs import cache
from repro.payload.tiny import saving, shelf
from repro.payload.tiny.shelf import Wanted
from repro.runners.place import PAYLOAD
from repro.runners.tiny.sources import Source

AREA = "stand-ins"


@dataclass(frozen=True)
class Entry:
    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def facts(self) -> dict[str, Any]:
        return shelf.read(str(self.folder / shelf.FACTS))


def entry_of(
    wanted: Wanted, with_token: bool, source: Source, plan: Mapping[str, Any] | None = None, obstacle: object = None
) -> Entry:
    """Without a plan it has the real config, and a checkpoint with nothing in it."""
    real, tensors = plan["real"] if plan else source.config, plan["tensors"] if plan else {}
    facts = {
        **{key: getattr(source, key) for key in ("why", "is_unknown", "architectures", "task", "weights", "revision")},
        "name": wanted.name,
        "wanted": wanted,
        "with_token": with_token,
        "trusts_code": wanted.trusts_code,
        "family": real.get("model_type") or source.family,
        "is_quantized": bool(real.get("quantization_config")),
        "architecture": plan and plan["architecture"],
        "parameters": plan and plan["parameters"],
        "seeded_weights": sorted(name for name, tensor in tensors.items() if "seed" in tensor),
        "obstacle": obstacle,
    }

    def fill(draft: Path) -> None:
        (files := draft / shelf.FILES).mkdir()
        for name, path in source.files.items():
            shutil.copyfile(path, files / name)
        shelf.write(str(draft / shelf.FACTS), facts)
        shelf.write(str(draft / shelf.REAL_CONFIG), real)
        if plan:
            saving.save(dict(plan), str(files))
        else:
            saving.save_weights({}, str(files / shelf.WEIGHTS))

    name = cache.digest(code_digest(), wanted.key, facts, sorted(source.files), plan)
    return Entry(cache.build_once(cache.area(AREA) / f"model-{name}", fill))


def stored(identifier: str) -> Entry | None:
    """The stand-in that an earlier run made, if the cache still has it."""

    def lack(_: Path) -> None:
        raise LookupError

    try:
        is_plain = identifier.startswith("model-") and identifier.removeprefix("model-").isalnum()
        return Entry(cache.build_once(cache.area(AREA) / identifier, lack)) if is_plain else None
    except LookupError:
        return None


def shelf_of(entries: Mapping[str, Entry]) -> Path:
    """One folder with these stand-ins, by their keys, which can be mounted or sent to a worker."""
    index = {key: entry.id for key, entry in entries.items()}

    def fill(draft: Path) -> None:
        for entry in set(entries.values()):
            shutil.copytree(entry.folder, draft / entry.id)
        shelf.write(str(draft / shelf.INDEX), index)

    return cache.build_once(cache.area(AREA) / f"shelf-{cache.digest(index)}", fill)


@once
def code_digest() -> str:
    """Of the code that makes stand-ins."""
    files = sorted(file for folder in ("tiny", "workload") for file in (PAYLOAD / folder).glob("*.py"))
    return cache.digest([file.read_text(encoding="utf-8") for file in files])
