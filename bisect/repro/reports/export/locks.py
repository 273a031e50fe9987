"""Writes a side's lock as a requirements file, and packs what no index has."""

import zipfile
from pathlib import Path

from repro.envs import layers
from repro.envs.index_settings import local_path
from repro.envs.lock import Lock, Pin
from repro.errors import BadInput
from repro.reports.public import without_this_machine

_TORCH_INDEX = "https://download.pytorch.org/whl"
# What an installer adds. These hold paths of the machine that it ran on.
_INSTALLERS_OWN = ("direct_url.json", "uv_cache.json", "uv_build.json", "RECORD")


def is_built_here(pin: Pin) -> bool:
    return bool(pin.tree or (pin.url and local_path(pin.url.removeprefix("git+"))))


def lock_text(lock: Lock) -> str:
    pins = [pin for pin in lock.pins if not is_built_here(pin)]
    links = "".join(f"--find-links {_TORCH_INDEX}/{pin.index}/{pin.name}/\n" for pin in pins if pin.index)
    head = (
        f"# Every package, for Python {lock.target.python} on {lock.target.platform}. Install without dependencies.\n"
    )
    return head + links + Lock.of(lock.target, pins).requirements_text()


def pack_layer(pin: Pin, lock: Lock, archive: Path) -> int:
    """Gives the number of the package's own files."""
    if pin.tree and not layers.layer_path((pin,), lock.target).is_dir():
        raise BadInput(f"The build of {pin} has left the cache.", "Repeat the run, and then export it.")
    layer = layers.layer_of(pin, lock.target)
    archive.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(archive, "w") as packed:
        for file in sorted(layer.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts and file.name not in _INSTALLERS_OWN:
                data = file.read_bytes()
                if b"\0" not in data:
                    data = without_this_machine(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
                packed.writestr(zipfile.ZipInfo(file.relative_to(layer).as_posix()), data, zipfile.ZIP_DEFLATED)
        return sum(".dist-info/" not in name for name in packed.namelist())
