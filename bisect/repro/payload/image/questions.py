"""Describes the image that it runs in, as one line of JSON. It is given to the image's own Python with `-c`."""

import base64
import csv
import glob
import hashlib
import json
import os
import re
import site
import stat
import subprocess
import sys
import sysconfig
import zlib
from typing import Any, Dict, Iterator, List, Set, Tuple

_MARK = "repro-answer "
_LARGEST_COMPARED = 4 << 20
_NOT_THE_SYSTEM = re.compile(
    r"/(?:proc|sys|dev|tmp|run|\.dockerenv|etc/(?:hosts|hostname|resolv\.conf|mtab|ld\.so\.cache)"
    r"|var/(?:tmp|log|cache|lib/(?:apt|dpkg|rpm|dnf))|lib/apk|usr/share/(?:doc|man))"
    r"|.*/(?:__pycache__|site-packages|dist-packages|conda-meta|\.cache)"
)


def python(user: str) -> List[Any]:
    """Its version, its real path, glibc, the folders that a virtual environment on it would lack, and whether such an
    environment should see the system's packages."""
    glibc = os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else ""
    is_virtual = sys.prefix != sys.base_prefix
    sees_system = not is_virtual or sys.base_prefix in site.PREFIXES
    folders = [path for path in os.environ.get("PYTHONPATH", "").split(":") if os.path.isabs(path)]
    folders += [path for path in sys.path if is_virtual and path.startswith(sys.prefix + "/")]
    folders += _user_site(user) if sees_system and not os.environ.get("PYTHONNOUSERSITE") else []
    version = ".".join(map(str, sys.version_info[:3]))
    return [version, os.path.realpath(sys.executable), glibc or "", folders, sees_system]


def _user_site(user: str) -> List[str]:
    """Where `pip install --user` put packages for the image's own user."""
    accounts = (line.split(":") for line in _text("/etc/passwd").splitlines())
    homes = [each[5] for each in accounts if len(each) > 5 and (user.partition(":")[0] or "0") in (each[0], each[2])]
    bases = [os.environ["PYTHONUSERBASE"]] if os.environ.get("PYTHONUSERBASE") else [home + "/.local" for home in homes]
    folders = ("{}/lib/python{}.{}/site-packages".format(base, *sys.version_info[:2]) for base in bases[:1])
    return [folder for folder in folders if os.access(folder, os.R_OK | os.X_OK)]


def contents(user: str) -> Dict[str, Any]:
    ahead = python(user)[3]
    for folder in filter(os.path.isdir, ahead):
        site.addsitedir(folder)
    found = [_package(path) for folder in ahead + sys.path if folder for path in _metadata_in(folder)]
    records = [_json(path) for path in sorted(glob.glob(sys.base_prefix + "/conda-meta/*.json"))]
    conda = [
        [str(each.get(key) or "") for key in ("name", "version", "build", "channel", "subdir")] for each in records
    ]
    return {"packages": found, "conda": conda, "system": _system(), "system packages": _system_packages()}


