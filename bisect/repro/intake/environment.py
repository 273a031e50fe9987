"""Chooses a scenario's Python, packages, subject and ends from the versions that a report names."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.version import Version

from repro.intake.entries import Entry, ambiguous, cite, missing
from repro.intake.failure import packages_in
from repro.intake.installable import installable, parse_loosely
from repro.intake.lines import Fact
from repro.intake.reading import Reading
from repro.intake.versions import FORMS, Mention
from repro.scenario.names import CORE, TIED, WELL_KNOWN, package_name

Releases = Callable[[str], Sequence[Version] | None]
"""A package's releases in order, or None when the index cannot be asked."""
_MOST_PACKAGES = 40


def environment_entries(reading: Reading, releases: Releases, uses_script: bool) -> list[Entry]:
    named = _by_package(reading)
    subject = _subject(reading, named)
    return [
        _python(reading, named.get("python", [])),
        _packages(reading, named, subject, releases, uses_script),
        _bisect(subject, named.get(subject.value, []) if subject else [], releases),
    ]


def _by_package(reading: Reading) -> dict[str, list[Mention]]:
    """Each package's mentions, the likeliest to be the failing version first."""
    named: dict[str, list[Mention]] = defaultdict(list)
    for mention in reading.mentions:
        if mention.package and (mention.version is None or parse_loosely(mention.version)):
            named[mention.package].append(mention)
    for mentions in named.values():
        mentions.sort(key=_likelihood)
    owners = {name: _version(named[name][0]) for name in _in_play(reading) if name in named and named[name][0].version}
    topic = next(
        (name for name in map(package_name, re.findall(r"[\w-]+", reading.title.text)) if name in owners), None
    )
    for mention in reading.mentions:
        if mention.package is None and (owner := _likely_owner(_version(mention), owners, topic)):
            named[owner].append(mention)
    return {name: sorted(mentions, key=_likelihood) for name, mentions in named.items()}


def _likelihood(mention: Mention) -> tuple[int, ...]:
    vagueness = 2 if mention.version is None else len(_version(mention).release) < 3
    return mention.outcome == "good", vagueness, FORMS.index(mention.form), mention.outcome is None, mention.line.number


def _likely_owner(version: Version, owners: dict[str, Version], topic: str | None) -> str | None:
    """A bare number belongs to the one package whose reported version is near it."""
    near = {
        name: abs(known.minor - version.minor)
        for name, known in owners.items()
        if known.major == version.major and abs(known.minor - version.minor) <= (30 if known.major else 8)
    }
    if topic in near or len(near) <= 1:
        return topic if topic in near else next(iter(near), None)
    first, second = sorted(near, key=near.__getitem__)[:2]
    return first if near[first] <= 2 < near[second] else None


def _version(mention: Mention) -> Version:
    return parse_loosely(mention.version or "") or Version("0")


def _fact(mention: Mention) -> Fact[str]:
    return Fact(mention.version or "", mention.line, mention.words)


def _imported(reading: Reading) -> dict[str, Fact[str]]:
    return {fact.value: fact for fact in reading.script.imports} if reading.script else {}


def _traced(reading: Reading) -> list[str]:
    return list(packages_in(reading.failure.value)) if reading.failure else []


def _in_play(reading: Reading) -> list[str]:
    """The packages that the failing job is seen to use. A long package list holds many that it does not."""
    spoken = [m.package for m in reading.mentions if m.form == "prose" and m.package and m.package != "python"]
    heads = [m.package for m in reading.mentions if m.form == "report" and m.package in WELL_KNOWN][:1]
    seen = [*_imported(reading), *_traced(reading), *spoken, *filter(None, heads)]
    core = CORE if not seen or set(seen) & {*CORE[:3], "diffusers", "peft", "trl"} else ("numpy",)
    return list(dict.fromkeys([*core, *seen]))[:_MOST_PACKAGES]


