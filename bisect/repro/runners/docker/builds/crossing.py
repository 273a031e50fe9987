"""Carries one uv command into a build container, with all that it names, and carries what it makes back out."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from repro.envs import cache
from repro.payload.builder import WORK
from repro.runners.docker.builds.repositories import Repositories, without_login
from repro.runners.docker.builds.workshop import Workshop
from repro.runners.docker.images.building import Entry

# A copy of the host's /a/b is at /tmp/work/host/a/b. Compilers note that path, so it is the same at every build.
_COPIES = f"{WORK}/host"
_KEPT = "/tmp/kept"
_FOLDERS_MADE = ("--target", "--out-dir")
_FILE_MADE = "--output-file"
_LISTS = (_FILE_MADE, "-r", "--requirements", "--constraints", "--build-constraints", "--overrides", "--excludes")
_REFERENCE = re.compile(
    r"(?P<url>(?:git\+\w+|https?|file)://\S+)|(?:^|(?<=@ )|(?<=^-e ))(?P<path>/[^;\n]*[^;\s])", re.M
)
_SETTINGS = re.compile(r"UV_(?:HTTP_\w+|CONCURRENT_\w+|INDEX_STRATEGY|OFFLINE|NO_PROGRESS|NO_WRAP)|NO_COLOR")


class Crossing:
    def __init__(self, workshop: Workshop, repositories: Repositories) -> None:
        self._workshop, self._repositories = workshop, repositories
        self._lent: list[Path] = []
        self._texts: dict[str, str] = {}
        self._made: dict[Path, bool] = {}
        self._respelt: dict[str, str] = {}
        self._git_settings = ""

    def arguments(self, args: Sequence[str]) -> list[str]:
        return [self._argument(option, value) for option, value in zip(("", *args), args, strict=False)]

    def requirements(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: self._url(found[0]) if found["url"] else self._path(found[0]), text)

    def variables(self, host: Mapping[str, str]) -> dict[str, str]:
        """`host` is what the host's uv would get."""
        gateway = self._workshop.gateway
        default = [gateway.index(url, False) for url in host.get("UV_DEFAULT_INDEX", "").split()]
        extra = [gateway.index(url, True) for url in _extra_indexes(host)]
        links = [gateway.links(url) for url in host.get("UV_FIND_LINKS", "").split(",") if url]
        given = {
            **dict.fromkeys(("UV_DEFAULT_INDEX", "PIP_INDEX_URL"), "".join(default)),
            **dict.fromkeys(("UV_INDEX", "PIP_EXTRA_INDEX_URL"), " ".join(extra)),
            "UV_FIND_LINKS": ",".join(links),
            "PIP_FIND_LINKS": " ".join(links),
            "UV_CACHE_DIR": f"{_KEPT}/uv",
            "UV_LINK_MODE": "copy",
            "UV_NO_GITHUB_FAST_PATH": "1",
            "UV_PYTHON_DOWNLOADS": "never",
        }
        return {name: value for name, value in (*host.items(), *given.items()) if value and _is_given(name, given)}

    def lend(self, sources: Iterable[Path]) -> None:
        """Copies these in, and all that has been named so far."""
        paths = {*sources, *self._lent}
        tops = sorted(path for path in paths if paths.isdisjoint(path.parents))
        self._workshop.put(self._entries(tops))

    def collect(self) -> None:
        for path, is_folder in self._made.items():
            self._workshop.get(_inside(path), path)
            with cache.disk_errors():
                for file in path.glob("*.dist-info/direct_url.json") if is_folder else [path]:
                    file.write_text(self.outward(file.read_text("utf-8", "replace")), encoding="utf-8")

    def outward(self, text: str) -> str:
        """With the host's paths and addresses."""
        for inside, written in self._respelt.items():
            text = text.replace(inside, written)
        return self._workshop.gateway.revealed(text).replace(_COPIES, "")

    def _argument(self, option: str, value: str) -> str:
        path = Path(value)
        if option in (*_FOLDERS_MADE, _FILE_MADE):
            self._made[path] = option != _FILE_MADE
        if option in _FOLDERS_MADE:
            return _inside(path)
        if option in _LISTS and path.is_absolute():
            self._texts[_inside(path)] = self.requirements(path.read_text("utf-8")) if path.exists() else ""
            return _inside(path)
        return self.requirements(value)

    def _path(self, written: str) -> str:
        self._note(Path(written.partition("[")[0] if written.endswith("]") else written))
        return f"{_COPIES}{written}"

    def _note(self, path: Path) -> None:
        if path.exists():
            self._lent.append(Path(os.path.normpath(path)))

    def _url(self, written: str) -> str:
        url = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda name: os.environ.get(name[1], name[0]), written)
        if url.startswith("git+"):
            inside = self._repository(url)
        elif url.startswith("file:"):
            self._note(Path(unquote(urlsplit(url).path)))
            return re.sub(r"^file://[^/]*", f"file://{_COPIES}", url)
        else:
            inside = self._workshop.gateway.file(url)
        if url != written:
            self._respelt[inside] = written
        return inside

    def _repository(self, url: str) -> str:
        """The host fetches it, with the user's keys and logins, and the container's git is led to the copy."""
        address, folder = self._repositories.fetched(url)
        inside = f"{_KEPT}/git/{folder.name}"
        self._workshop.put(self._new_files(folder, inside))
        self._git_settings += f'[url "file://{inside}"]\n\tinsteadOf = {address}\n'
        return without_login(url)

    def _entries(self, tops: Sequence[Path]) -> Iterator[Entry]:
        for top in tops:
            for name, path in _source_tree(top.resolve(), _inside(top)):
                if name.endswith("/.git/objects/info/alternates"):
                    yield from self._borrowed(name, path)
                else:
                    yield name, path
        yield from self._texts.items()
        yield f"{WORK}/home/.gitconfig", self._git_settings

    def _borrowed(self, name: str, alternates: Path) -> Iterator[Entry]:
        """A clone that borrows its objects gets them too. Only what is new is sent for the next commit."""
        lenders = _lenders(alternates)
        places = [f"{_KEPT}/objects/{cache.digest(lender)}" for lender in lenders]
        for lender, place in zip(lenders, places, strict=True):
            yield from (entry for entry in self._new_files(lender, place) if not entry[0].startswith(f"{place}/info/"))
        yield name, "".join(f"{place}\n" for place in places)

    def _new_files(self, folder: Path, inside: str) -> Iterator[Entry]:
        for name, path in _source_tree(folder, inside):
            if path.name.startswith(("tmp_", ".tmp")) or path.suffix in (".keep", ".lock"):
                continue  # A fetch is under way, and these go when it ends.
            facts = path.lstat()
            if (mark := (name, facts.st_size, facts.st_mtime_ns)) not in self._workshop.kept:
                self._workshop.kept.add(mark)
                yield name, path