def _metadata_in(folder: str) -> List[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError:
        return []
    found = [os.path.join(folder, name) for name in names if name.endswith((".dist-info", ".egg-info", "EGG-INFO"))]
    # An upgrade that was cut short, or pip's over conda's, leaves two. The later one describes the files.
    return sorted(filter(os.path.exists, found), key=lambda path: -os.stat(path).st_mtime)


def _package(path: str) -> Dict[str, Any]:
    header = (_text(path + "/METADATA") or _text(path + "/PKG-INFO") or _text(path)).partition("\n\n")[0]

    def field(key: str) -> List[str]:
        return [value.strip() for value in re.findall("(?im)^" + key + ":(.*)$", header)]

    origin = _json(path + "/direct_url.json")
    files = [line.partition(",")[0] for line in _text(path + "/RECORD").splitlines()]
    modules = {file.partition("/")[0].partition(".")[0] for file in files if file.endswith((".py", ".so"))}
    is_debians = path.startswith("/usr/lib/python3/dist-packages/")
    return {
        "name": "".join(field("Name")[:1]),
        "version": "".join(field("Version")[:1]),
        "requires": field("Requires-Dist") or list(_requires(_text(path + "/requires.txt"))),
        "modules": sorted(filter(str.isidentifier, modules or _text(path + "/top_level.txt").split())),
        "installer": _text(path + "/INSTALLER").strip() or "debian" * is_debians,
        "url": origin.get("url"),
        "editable": bool((origin.get("dir_info") or {}).get("editable")),
    }


def _requires(text: str) -> Iterator[str]:
    """An egg's requires.txt has a section for each `[extra:marker]`."""
    marker = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, condition = line.strip("[]").partition(":")
            marker = " and ".join(
                filter(None, (condition and "(" + condition + ")", extra and "extra == " + repr(extra)))
            )
        else:
            yield line + (marker and "; " + marker)


def _system() -> Dict[str, str]:
    named = re.search(r"""(?m)^PRETTY_NAME=["']?([^"'\n]*)""", _text("/etc/os-release"))
    cuda = (_json("/usr/local/cuda/version.json").get("cuda") or {}).get("version")
    return {"distribution": named.group(1) if named else "", "CUDA": cuda or os.environ.get("CUDA_VERSION", "")}


def _system_packages() -> Dict[str, str]:
    found = {}
    for path, name, version in (
        ("/var/lib/dpkg/status", "Package: ", "Version: "),
        ("/lib/apk/db/installed", "P:", "V:"),
    ):
        for entry in _text(path).split("\n\n"):
            values = [re.search("(?m)^" + key + "(.*)$", entry) for key in (name, version)]
            if values[0] and values[1] and not re.search("(?m)^Status: .* (?:config-files|not-installed)$", entry):
                found[values[0].group(1)] = values[1].group(1)
    if not found and os.path.exists("/usr/bin/rpm"):
        asked = ["/usr/bin/rpm", "-qa", "--qf", "%{NAME} %{VERSION}-%{RELEASE}\n"]
        words = subprocess.run(asked, stdout=subprocess.PIPE).stdout.decode(errors="replace").split()
        found = dict(zip(words[::2], words[1::2]))
    return found


def edits(user: str) -> Dict[str, Dict[str, str]]:
    return edits_in([folder for folder in python(user)[3] + sys.path if folder.endswith("-packages")])


def edits_in(folders: List[str]) -> Dict[str, Dict[str, str]]:
    """Stamps of the modules that were edited or belong to no package, and of what each `name==version` installed."""
    edited, builds = {}, {}
    for folder in filter(os.path.isdir, folders):
        owned: Set[str] = set()
        for path in _metadata_in(folder):
            package, rows = _package(path), [row for row in csv.reader(_text(path + "/RECORD").splitlines()) if row]
            owned.update(package["modules"], (row[0].partition("/")[0].partition(".")[0] for row in rows))
            code = sorted(row[:2] for row in rows if row[1:] and row[1].startswith("sha256=") and _is_code(row[0]))
            if package["installer"] != "conda" and code:  # Conda writes its prefix into files.
                name = re.sub(r"[-_.]+", "-", package["name"]).lower()
                builds[name + "==" + package["version"]] = str(zlib.crc32(repr(code).encode()))
                now = ((file, _hash(os.path.join(folder, file)), was) for file, was in code if ".so" not in file)
                edited.update({file: stamp for file, stamp, was in now if stamp != was})
        for name in (name for name in os.listdir(folder) if name.partition(".")[0] not in owned):
            path = os.path.join(folder, name if _is_code(name) else name + "/__init__.py")
            edited.update({name: _hash(path)} if os.path.isfile(path) else {})
    return {"edited": edited, "builds": builds}


def _is_code(file: str) -> bool:
    return not file.startswith("..") and bool(re.search(r"\.(?:py|pth|so[.\d]*)$", file))


def _hash(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(file.read()).digest()).decode().rstrip("=")
    except OSError:
        return "missing"


def files(user: str) -> Dict[str, Tuple[str, str]]:
    """Each file outside Python's own folders: a stamp of its content, and the system package that it belongs to."""
    owners = {}
    for listing in glob.glob("/var/lib/dpkg/info/*.list"):
        package = os.path.basename(listing)[: -len(".list")].partition(":")[0]
        for path in _text(listing).splitlines():
            owners[path] = owners["/usr" + path] = package
    own = {sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "include")}
    own |= {sys.prefix} if sys.prefix != sys.base_prefix else set()
    own |= {sys.base_prefix} if os.path.isdir(sys.base_prefix + "/conda-meta") else set()
    found = {}
    for parent, folders, names in os.walk("/"):
        paths = (os.path.join(parent, name) for name in folders + names)
        kept = {path for path in paths if path not in own and not _NOT_THE_SYSTEM.fullmatch(path)}
        folders[:] = [name for name in folders if os.path.join(parent, name) in kept]
        found.update({path: (_stamp(path), owners.get(path, "")) for path in kept})
    return {path: value for path, value in found.items() if value[0]}


def _stamp(path: str) -> str:
    """Empty for a folder, and for a file that cannot be looked at."""
    try:
        facts = os.lstat(path)
        if stat.S_ISLNK(facts.st_mode):
            return os.readlink(path)
        if not stat.S_ISREG(facts.st_mode):
            return ""
        stamp = "{:o} {}".format(facts.st_mode, facts.st_size)
        if facts.st_size > _LARGEST_COMPARED or not os.access(path, os.R_OK):
            return stamp
        with open(path, "rb") as file:
            return "{} {}".format(stamp, zlib.crc32(file.read()))
    except OSError:
        return ""


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _json(path: str) -> Dict[str, Any]:
    try:
        return dict(json.loads(_text(path)))
    except (ValueError, TypeError):
        return {}


if __name__ == "__main__":
    print("\n" + _MARK + json.dumps(globals()[sys.argv[1]](sys.argv[2])))
