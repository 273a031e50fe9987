"""Composes an upgrade's answer from all that it gathered."""

import os
import shlex
from collections.abc import Iterator
from functools import partial

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from repro.chains.bump.answer import changes_among, releases_of, version_of
from repro.chains.bump.dossier import Doubt
from repro.chains.bump.oracle import covered_by
from repro.chains.bump.remarks import remarks_on
from repro.chains.bump.request import BumpRequest
from repro.chains.bump.symptoms import advice_on, symptoms_of
from repro.chains.upgrade.outlook import Outlook
from repro.chains.upgrade.strips import stages_of
from repro.chains.upgrade.survey import Hit
from repro.describe.bump import reasons
from repro.describe.bump.answer import headline
from repro.describe.trial import output_of
from repro.engine.trials import Trials
from repro.envs import index
from repro.envs.lock import Lock, Move, Pin, Target
from repro.envs.releases import Release
from repro.explain.deprecations import deprecations_in
from repro.journal import bump as record
from repro.journal.ranges import BreakAhead, Deprecated, Held, Upgrade
from repro.journal.result import Culprit, Result


def result_of(outlook: Outlook, request: BumpRequest, trials: Trials) -> Result:
    hits = _in_order(outlook.breaks)
    answer = _answer(outlook, request, hits)
    first, shown, main = next(iter(hits), None), outlook.shown, next(iter(answer.culprits), None)
    good = first.good if first else None
    return Result(
        "upgrade",
        answer.status,
        headline(answer, str),
        request.scenarios[0].name,
        culprit=Culprit(main.package, main.first_bad or main.to or "removed") if main else None,
        failure=next(iter(first.failures if first else shown.reading.failures if shown else ()), None),
        stages=stages_of(outlook, trials),
        output=answer.output,
        good_trial=good.id if good else None,
        bad_trial=first.bad.id if first else None,
        details=answer.model_dump(mode="json", exclude={"status", "evidence"}),
    )


def _in_order(hits: list[Hit]) -> list[Hit]:
    """By package, and the earliest first."""
    names = list(dict.fromkeys(hit.package for hit in hits))

    def place(hit: Hit) -> tuple[int, Version]:
        return names.index(hit.package), Version(
            hit.release.axis.labels[hit.release.flip.after] if hit.release else "0"
        )

    return sorted(hits, key=place)


def _answer(outlook: Outlook, request: BumpRequest, hits: list[Hit]) -> Upgrade:
    moves, remarks = outlook.moves, [*remarks_on(outlook, request), *_out_of_reach(outlook)]
    groups = _groups(hits)
    breaks = tuple(_break(hit, group, outlook) for hit, group in zip(hits, groups, strict=True))
    earliest = {found.package: found for found in reversed(breaks)}
    safe = outlook.passing.setup.lock if outlook.passing else None
    suspects = outlook.survey.suspects if outlook.survey else frozenset[str]()
    return Upgrade(
        status=outlook.status,
        reason="\n".join(dict.fromkeys(reasons.sentence(each.topic, each.facts) for each in remarks)),
        next_step=next(filter(None, (reasons.next_step(each.topic) for each in remarks)), ""),
        python=outlook.suites[0].after.target.minor if outlook.suites else "",
        moves=changes_among(moves, frozenset(moves)),
        culprits=tuple(_culprit(found, outlook) for found in breaks if found is earliest[found.package]),
        findings=tuple(
            {group: _finding(hit, group, outlook) for hit, group in zip(hits, groups, strict=True)}.values()
        ),
        breaks=breaks,
        safe=_safe(safe, outlook) if safe else None,
        upgraded=tuple(_text(move.after) for move in _rising(safe, outlook) if move.after),
        held=tuple(_held(safe, outlook)) if safe else (),
        deprecations=tuple(_deprecations(outlook)),
        suspects=changes_among(moves, suspects.intersection(moves)),
        out_of_time=outlook.out_of_time,
        already_failing=tuple(dict.fromkeys(failure.summary for failure in outlook.already_failing)),
        output=output_of(outlook.shown) if outlook.shown else "",
        nothing_moved=bool(outlook.newest) and not moves,
        command=shlex.join(request.evident),
        written=tuple(os.path.relpath(path, request.directory) for path in outlook.written),
        patch=outlook.patch,
    )


def _out_of_reach(outlook: Outlook) -> Iterator[Doubt]:
    """Releases that the newest lock lacks though no cap is in the way. Their breaks are unknown."""
    if not outlook.reach or not outlook.newest:
        return
    reach, newest, later = outlook.reach, outlook.newest.setup.lock, []
    for name in sorted(reach.moving if reach.is_named else reach.moving & reach.direct):
        releases = [each for each in _later(newest, name) if each.version in reach.caps.get(name, SpecifierSet())]
        if releases and not any(_installs(each, newest.target) for each in releases):
            later.append(f"{name} {releases[0].version} and later")
    if later:
        yield Doubt("beyond this python", {"python": newest.target.minor, "releases": later})
    if refused := [f"{name} {version}" for name, versions in reach.refused.items() for version in versions]:
        yield Doubt("does not install", {"releases": refused})


def _later(lock: Lock, name: str) -> list[Release]:
    pin = lock.get(name)
    return [each for each in index.regular(index.releases(name)) if each.version > Version(pin.version)] if pin else []


def _installs(release: Release, target: Target) -> bool:
    """A release that has wheels for others only is not built."""
    return bool(release.wheels(target)) or not (release.has_any_wheel or release.obstacle(target))