def _extra_indexes(host: Mapping[str, str]) -> list[str]:
    """The gateway finds their logins by itself."""
    settings = tomllib.loads(Path(host["UV_CONFIG_FILE"]).read_text("utf-8")) if "UV_CONFIG_FILE" in host else {}
    return [*host.get("UV_INDEX", "").split(), *(table["url"] for table in settings.get("index", ()))]


def _is_given(name: str, given: Mapping[str, str]) -> bool:
    return bool(given.get(name) or _SETTINGS.fullmatch(name))


def _inside(path: Path) -> str:
    return f"{_COPIES}{path}"


def _source_tree(path: Path, name: str) -> Iterator[tuple[str, Path]]:
    """Links stay links, so none can bring in a file from elsewhere. Virtual environments stay behind."""
    yield name, path
    if path.is_dir() and not path.is_symlink():
        for child in sorted(path.iterdir()):
            if not os.path.exists(child / "pyvenv.cfg"):
                yield from _source_tree(child, f"{name}/{child.name}")


def _lenders(alternates: Path, depth: int = 5) -> list[Path]:
    """Git follows a chain of five at the most. Only stores of objects count."""
    lines = os.fsdecode(alternates.read_bytes()).splitlines() if depth and alternates.is_file() else []
    named = ((alternates.parents[1] / line).resolve() for line in lines if line and not line.startswith("#"))
    stores = [folder for folder in named if folder.name == "objects" and (folder / "pack").is_dir()]
    return [each for store in stores for each in (store, *_lenders(store / "info/alternates", depth - 1))]
