"""The packages that a report may be about, each with every version of it that the report mentions.

No wording says which version is good or bad. Trials do.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from packaging.version import Version

from repro.envs.releases import Release
from repro.intake.installable import installable, parse_loosely
from repro.intake.lines import Line
from repro.intake.versions import FOREIGN, IN_PROSE, Mention
from repro.scenario.names import WELL_KNOWN, package_name
from repro.scenario.scripts.imports import distribution_of

Releases = Callable[[str], Sequence[Release]]
_NAME = r"[A-Za-z][A-Za-z0-9_.-]{0,60}"
_INSTALL = re.compile(
    r"\b(?:pip[\d.]* install|uv (?:pip install|add)|poetry add|conda install) ([^|&;#`]*)|--with (\S+)"
)
_REQUIRED = re.compile(rf"(?<![\w./=-])({_NAME})(\[[\w,-]+\])?(?:[=~]=|[<>]=?)v?\d")
_VERSIONED = re.compile(r"(?<![\w./-])([A-Za-z][\w-]{1,60}),?(?: version(?: used)?:?)?[ -]v?\d+\.\d", re.I)
_EXTRAS = re.compile(rf"(?<![\w./-])({_NAME})(\[[\w,-]{{1,80}}\])")
_INSTALLED = re.compile(r"(?:site|dist)-packages[/\\]+([A-Za-z]\w{0,60})")
_FILLER = re.compile(r"versions?|ver|v|release|library|package|is|was|the|of|from|to|in|on|at|since|before|after", re.I)
_NOT_PACKAGES = re.compile(r"c?python\d?|py|pypy|windows|osx?|linux|fedora|clang|platform|system|kernel|pip", re.I)
_NO_NAME = re.compile(
    r"lib(?:rary)?|package|current|latest|installed|affected|last|first|my|old|new|good|bad|working|broken|out"
)
# A number with two parts and no name beside it may be anything, so it counts only near the reporter's own version.
_NEAR = timedelta(days=3 * 365)
_MOST_VERSIONS = 8
_MOST_SUSPECTS = 4
_UNDER_EVERYTHING = ("numpy", "torch", "pytest", "setuptools", "ipython")


@dataclass(frozen=True)
class Suspect:
    name: str
    mentioned: tuple[Release, ...]
    """Oldest first."""
    own: Release | None
    """The one that the reporter has: that of the list of packages, or else of the title."""
    stand_ins: tuple[tuple[str, str], ...] = ()
    """Each version that the index lacks, with the release that stands for it."""
    implied: Release | None = None
    """The last release of the newest series that it names, since "broken in 1.13" may mean any of them."""


@dataclass(frozen=True)
class Packages:
    """What a report says of packages."""

    lines: Sequence[Line]
    code_lines: frozenset[int]
    listings: Sequence[Mention]
    """The rows of its lists of packages and of its environment reports."""
    imported: frozenset[str]
    """The top modules that its code imports, and the names that it uses as if it had."""
    repository: str | None
    releases: Releases

    @cached_property
    def listed(self) -> dict[str, str | None]:
        """The packages that it lists or installs, with the version in its environment."""
        found: dict[str, str | None] = {}
        imported = set(map(package_name, self.imported))
        for mention in self._listings:
            if mention.package and not _NOT_PACKAGES.fullmatch(mention.package):
                # Of a working environment and a failing one, the newer is the one that the report is about.
                versions = filter(None, (found.get(mention.package), mention.version))
                found[mention.package] = max(versions, key=lambda v: parse_loosely(v) or Version("0"), default=None)
        for line in self.lines:
            installed = (word for each in _INSTALL.findall(line.text) for word in _named_for_pip(" ".join(each)))
            required = (each[0] for each in _REQUIRED.findall(line.text) if line.number not in self.code_lines)
            versioned = (name for name in _VERSIONED.findall(line.text) if package_name(name) in imported)
            for name in map(package_name, (*installed, *required, *versioned)):
                found.setdefault(name, None)
        return found

    @cached_property
    def traced(self) -> list[str]:
        """The packages in its tracebacks, innermost first."""
        modules = [module for line in self.lines for module in _INSTALLED.findall(line.raw[:2000])]
        return list(dict.fromkeys(distribution_of(module) or package_name(module) for module in reversed(modules)))

    @cached_property
    def title(self) -> Line:
        return next((line for line in self.lines if line.text), self.lines[0])

    def distribution(self, module: str) -> str | None:
        """The package that provides a module, if that is well known or the report itself names it."""
        name = package_name(module.partition(".")[0])
        named = (*self.listed, *self.traced, self.repository)
        spellings = (name, f"python-{name}", f"py{name}", f"{name}-py", name.replace("-", ""))
        return distribution_of(module) or next((each for each in spellings if each in named), None)

    def by_its_versions(self, modules: Iterable[str], rivals: Sequence[Suspect] = ()) -> str | None:
        """An import that nothing lists is a package only if the index has it in a version that the report names.

        A number that may be a release of one of the `rivals` does not count. Nor does one like 1.0, by itself.
        """
        taken = {release.version for rival in rivals for release in rival.mentioned}
        for name in list(dict.fromkeys(package_name(module.partition(".")[0]) for module in modules))[:_MOST_SUSPECTS]:
            numbers = [(parse_loosely(text), owner) for text, owner, _ in self._numbers({name})]
            free = [
                (version, owner)
                for version, owner in numbers
                if owner == name or (owner is None and version not in taken)
            ]
            known = {release.version for release in self.releases(name)} if free else set()
            found = {version: owner for version, owner in free if version and version in known}
            if len(found) > 1 or any(owner or len(version.release) > 2 for version, owner in found.items()):
                return name
        return None

    def with_extras(self, name: str) -> str:
        """As the report installs it."""
        asked = (
            each
            for line in self.lines
            for words in _INSTALL.findall(line.text)
            for each in _EXTRAS.findall(" ".join(words))
        )
        return name + next((extras for word, extras in asked if package_name(word) == name), "")

    def pin(self, name: str) -> str:
        """The requirement for the reporter's own version of a package, or else for any."""
        release = self._release(name, self.listed.get(name) or "")
        series = next((m for line in self.lines for m in re.finditer(_range_of(name), line.text, re.I)), None)
        return self.with_extras(name) + (f"=={release.version}" if release else series[1] if series else "")

    def suspects(self, used: Sequence[str]) -> list[Suspect]:
        """`used` are the packages that the code needs."""
        words = [package_name(word) for word in re.findall(r"[A-Za-z][\w-]*", self.title.text)]
        in_title = [word if word in (*used, *WELL_KNOWN) else self.distribution(word) for word in words]
        known = {*used, *self.traced, *self.listed, *filter(None, [*in_title, self.repository])}
        numbers = list(self._numbers(known))
        spoken = [owner for _, owner, line in numbers if owner and line.number not in self._rows]
        named = [*used, *self.traced, *spoken, *(name for name in in_title if name in self.listed)]
        # A report is often filed with a project that only suffers from the bug.
        named += [self.repository] if self.repository and (not used or self.repository in self.listed) else []
        head = next((name for name, version in self.listed.items() if version and name in named), None)

        def weight(name: str) -> float:
            versions = {text for text, owner, _ in numbers if owner == name}
            signs = (
                (5, name == self.repository), (3, name in in_title), (3, len(versions) > 1), (2, name in spoken),
                (2, name in self.traced[:1]), (1, name in self.traced), (2, name == head), (2, name in used),
                (-1.5, name in _UNDER_EVERYTHING),
            )  # fmt: skip
            return sum(points for points, holds in signs if holds)

        ranked = sorted(dict.fromkeys(filter(None, named if any(named) else in_title)), key=weight, reverse=True)
        existing = [name for name in ranked[: _MOST_SUSPECTS + 1] if self.releases(name)][:_MOST_SUSPECTS]
        found = [self._suspect(name, numbers, takes_bare=False) for name in existing]
        # Bare numbers go to the likeliest suspect that has such releases.
        for at, name in enumerate(existing):
            wider = self._suspect(name, numbers, takes_bare=True)
            if wider.mentioned != found[at].mentioned or len(wider.mentioned) > 1:
                return [wider, *found[:at], *found[at + 1 :]] if not found[0].mentioned else _put(found, at, wider)
        return found

    def suspect(self, name: str) -> Suspect:
        return self._suspect(name, list(self._numbers({name, *self.listed})), takes_bare=True)

    def date(self) -> datetime | None:
        """The earliest that the report can have been written: the date of the newest version that it lists."""
        known = [(name, version) for name, version in self.listed.items() if version and name in WELL_KNOWN]
        listed = [self._release(name, version) for name, version in known[:_MOST_VERSIONS]]
        return max((release.date for release in listed if release and release.date), default=None)

    @cached_property
    def _listings(self) -> list[Mention]:
        """A template may ask for the `Library version` or the `Last working version`, which names no package."""
        return [each for each in self.listings if not _NO_NAME.fullmatch(each.package or "")]

    @cached_property
    def _rows(self) -> dict[int, Mention]:
        return {mention.line.number: mention for mention in reversed(self._listings)}

    def _numbers(self, known: set[str]) -> Iterator[tuple[str, str | None, Line]]:
        """Each number that is spelt like a version, with the package named beside it. That is "" for another thing."""
        yield from ((each.version, each.package or "", each.line) for each in self._listings if each.version)
        for line in self.lines:
            is_code = line.number in self.code_lines
            text = line.raw.partition("#")[2] if is_code else re.sub(r"https?://\S+", " ", line.text)
            numbers = list(IN_PROSE.finditer(text[:2000]))[:12]
            owners = [self._owner(text[max(number.start() - 60, 0) : number.start()], known) for number in numbers]
            for number, owner in zip(numbers, owners, strict=True):
                if owner is None and (row := self._rows.get(line.number)):
                    owner = row.package or ""
                # "Werkzeug 2.2.0, and not with 2.1.2" speaks of one package, though Flask has a 2.1.2 too.
                if owner is None and number[1].count(".") > 1:
                    owner = next((name for name in owners if name and self._release(name, number[1], False)), None)
                # In a block, numbers are mostly output.
                is_remark = not line.block or is_code or text.startswith("#") or number[1].count(".") > 1
                is_remark = is_remark or number[0].startswith("v") or not known.isdisjoint(text.lower().split())
                is_remark = is_remark or text.rpartition(" ")[2] == f"'{number[0]}'"
                if owner or (owner is None and is_remark):
                    yield number[1], owner, line

    def _owner(self, before: str, known: set[str]) -> str | None:
        for word in reversed(re.findall(r"[A-Za-z][\w-]*|[\d,;]", before)):
            if (name := distribution_of(word.lower()) or package_name(word)) in known or distribution_of(word.lower()):
                return name
            if FOREIGN.fullmatch(word) or _NOT_PACKAGES.fullmatch(word):
                return ""
            if not _FILLER.fullmatch(word):
                break
        return None

    def _suspect(self, name: str, numbers: Sequence[tuple[str, str | None, Line]], takes_bare: bool) -> Suspect:
        own = [(text, line, owner) for text, owner, line in numbers if owner == name or (takes_bare and not owner)]
        found = [
            (self._release(name, text, bool(owner)), text, line, owner) for text, line, owner in own if owner != ""
        ]
        sure = [release for release, text, _, owner in found if release and (owner or text.count(".") > 1)]
        listed = self._release(name, self.listed.get(name) or "")
        anchor = listed or max(sure or filter(None, (each[0] for each in found)), key=_version, default=None)
        kept = [each for each in found if each[0] and (each[0] in sure or _is_near(each[0], anchor))]
        chosen = {release.version: release for release, *_ in kept if release}
        titled = max((r for r, _, line, _ in kept if r and line is self.title), key=_version, default=None)
        is_series = not listed and any(each[0] == anchor and re.fullmatch(_SERIES, each[1]) for each in kept)
        later = _series(self.releases(name), anchor.version)[1:] if anchor and is_series else []
        implied = later[-1] if later and not any(each.version in chosen for each in later) else None
        nearest = list(chosen.values())[:_MOST_VERSIONS]
        stand_ins = {
            text: str(r.version) for r, text, _, _ in kept if r and "dev" in text and "dev" not in str(r.version)
        }
        return Suspect(name, tuple(sorted(nearest, key=_version)), listed or titled, tuple(stand_ins.items()), implied)

    def _release(self, name: str, text: str, is_owned: bool = True) -> Release | None:
        """A number with no name beside it has to be a release, or a series. Another may have a stand-in."""
        version, known = parse_loosely(text), {each.version: each for each in self.releases(name)} if text else {}
        found = installable(text, list(known)) if version and known else None
        release = known.get(Version(found.version)) if found else None
        if release and version and not is_owned:
            base = Version(version.base_version).release
            return release if release.version == version or release.version.release[: len(base)] == base else None
        return release