def _groups(hits: list[Hit]) -> list[int]:
    """A number for each break, shared by those that fail only together."""
    keys = [hit.partners | {hit.package} if hit.partners else at for at, hit in enumerate(hits)]
    return [list(dict.fromkeys(keys)).index(key) + 1 for key in keys]


def _tests(hit: Hit, outlook: Outlook) -> tuple[str, ...]:
    """A file that cannot be imported stands for those of its tests that passed until then."""
    good = hit.good
    passed = [
        test for test in (good.reading.tests_passed if good else outlook.suites[0].baseline.green) if "::" in test
    ]
    tests = {test for each in hit.failures for test in covered_by(each, passed) or [each.test] * hit.is_first if test}
    return tuple(sorted(tests))


def _hides(hit: Hit, outlook: Outlook) -> bool:
    """It stops a whole file or run, or is all that the newest releases show of a test that has another break."""
    shown = outlook.newest.reading.failures if outlook.newest else ()
    others = [each for other in outlook.breaks if other is not hit for each in other.failures]
    return any(
        "::" not in (each.test or "") or (any(map(each.same_as, shown)) and any(o.test == each.test for o in others))
        for each in hit.failures
    )


def _break(hit: Hit, group: int, outlook: Outlook) -> BreakAhead:
    good, bad, candidates = releases_of(hit.release) if hit.release else (None, None, ())
    advise = partial(advice_on, hit.release)
    symptoms, is_mended = symptoms_of(hit.failures, advise), outlook.is_mended(hit)
    return BreakAhead(
        package=hit.package,
        last_good=good,
        first_bad=bad,
        candidates=candidates,
        tests=_tests(hit, outlook),
        group=group,
        symptoms=symptoms,
        advice=tuple(dict.fromkeys(sentence for symptom in symptoms for sentence in symptom.advice)),
        hides=_hides(hit, outlook) and not is_mended,
        mended=is_mended,
        **symptoms[0].model_dump(include={"failure", "where", "code"}),
    )


def _culprit(found: BreakAhead, outlook: Outlook) -> record.Culprit:
    suite, name = outlook.suites[0], found.package
    return record.Culprit(
        package=name,
        old=version_of(suite.before.get(name)),
        to=version_of(suite.after.get(name)),
        is_named=suite.locks.names(name),
        limit_in=suite.locks.place_to_limit(name),
        **found.model_dump(include={"group", "last_good", "first_bad", "candidates"}),
    )


def _finding(hit: Hit, group: int, outlook: Outlook) -> record.Finding:
    return record.Finding(
        group=group,
        scenario=outlook.suites[0].scenario.name,
        failure=symptoms_of(hit.failures)[0].failure,
        tests=_tests(hit, outlook),
        output=output_of(hit.bad),
        hidden=outlook.was_hidden(hit),
        passed=hit.passed,
        failed=hit.failed,
    )


def _text(pin: Pin) -> str:
    return str(pin) if pin.url else f"{pin.name}=={pin.release}"


def _rising(safe: Lock | None, outlook: Outlook) -> list[Move]:
    moves = outlook.suites[0].before.moves_to(safe) if safe else ()
    return [move for move in moves if not (move.after and move.after.tree)]


def _safe(safe: Lock, outlook: Outlook) -> record.Safe:
    short = {move.name: move for move in safe.moves_to(outlook.suites[0].after) if move.name in outlook.moves}
    names = sorted({*outlook.moves, *(move.name for move in _rising(safe, outlook))})
    pins = tuple(_text(pin) for name in names if (pin := safe.get(name)))
    return record.Safe(pins=pins, held=changes_among(short, frozenset(short)))


def _held(safe: Lock, outlook: Outlook) -> Iterator[Held]:
    """The culprits, and the packages that the project names, where the safe set lacks their newest release."""
    reach = outlook.reach
    assert reach
    for name in sorted({*outlook.limits, *(reach.moving if reach.is_named else reach.moving & reach.direct)}):
        pin, later = safe.get(name), _later(safe, name)
        if not pin or not later:
            continue
        known = {"package": name, "at": pin.release, "newest": str(later[-1].version)}
        fitting = [each.version for each in later if _installs(each, safe.target)]
        fitting = [each for each in fitting if str(each) not in reach.refused.get(name, ())]
        conflict = next((hit for hit in reversed(outlook.conflicts) if hit.package == name), None)
        if name in outlook.limits and conflict:
            yield Held(**known, cause="conflict", detail=symptoms_of(conflict.failures)[0].failure)
        elif name in outlook.limits:
            yield Held(**known, cause="break", detail=outlook.ceilings.get(name, ""))
        elif not fitting:
            lack = "it fails to build" if name in reach.refused else f"it has no wheel for Python {safe.target.minor}"
            yield Held(**known, cause="python", detail=later[0].obstacle(safe.target) or lack)
        elif name in reach.caps and not any(reach.caps[name].filter(fitting)):
            yield Held(**known, cause="cap", detail=str(reach.caps[name]))
        else:
            yield Held(**known, cause="requirements")


def _deprecations(outlook: Outlook) -> Iterator[Deprecated]:
    for heard in deprecations_in(outlook.passing.outcome) if outlook.passing else ():
        where = f"{heard.file}:{heard.line}"
        yield Deprecated(where=where, message=heard.message, category=heard.category, package=heard.module)
