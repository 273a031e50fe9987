"""Makes a layer of an installed package that no index has, from a copy of its files."""

import hashlib
import json
import shutil
from contextlib import suppress
from pathlib import Path

from repro.envs import cache
from repro.envs.listings.installed import files_of, text_in
from repro.envs.lock import Pin

# They tell how it was installed, and a URL there may hold a login.
_OF_THE_INSTALLER = ("direct_url.json", "INSTALLER", "REQUESTED", "RECORD", "uv_cache.json", "uv_build.json")


def is_from_source(record: Path) -> bool:
    """Whether it lies in a checkout, or came from a folder or a repository: its version does not tell its files."""
    if record.suffix == ".egg-info" and record.parent.name not in ("site-packages", "dist-packages"):
        return True
    with suppress(ValueError, TypeError):
        origin = json.loads(text_in(record, "direct_url.json"))
        return "dir_info" in origin or "vcs_info" in origin
    return False


def copied(pin: Pin, record: Path) -> Pin:
    """Packages with the same files get the same layer, and so are no difference."""
    folder, own = record.parent, {f"{record.name}/{name}" for name in _OF_THE_INSTALLER}
    names = [name for name in files_of(record) if name not in own]
    content = hashlib.sha256()
    for name in names:
        with (folder / name).open("rb") as file:
            content.update(name.encode(errors="replace") + hashlib.file_digest(file, "sha256").digest())

    def copy(draft: Path) -> None:
        for name in names:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / name, draft / name)
        if record.suffix == ".dist-info":
            (draft / record.name / "RECORD").write_text("".join(f"{name},,\n" for name in names), encoding="utf-8")

    layer = cache.build_once(cache.area("layers") / f"copy-{cache.digest(content.hexdigest())}", copy)
    return Pin(pin.name, pin.version, tree=layer.name)