def _subject(reading: Reading, named: dict[str, list[Mention]]) -> Fact[str] | None:
    in_play = [name for name in _in_play(reading) if name in named]
    goods = [(m.line.number, name, m) for name in in_play for m in named[name] if _is_good_end(m, named[name][0])]
    if goods:
        _, name, mention = min(goods, key=lambda good: good[:2])
        return Fact(name, mention.line, mention.words)
    for mention in reading.mentions:
        if mention.package in in_play and mention.package and (mention.form == "report" or mention.outcome == "bad"):
            return Fact(mention.package, mention.line, mention.words)
    return _topmost(reading, named)


def _topmost(reading: Reading, named: dict[str, list[Mention]]) -> Fact[str] | None:
    """torch is under nearly every traceback, so the library on top of it is the likelier subject."""
    candidates = (*_traced(reading), *_imported(reading), *(name for name in _in_play(reading) if name in named))
    used = [name for name in candidates if name in named or name in WELL_KNOWN]
    name = min(used, key=lambda name: (name in ("torch", "numpy"), name not in named), default="")
    if name in named:
        return Fact(name, named[name][0].line, named[name][0].words)
    origin = _imported(reading).get(name) or reading.failure
    return Fact(name, origin.line, origin.words) if name and origin else None


def _is_good_end(mention: Mention, likeliest: Mention) -> bool:
    differs = likeliest.outcome == "good" or mention.below or _version(mention) != _version(likeliest)
    return mention.outcome == "good" and mention.version is not None and differs


def _python(reading: Reading, mentions: Sequence[Mention]) -> Entry:
    given = next((_fact(mention) for mention in mentions if mention.version), reading.python_in_paths)
    if given is None:
        return Entry("", remarks=(missing("the report names no Python. repro takes one that both ends support."),))
    major, minor = (int(part) for part in re.findall(r"\d+", given.value)[:2])
    if major != 3 or not 6 <= minor <= 99:
        return Entry("", remarks=(missing(f"a Python from 3.6 on ({cite(given)})."),))
    return Entry("python", f"3.{minor}", cite(given))


def _packages(
    reading: Reading, named: dict[str, list[Mention]], subject: Fact[str] | None, releases: Releases, uses_script: bool
) -> Entry:
    searched, items = subject.value if subject else "", []
    for name in _in_play(reading):
        if name == searched or not re.fullmatch(r"[a-z0-9]+(?:-[a-z0-9]+)*", name):
            continue
        if item := _package(name, named.get(name, []), reading, searched, releases, uses_script):
            is_idle = item.active and not uses_script and name not in CORE
            why = f"The built-in workload does not need {name}."
            items.append(replace(item, remarks=(why,), active=False) if is_idle else item)
    listed = {name for name, mentions in named.items() if mentions[0].form in ("list", "conda")}
    unused = len(listed - {*_in_play(reading), "python"})
    remarks = (f"The report lists {unused} more packages that the job is not seen to use.",) if unused > 4 else ()
    return Entry("packages" if items else "", remarks=remarks, children=tuple(items))


def _package(
    name: str, mentions: Sequence[Mention], reading: Reading, subject: str, releases: Releases, uses_script: bool
) -> Entry | None:
    imported = _imported(reading)
    if mentions and mentions[0].version:
        item = _pin(name, mentions, releases(name))
        if not _is_tied(name, mentions[0], subject):
            return item
        why = f"Each {subject} release needs its own {name}, so it is not pinned ({item.source})."
        return Entry("-", name, remarks=(why,), active=name in imported)
    if mentions or name in imported:
        return _unpinned(name, _fact(mentions[0]) if mentions else imported[name], bool(mentions))
    is_used = not uses_script or name in _traced(reading) or _needs_torch(reading, name)
    if name in ("torch", "transformers") and is_used:
        return Entry("-", name, remarks=(missing(f"the version of {name}. The one of the bad end's date is used."),))
    return None


def _needs_torch(reading: Reading, name: str) -> bool:
    """transformers does not require torch, so a script that builds a model has to."""
    builds = reading.script is not None and re.search(
        r"Model|ForCausalLM|pipeline\(|Trainer|\"pt\"", reading.script.text
    )
    return name == "torch" and "transformers" in _imported(reading) and bool(builds)


