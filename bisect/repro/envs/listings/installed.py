"""Reads a virtual environment, a conda environment or an interpreter of this machine. It writes nothing there."""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from repro.envs import interpreters
from repro.envs.channels.wanted import Spec, Wanted, without_login
from repro.envs.listings.existing import is_environment, prefix_around
from repro.envs.listings.listing import Listing
from repro.envs.lock import Pin
from repro.errors import BadInput

_QUESTION = (
    "import json, sys; print(); print(json.dumps(['%d.%d.%d' % sys.version_info[:3], sys.executable, sys.path[1:],"
    " getattr(sys, 'base_prefix', sys.prefix), ' '.join(sys.version.split())]))"
)


def is_installed(path: Path) -> bool:
    return is_environment(path) or bool(
        re.fullmatch(r"(?:python|pypy)[\d.]*t?(?:\.exe)?", path.name) and not path.is_dir()
    )


def listing_of(path: Path, name: str) -> Listing:
    """One whose interpreter does not start here, as after a copy from another machine, is read from its files."""
    path = Path(os.path.abspath(path))
    answer = _ask(path / "bin" / "python" if path.is_dir() else path)
    if answer:
        python, interpreter, folders = answer[0], Path(answer[1]), list(map(Path, answer[2]))
        prefix, system = prefix_around(interpreter), {"interpreter": f"{answer[4]} in {answer[3]}"}
    else:
        interpreter, prefix, system = None, path if path.is_dir() else prefix_around(path), {}
        python, folders = _from_files(prefix, name)
    if int(python.split(".")[0]) < 3 or int(python.split(".")[1]) < interpreters.OLDEST_MINOR:
        raise BadInput(f"{name} has Python {python}, and trials need 3.{interpreters.OLDEST_MINOR} or later.")
    conda = list(_conda_records(prefix)) if prefix else []
    of_conda = _files_of_conda(conda)
    pins, records = dict[str, Pin](), dict[str, Path]()
    for record in (record for folder in folders for record in _records_in(folder)):
        fields = _fields(record)
        if fields.get("name") and fields.get("version") and not _is_condas(record, of_conda):
            package = canonicalize_name(fields["name"])
            pins[package] = pins.get(package) or Pin(package, fields["version"])
            records.setdefault(package, record)
    return Listing(
        name, python, tuple(pins.values()), wanted_by(conda, name), _variables(prefix), system,
        interpreter=interpreter, records=records,
        folders=tuple(folder for folder in folders if folder.name in ("site-packages", "dist-packages")),
    )  # fmt: skip


def _ask(interpreter: Path) -> list[Any] | None:
    with suppress(OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        said = subprocess.run([interpreter, "-EBc", _QUESTION], capture_output=True, timeout=60, input=b"", cwd="/")
        answer = json.loads(said.stdout.splitlines()[-1])
        return answer if isinstance(answer, list) and len(answer) == 5 else None
    return None


def _from_files(prefix: Path | None, name: str) -> tuple[str, list[Path]]:
    if prefix is None:
        raise BadInput(f"{name} does not run as a Python.", "Name its environment's folder, or give its `pip freeze`.")
    places = ("lib/python*/site-packages", "Lib/site-packages")
    folders = sorted({path.resolve() for place in places for path in prefix.glob(place)})
    told = [
        text_in(prefix, "pyvenv.cfg"),
        *(path.name for path in prefix.glob("conda-meta/python-3*")),
        *map(str, folders),
    ]
    found = re.search(r"(?:^version(?:_info)? *= *|^python-|/python)(\d\.\d+(?:\.\d+)?)", "\n".join(told), re.M)
    if found is None:
        raise BadInput(f"{name} is an environment without a Python.", "Name one that has a Python installed.")
    return found[1], folders


def text_in(folder: Path, name: str) -> str:
    with suppress(OSError):
        return (folder / name).read_text(encoding="utf-8", errors="replace")
    return ""


def _records_in(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(path for path in folder.iterdir() if path.suffix in (".dist-info", ".egg-info"))
    return []


def _fields(record: Path) -> dict[str, str]:
    text = text_in(record, "METADATA") or text_in(record, "PKG-INFO") or text_in(record.parent, record.name)
    pairs = re.findall(r"^(Name|Version): *(\S+)", text.partition("\n\n")[0], re.M)
    return {key.lower(): value for key, value in reversed(pairs)}


def _conda_records(prefix: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(prefix.glob("conda-meta/*.json")):
        with suppress(ValueError):
            record = json.loads(text_in(path.parent, path.name))
            if isinstance(record, dict) and all(
                isinstance(record.get(key), str) for key in ("name", "version", "build")
            ):
                yield record


def _files_of_conda(records: list[dict[str, Any]]) -> dict[str, str | None]:
    """Those in site-packages, each with its hash where that is known."""
    files: dict[str, str | None] = {file: None for each in records for file in each.get("files") or ()}
    for entry in (entry for each in records for entry in (each.get("paths_data") or {}).get("paths", ())):
        files[entry.get("_path", "")] = entry.get("sha256")
    known = {path.replace("\\", "/").partition("site-packages/")[2]: sha256 for path, sha256 in files.items()}
    return {name.partition("/")[0]: None for name in known} | known


def _is_condas(record: Path, files: dict[str, str | None]) -> bool:
    """Pip may have installed the same version again. But a conda package that pip built may name pip too."""
    installer, name = text_in(record, "INSTALLER"), f"{record.name}/INSTALLER"
    if record.name not in files or installer.strip() not in ("pip", "uv"):
        return record.name in files
    return name in files and files[name] in (None, hashlib.sha256(installer.encode()).hexdigest())


def wanted_by(records: list[dict[str, Any]], name: str) -> Wanted | None:
    """The packages of these records, as conda-meta keeps them."""

    def channel(record: dict[str, Any]) -> str:
        if url := without_login(str(record.get("url") or "")):
            return url.rsplit("/", 2)[0]
        return without_login(str(record.get("channel") or "")).removesuffix(f"/{record.get('subdir')}")

    specs = tuple(Spec(each["name"].lower(), f"=={each['version']}", each["build"], channel(each)) for each in records)
    platform = next((each["subdir"] for each in records if each.get("subdir") not in (None, "", "noarch")), None)
    return Wanted(name, specs, is_whole=True, platform=platform) if specs else None


def _variables(prefix: Path | None) -> dict[str, str]:
    """Those of `conda env config vars`."""
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        state = json.loads(text_in(prefix, "conda-meta/state") if prefix else "")
        return {name: str(value) for name, value in state["env_vars"].items() if value != "***unset***"}
    return {}


def files_of(record: Path) -> list[str]:
    """A package's files beside its record, relative to that folder, without bytecode."""
    folder = record.parent
    if record.suffix == ".dist-info" and (record / "RECORD").is_file():
        names = [str(file) for file in PathDistribution(record).files or ()]
    else:
        tops = [folder / (name + ending) for name in text_in(record, "top_level.txt").split() for ending in ("", ".py")]
        names = [str(path.relative_to(folder)) for top in (record, *tops) for path in (top, *top.rglob("*"))]
    inside = (
        name for name in names if not os.path.normpath(name).startswith(("..", "/")) and "__pycache__" not in name
    )
    return sorted({name for name in inside if (folder / name).is_file()})
