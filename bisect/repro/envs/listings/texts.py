"""Reads what a tool printed of an environment: pip's freezes and lists, conda's exports, and what a run logged."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import takewhile
from urllib.parse import quote, unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repro.envs import index, interpreters
from repro.envs.channels import files
from repro.envs.channels.files import PROMPT
from repro.envs.channels.wanted import subdir_of
from repro.envs.index_settings import local_path
from repro.envs.listings.listing import Listing
from repro.envs.lock import Pin
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.state import without_credentials
from repro.errors import BadInput

_NAME = r"[A-Za-z0-9][\w.-]*"
_PINNED = re.compile(rf"({_NAME})(?:\[[\w,.-]*\])?\s*===?\s*([\w.!+-]+)")
_ROW = re.compile(rf"({_NAME})\s+\(?(\d[\w.!+-]*)(?:\)|[,\s].*)?")
_REFERENCE = re.compile(rf"({_NAME})\s*@\s*(\S+://\S+)")
_EDITABLE = re.compile(
    rf"-e\s+(?:(\S+://[^#\s]+)#egg=({_NAME})(?:\S*&(subdirectory=\S+))?\S*|((?:file:|/|\w:[\\/]).*))", re.I
)
# The comment with which pip leads such a line in.
_OF_AN_EDITABLE = re.compile(rf"#+ Editable .*\(({_NAME})==\S+\)")
_HEADER = re.compile(r"^Package +Version\b.*\n(?:[- ]+\n)?", re.M)
_HEADLESS = re.compile(r"(?:\s*[\w.-]+ +\(?\d\S*[ \t]*(?:\n|$)){2}")
_PYTHON = re.compile(r"^(?:#* ?python[ :=]+|Using Python )(3\.\d+(?:\.\d+)?)(?: .*)?$", re.M | re.I)
# What pip, uv and a terminal print around a list, and what an uninstall that was cut short leaves in one.
_CHATTER = re.compile(
    r"|[- ]+|\[notice\].*|(?:WARNING|DEPRECATION|Note):.*|You (?:are using|should consider) .*|Using Python .*"
    rf"|{PROMPT}|!pip .*|(?:[-~][\w.-]*)?(?:==\S*| +\d\S*)"
)
_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")
_ARCHIVE = re.compile(r"/[\w.]+(?:-[A-Za-z][\w.]*)*-(\d[\w.!+]*?)(?:-[^/]+\.whl|\.tar\.gz|\.zip)(?:#.*)?$")
_CONDA_BUILD = re.compile(r"_(\d{10})(?:\d{3})?/")
_MOST_LINES = 20_000
# A run's folder, as MLflow and Weights & Biases lay it out.
LOGGED = ("conda-environment.yaml", "requirements.txt", "conda.yaml")
_OF_THE_RUN = {
    "python_env.yaml": r"^python:\W*",
    "MLmodel": r"python_version:\W*",
    "conda.yaml": r"- python=+",
    "wandb-metadata.json": r'"python":\s*"(?:CPython )?',
}


def listing_in(document: Document, name: str) -> Listing | None:
    """None for a file that leaves something to an installer: a range, a marker, an option or another file."""
    text = _COLOUR.sub("", document.text)
    if text.count("\n") > _MOST_LINES and not text.lstrip().startswith("["):
        return None
    if files.is_condas(text):
        return None if files.environments_in(document) else _of_conda(replace(document, name=name), name)
    if text.lstrip().startswith(("[", "{")) and re.match(
        r'\s*\[\s*\{|\s*\{\s*"version".*"installed"', text[:400], re.S
    ):
        return _of_json(document, name)
    rows = _tables_in(document, text)
    is_table = bool(rows or _HEADLESS.match(_PYTHON.sub("", text)))
    if (listing := _of_lines(rows or text.split("\n"), name, is_table)) is None or not listing.pins:
        return None
    told = _PYTHON.search(text)
    python = told[1] if told else python_logged_with(document)
    is_whole = is_table or document.beside("wandb-metadata.json") is not None
    return replace(listing, python=python, is_whole=is_whole, hides_tools=not is_whole, system=_system_logged(document))


def _tables_in(document: Document, text: str) -> list[str]:
    """The rows under each heading of `pip list`. All else in such a file is what a terminal or a person added."""
    rows: list[dict[str, str]] = []
    for header in _HEADER.finditer(text):
        place = document.line(text.count("\n", 0, header.start()) + 1)
        if "Latest" in header[0].split():
            raise place.malformed("this lists only the packages that are outdated", "Give the output of `pip list`.")
        lines = (line.strip() for line in text[header.end() :].split("\n"))
        block = takewhile(lambda line: not _HEADER.match(f"{line}\n"), lines)
        rows.append({found[1]: found[2] for line in block if (found := _ROW.fullmatch(line))})
        if any(rows[0].get(name, version) != version for name, version in rows[-1].items()):
            raise place.malformed("a second list starts here, and differs from the first", "Give each its own file.")
    return [f"{name}=={version}" for table in rows for name, version in table.items()]


def time_logged_with(document: Document) -> datetime | None:
    """When MLflow logged these requirements. They name only the top packages, and may give ranges."""
    other = document.beside("MLmodel") if document.path.name in LOGGED else None
    told = other and re.search(r"^utc_time_created:\W*(\d{4}-\d\d-\d\d[ T][\d:]{8})", other.text, re.M)
    with suppress(ValueError):
        return datetime.fromisoformat(told[1]).replace(tzinfo=UTC) if told else None
    return None


def python_logged_with(document: Document) -> str | None:
    """The version in the files that MLflow and Weights & Biases keep beside a run's requirements."""
    for name, before in _OF_THE_RUN.items():
        other = document.beside(name) if document.path.name in LOGGED else None
        if other and (found := re.search(rf"{before}(3\.\d+(?:\.\d+)?)", other.text, re.M)):
            return found[1]
    return None