def _is_tied(name: str, mention: Mention, subject: str) -> bool:
    if (subject, name) == ("transformers", "huggingface-hub"):
        # Releases of transformers accept any newer hub within these bounds, and none outside them.
        return not Version("0.1") <= _version(mention) < Version("1")
    return name in TIED.get(subject, ())


def _pin(name: str, mentions: Sequence[Mention], known: Sequence[Version] | None) -> Entry:
    first = mentions[0]
    source = cite(_fact(first))
    release = installable(first.version or "", known or ()) if known is None or known else None
    if release is None:
        remark = missing(f"the index has no {name} {first.version}." if known else f"the index has no {name}.")
        return Entry("-", name, source, (remark,), active=bool(known))
    remarks = (*filter(None, [release.remark]), *_rivals(name, mentions))
    is_series = len(_version(first).release) == 2 and release.version != first.version
    return Entry("-", f"{name}=={f'{_version(first)}.*' if is_series else release.version}", source, remarks)


def _rivals(name: str, mentions: Sequence[Mention]) -> tuple[str, ...]:
    chosen = _version(mentions[0]).release
    for mention in mentions[1:]:
        other = _version(mention).release
        if mention.version and mention.outcome != "good" and other[: len(chosen)] != chosen[: len(other)]:
            return (ambiguous(f"the report also names {name} {mention.version} ({cite(_fact(mention))})"),)
    return ()


def _unpinned(name: str, origin: Fact[str], listed: bool) -> Entry:
    if listed or name in WELL_KNOWN:
        remark = missing(f"the version of {name}. The one of the bad end's date is used.")
        return Entry("-", name, cite(origin), (remark,))
    remark = missing(f"the package that provides {name}. It may be the reporter's own module.")
    return Entry("-", name, cite(origin), (remark,), active=False)


def _bisect(subject: Fact[str] | None, mentions: Sequence[Mention], releases: Releases) -> Entry:
    if subject is None:
        return Entry("", remarks=(missing("the package to search. Add `bisect: {package: NAME}`."),))
    name, known = subject.value, releases(subject.value) or ()
    stated = [mention for mention in mentions if mention.version]
    failing = _failing(stated)
    bad = _end("bad", failing[0], known) if failing else None
    good = _good_end(stated, bad, known)
    why = () if good else (ambiguous(f"no version is said to work, so {name} may not be the cause."),)
    if bad and not good:
        bad = replace(bad, remarks=(*bad.remarks, *_rivals(name, failing)))
    return Entry(
        "bisect",
        children=(
            Entry("package", name, cite(subject), why),
            good or Entry("", remarks=(missing("a good end. The search walks back to find one."),)),
            bad or Entry("", remarks=(missing(f"the version of {name} that fails. The newest release is tried."),)),
        ),
    )


def _failing(stated: Sequence[Mention]) -> list[Mention]:
    """A version that is only listed is the reporter's own, unless it is said elsewhere to work."""
    working = {_version(mention) for mention in stated if mention.outcome == "good" and not mention.below}
    return [m for m in stated if m.outcome == "bad" or m.below or (not m.outcome and _version(m) not in working)]


def _good_end(stated: Sequence[Mention], bad: Entry | None, known: Sequence[Version]) -> Entry | None:
    """The newest that is older than the bad end, or else the first that is newer."""
    ends = (_end("good", mention, known) for mention in stated if mention.outcome == "good")
    goods = [(Version(str(end.value)), end) for end in ends if end]
    limit = Version(str(bad.value)) if bad else None
    if older := [good for good in goods if limit is None or good[0] < limit]:
        return max(older, key=lambda good: good[0])[1]
    newer = next((end for version, end in goods if version != limit), None)
    remark = "The good end is the newer one, so the search is for the fix."
    return newer and replace(newer, remarks=(*newer.remarks, remark))


def _end(key: str, mention: Mention, known: Sequence[Version]) -> Entry | None:
    release = installable(mention.version or "", known, below=mention.below and key == "good")
    if release is None:
        return None
    return Entry(key, release.version, cite(_fact(mention)), tuple(filter(None, [release.remark])))
