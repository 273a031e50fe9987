"""Reads what conda and its kin write: environment.yml, their exports and lists, and their lock files."""

import functools
import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from repro.envs.channels.wanted import Spec, Wanted, without_login
from repro.envs.lockfiles.document import Document

_ENVIRONMENT = re.compile(r"^dependencies:", re.M)
_PIXI = re.compile(r"^environments:", re.M)
_CONDA_LOCK = re.compile(r"^\s+manager: (?:conda|pip)$", re.M)
_LIST = re.compile(
    r"^@EXPLICIT|^# packages in environment|^\W*Name +Version +Build|^[\w.-]+=\d[^=\s]*=\w+[ \t]*$"
    r'|^[\w.-]+ +\d\S* +(?:\w+_\d+\w*|\d+_\w+) +[\w/-]+[ \t]*$|"build_string":',
    re.M,
)
# A line of a terminal, or the fence of a code block, that was copied along with a list.
PROMPT = r"(?:\(\S+\) ?)*(?:PS [^>]*>|[A-Z]:\\[^>]*>|\S+@\S+?(?: \S+?)? ?[$#%]|[^\s<>=]*[$>%](?= |$)).*|```\w*"
_NO_ROW = re.compile(rf"|#.*|@EXPLICIT|List of packages.*|Name +Version.*|[-─ ]+|{PROMPT}")
_OF_PIP = ("pypi_0", "pypi", "<pip>", "dev_0", "<develop>")


@dataclass(frozen=True)
class CondaFile:
    wanted: Wanted
    pip: tuple[str, ...] = ()
    """Lines of a requirements file."""
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)


def is_condas(text: str) -> bool:
    return any(pattern.search(text) for pattern in (_ENVIRONMENT, _PIXI, _CONDA_LOCK, _LIST))


def environments_in(document: Document) -> list[str]:
    """Those of a pixi.lock. Other files have one, with no name."""
    return [name for name, _ in _pixi_lock(document).environments()] if _PIXI.search(document.text) else []


def parse(document: Document, subdir: str, environment: str = "default") -> CondaFile:
    """Of a lock for several platforms it takes `subdir`, or else the first."""
    if _PIXI.search(document.text):
        return _of_pixi(document, subdir, environment)
    if _CONDA_LOCK.search(document.text):
        return _of_conda_lock(document, subdir)
    found = _of_environment(document) if _ENVIRONMENT.search(document.text) else _of_list(document)
    return replace(found, wanted=replace(found.wanted, platform=_platform_of(document.text, found.wanted)))


@functools.lru_cache(maxsize=8)
def _loaded(text: str) -> Any:
    """Every scalar is the text that was typed."""
    from ruamel.yaml import YAML

    reader = YAML(typ="base", pure=True)
    reader.allow_duplicate_keys = True
    return reader.load(text)


def _yaml(document: Document) -> dict[str, Any]:
    from ruamel.yaml.error import YAMLError

    try:
        data = _loaded(document.text)
    except (YAMLError, RecursionError, ValueError, AssertionError) as error:
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise document.line(line).malformed(f"this is not YAML: {getattr(error, 'problem', None) or error}") from None
    if not isinstance(data, dict):
        raise document.line(1).malformed("this is not a conda environment")
    return data


def _part(document: Document, data: Mapping[str, Any], key: str, kind: type) -> Any:
    value = data.get(key) or kind()
    if not isinstance(value, kind):
        raise document.at(key).malformed(f"`{key}` has a value of the wrong kind")
    return value


def _spec(document: Document, text: object, line: int | None = None) -> Spec:
    if isinstance(text, str) and (spec := Spec.parse(text)):
        return spec
    text = text if isinstance(text, str) else "this entry"
    place = document.line(line) if line else document.at("dependencies", text)
    raise place.malformed(f"`{text}` is not a conda package")


def _of_environment(document: Document) -> CondaFile:
    data, specs, pip = _yaml(document), [], list[str]()
    for entry in _part(document, data, "dependencies", list):
        if isinstance(entry, dict) and entry.keys() == {"pip"}:
            pip += (each if isinstance(each, str) else "?" for each in _part(document, entry, "pip", list))
        else:
            specs.append(_spec(document, entry))
    # Nobody writes down Python's own libraries and the version of everything.
    is_export = all(spec.exact for spec in specs) and {"openssl", "tk"} <= {spec.name for spec in specs}
    is_export |= (
        bool(specs) and all(spec.exact and spec.build and "*" not in spec.build for spec in specs) and len(specs) > 5
    )
    channels = tuple(without_login(str(each)) for each in _part(document, data, "channels", list))
    variables = {str(name): str(value) for name, value in _part(document, data, "variables", dict).items()}
    return CondaFile(Wanted(document.name, tuple(specs), channels, is_export), tuple(pip), variables)