_SERIES = r"\d+\.\d+(?:\.[x*])?"


def _put(found: list[Suspect], at: int, suspect: Suspect) -> list[Suspect]:
    return [*found[:at], suspect, *found[at + 1 :]]


def _version(release: Release) -> Version:
    return release.version


def _series(releases: Sequence[Release], version: Version) -> list[Release]:
    regular = (each for each in releases if not each.yanked and not each.version.is_prerelease)
    return [each for each in regular if each.version.release[:2] == version.release[:2]]


def _is_near(release: Release, anchor: Release | None) -> bool:
    return not (anchor and anchor.date and release.date) or abs(anchor.date - release.date) < _NEAR


def _range_of(name: str) -> str:
    return rf"(?<![\w.-]){re.escape(name).replace(chr(92) + '-', '[-_]')}(~=\d+(?:\.\d+){{1,2}})(?![\w.])"


def _named_for_pip(arguments: str) -> Iterator[str]:
    """Plain names alone. An address, a path or another index is never taken from a report."""
    words = arguments.split()
    for before, word in zip(["", *words], words, strict=False):
        named = re.fullmatch(r"['\"]?([A-Za-z][\w-]{0,60})(?:\[[\w,-]+\])?(?:[=~<>!]=?[\w.*,<>=!]+)?['\"]?", word)
        if named and before not in ("-r", "-c", "-e", "-i", "-f", "-n", "--index-url", "--extra-index-url"):
            yield named[1]