def _system_logged(document: Document) -> dict[str, str]:
    facts = {}
    with suppress(BadInput, AttributeError):
        if other := document.beside("wandb-metadata.json"):
            facts = {"system": other.json.get("os"), "CUDA": other.json.get("cudaVersion") or other.json.get("cuda")}
            facts["GPU"] = other.json.get("gpu")
    return {key: str(value) for key, value in facts.items() if value}


def _of_conda(document: Document, name: str) -> Listing | None:
    found = files.parse(document, subdir_of(interpreters.host_platform()))
    listing = _of_lines(found.pip, name, is_table=False) if found.wanted.is_whole else None
    return listing and replace(listing, python=found.wanted.python, conda=found.wanted, variables=found.variables)


def _of_json(document: Document, name: str) -> Listing:
    """From `pip list --format json` or `pip inspect`."""
    try:
        rows = document.json
        python = rows["environment"]["python_full_version"] if isinstance(rows, dict) else None
        rows = [row["metadata"] for row in rows["installed"]] if isinstance(rows, dict) else rows
        pins = tuple(Pin(canonicalize_name(row["name"], validate=True), str(row["version"])) for row in rows)
    except (KeyError, TypeError, ValueError):
        raise document.line(1).malformed("this is not the output of `pip list --format json`") from None
    return Listing(name, python, pins)


def _of_lines(lines: Iterable[str], name: str, is_table: bool) -> Listing | None:
    pins: dict[str, Pin] = {}
    built: dict[str, datetime] = {}
    by_path, editables, announced, is_repeated = [], [], "", False
    for whole in lines:
        line = re.split(r"(?:^|\s)#(?!egg)", whole, maxsplit=1)[0].strip()
        if found := _OF_AN_EDITABLE.fullmatch(whole.strip()):
            announced = found[1]
            continue
        if _PYTHON.fullmatch(line):
            continue
        if found := _PINNED.fullmatch(line) or (_ROW.fullmatch(line) if is_table else None):
            pin = Pin(canonicalize_name(found[1]), found[2])
        elif found := _REFERENCE.fullmatch(line):
            pin = _referenced(canonicalize_name(found[1]), found[2])
            by_path += [] if pin.url else [pin.name]
            if stamp := _CONDA_BUILD.search(found[2]):
                built[pin.name] = datetime.fromtimestamp(int(stamp[1]), UTC)
        elif found := _EDITABLE.fullmatch(line):
            address = found[1] and _without_login(found[1]) + (f"#{found[3]}" if found[3] else "")
            editables.append(
                Pin(canonicalize_name(found[2]), "", url=address) if address else _at_a_path(announced, found[4])
            )
            announced = ""
            continue
        elif _CHATTER.fullmatch(line):
            continue
        else:
            return None
        is_repeated |= pins.setdefault(pin.name, pin) != pin
    # Weights & Biases lists all that is on sys.path, vendored packages last. The first is the one that is imported.
    if is_repeated and not is_table and "wandb" not in pins:
        return None
    return Listing(name, pins=tuple(pins.values()), built=built, by_path=tuple(by_path), editables=tuple(editables))


def _at_a_path(name: str, path: str) -> Pin:
    """An editable install that pip does not name is called after its folder."""
    address = path if path.lower().startswith("file:") else f"file://{quote(path)}"
    name = name or re.split(r"[\\/]", unquote(path).rstrip("/\\"))[-1]
    return _referenced(canonicalize_name(re.sub(r"[^\w.-]", "-", name)), address)


def _referenced(name: str, address: str) -> Pin:
    """A path of another machine tells at most a version."""
    path = local_path(address)
    if path is None or path.is_file() or (path / "pyproject.toml").is_file() or (path / "setup.py").is_file():
        with suppress(InvalidRequirement):
            return Pin(name, "", url=_without_login(Requirement(f"{name} @ {address}").url or ""))
    return Pin(name, version_in(address))


def version_in(address: str) -> str:
    """That of a wheel or an sdist. Empty for any other address."""
    told = _ARCHIVE.search(unquote(address).partition("?")[0])
    return told[1] if told and index.parse_version(told[1]) else ""


def _without_login(address: str) -> str:
    """A signed address has its login in the query."""
    return re.sub(r"\?[^#]*", "", without_credentials(address))