def _of_list(document: Document) -> CondaFile:
    specs, pip = [], []
    for spec in _rows(document):
        if spec.build in _OF_PIP or spec.channel in _OF_PIP:
            pip.append(f"{spec.name}=={spec.exact}")
        else:
            specs.append(spec)
    return CondaFile(Wanted(document.name, tuple(specs), is_whole=all(spec.exact for spec in specs)), tuple(pip))


def _rows(document: Document) -> Iterator[Spec]:
    if document.text.lstrip().startswith(("[", "{")):
        rows: Any = document.json.get("packages") if isinstance(document.json, dict) else document.json
        try:
            for row in rows:
                channel = without_login(row.get("base_url") or "") if row["channel"] != "pypi" else "pypi"
                yield Spec(row["name"].lower(), f"=={row['version']}", row["build_string"], channel)
        except (KeyError, TypeError, AttributeError):
            raise document.line(1).malformed("this is not the output of `conda list --json`") from None
        return
    for number, line in enumerate(document.text.split("\n"), 1):
        words = line.split()
        if _NO_ROW.fullmatch(line.strip()):
            continue
        if len(words) in (3, 4) and (spec := Spec.parse(f"{words[0]}=={words[1]}")):
            yield replace(spec, build=words[2], channel=without_login(words[3]) if words[3:] else "defaults")
        else:
            yield _spec(document, line.partition(" #")[0].strip(), number)


def _platform_of(text: str, wanted: Wanted) -> str | None:
    names = {spec.name for spec in wanted.specs}
    if told := re.search(r"(?:^# platform: |^\W*ld_impl_|://\S+/)((?:linux|osx|win)-[a-z\d]+)\b", text, re.M):
        return told[1]
    if names & {"vc", "ucrt", "vs2015_runtime"} or re.search(r"^prefix: \W?\w:\\", text, re.M):
        return "win"
    is_mac = "libcxx" in names or re.search(r"^(?:prefix:|# packages in environment at) /Users/", text, re.M)
    return "osx" if is_mac and not names & {"libgcc-ng", "_libgcc_mutex"} else None


def _of_conda_lock(document: Document, subdir: str) -> CondaFile:
    try:
        rows = _yaml(document)["package"]
        platform = subdir if any(row["platform"] == subdir for row in rows) else rows[0]["platform"]
        rows = [row for row in rows if row["platform"] == platform]
        specs = tuple(_spec(document, row["url"]) for row in rows if row["manager"] == "conda")
        pip = tuple(f"{row['name']}=={row['version']}" for row in rows if row["manager"] == "pip")
    except (KeyError, TypeError, IndexError):
        raise document.at("package").malformed("a package lacks its name, version, platform or url") from None
    return CondaFile(Wanted(document.name, specs, is_whole=True, platform=platform), pip)


@functools.lru_cache(maxsize=8)
def _parsed_by_rattler(text: str) -> Any:
    from rattler import LockFile

    with tempfile.TemporaryDirectory(prefix="repro-") as folder:
        (path := Path(folder, "pixi.lock")).write_text(text, encoding="utf-8")
        return LockFile.from_path(path)


def _pixi_lock(document: Document) -> Any:
    try:
        return _parsed_by_rattler(document.text)
    except Exception as error:  # rattler's errors have no base class of their own.
        line = re.search(r"line (\d+)", str(error))
        raise document.line(int(line[1]) if line else 1).malformed(f"this is no lock of pixi's: {error}") from None


def _of_pixi(document: Document, subdir: str, name: str) -> CondaFile:
    from rattler import PypiLockedPackage

    environments = dict(_pixi_lock(document).environments())
    environment = environments.get(name) or next(iter(environments.values()), None)
    platforms = sorted(environment.platforms() if environment else (), key=lambda each: str(each.subdir) != subdir)
    if not environment or not platforms:
        raise document.at("environments").malformed("it locks no platform")
    specs, pip = list[Spec](), []
    for package in environment.packages(platforms[0]) or ():
        location = str(package.location)
        if not isinstance(package, PypiLockedPackage):
            specs += filter(None, [Spec.parse(location)] if "://" in location else ())
        elif location.startswith(("git+", "direct+")):
            address = re.sub(r"\?[^#]*#|#(?=[0-9a-f]{40}$)", "@", location.removeprefix("direct+"))
            pip.append(f"{package.name} @ {address}")
        else:
            pip.append(f"{package.name}=={package.version}" if "://" in location else f"-e {location or '.'}")
    channels = tuple(without_login(str(each)) for each in environment.channels())
    return CondaFile(Wanted(document.name, tuple(specs), channels, True, str(platforms[0].subdir)), tuple(pip))
