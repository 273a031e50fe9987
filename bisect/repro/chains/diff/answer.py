"""Composes the answer of a diff: a bump's, in the words of two sides, and what else differs if the cause is outside."""

import platform
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from repro.chains.bump import answer
from repro.chains.bump.request import BumpRequest
from repro.chains.diff.gaps import gaps
from repro.chains.diff.inquest import Inquest
from repro.describe import diff as words
from repro.describe.diff import Else, Names
from repro.describe.trial import output_of
from repro.envs.listings.listing import Listing
from repro.envs.lock import PYTHON, Move
from repro.journal.bump import Bump
from repro.journal.result import Result
from repro.payload.image.questions import edits_in


def result_of(inquest: Inquest, request: BumpRequest, names: Names) -> Result:
    for inquiry in inquest.inquiries:  # Of those that fail only together, the Python leads.
        inquiry.blames.sort(key=lambda blame: blame.package != PYTHON)
    result = replace(answer.result_of(inquest, request), command="diff")
    bump = Bump.model_validate({**result.details, "status": result.status})
    real, unlike = inquest.real, inquest.unlike
    details = result.details | {"good": names.good, "bad": names.bad, "outside": []}
    if not (real and unlike and not inquest.out_of_time):
        rows = words.rows(bump, names, inquest.unexplained)
        result = replace(result, headline=words.headline(bump, names), evidence=rows, details=details)
        if inquest.passes_on:
            headline, row = words.python_unknown(names, bump.python, inquest.passes_on)
            return replace(result, status="inconclusive", headline=headline, evidence=(row,))
        return _acquittal(result, inquest, request, names) if result.status in ("passed", "preexisting") else result
    good, bad = real.run(frozenset()), real.run(real.changes)
    others = list(_what_else(request, inquest))
    return replace(
        result,
        status="outside",
        headline=words.outside(names),
        failure=next(iter(real.baseline.new_in(bad.reading)), None),
        evidence=words.outside_rows(bump, names, unlike, others, inquest.runs),
        output=output_of(inquest.unlike_trial) if inquest.unlike_trial and unlike.failure else "",
        good_trial=good.id,
        bad_trial=bad.id,
        details=details | {"outside": [each.as_json() for each in others]},
    )


def _acquittal(result: Result, inquest: Inquest, request: BumpRequest, names: Names) -> Result:
    """It counts only for what ran: a side as it is, or one that was rebuilt as it is listed."""
    suite, has_passed = inquest.suites[0], result.status == "passed"
    good_is_real, bad_is_real = (suite.build(each)[0].axis == "side" for each in (frozenset[str](), suite.changes))
    missed = gaps(suite.before, suite.after, request.sides, not (has_passed or good_is_real), not bad_is_real)
    if others := list(map(_not_rebuilt, missed)):
        return replace(
            result,
            status="inconclusive",
            headline=words.not_rebuilt(names, has_passed, len(others)),
            evidence=(*result.evidence, *words.not_rebuilt_rows(others)),
            details=result.details | {"outside": [each.as_json() for each in others]},
        )
    if has_passed:
        return replace(result, evidence=(*result.evidence, *words.after_a_pass(names, inquest.good_fails, bad_is_real)))
    return replace(result, evidence=(*result.evidence, *(() if good_is_real else words.after_two_failures(names))))


def _not_rebuilt(move: Move) -> Else:
    return Else("not rebuilt", move.name, *(pin.version if pin else None for pin in (move.before, move.after)))


def _what_else(request: BumpRequest, inquest: Inquest) -> Iterator[Else]:
    old, new = (side.listing or Listing("") for side in (request.sides.before, request.sides.after))
    if old.image and new.image:
        from repro.runners.docker.images.contents import read_image
        from repro.runners.docker.images.differences import edits_in as edits_in_image
        from repro.runners.docker.images.differences import outside

        images = read_image(old.image), read_image(new.image)
        was, now = ({each.name: each.url for each in image.packages} for image in images)
        yield from (Else("source", name, was[name], now[name]) for name in was if was[name] != now.get(name, was[name]))
        for each in outside(*images):
            yield _file(each.name, each.before, each.after) if each.kind == "file" else Else(*each)
        yield from _edits(*map(edits_in_image, images))
    else:
        yield from _of_the_systems(old, new)
        yield from _edits(*(edits_in(list(map(str, each.folders))) for each in (old, new)))
    suite = inquest.suites[0]
    missed = {move.name: move for move in gaps(suite.before, suite.after, request.sides) if not old.image}
    moves = inquest.real.moves if inquest.real else []
    missed |= {move.name: move for move in moves if move.name not in inquest.moves}
    yield from map(_not_rebuilt, missed.values())


def _edits(old: Mapping[str, Mapping[str, str]], new: Mapping[str, Mapping[str, str]]) -> Iterator[Else]:
    for name in sorted(name for name, stamp in old["builds"].items() if new["builds"].get(name, stamp) != stamp):
        package, _, version = name.partition("==")
        yield Else("build", package, version, version)
    before, after = old["edited"], new["edited"]
    for name in sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name)):
        yield Else("edit", name, *("edited" if name in each else None for each in (before, after)))


def _file(name: str, before: str | None, after: str | None) -> Else:
    return Else("file", name, before and "present", after and ("changed" if before else "present"))


def _of_the_systems(old: Listing, new: Listing) -> Iterator[Else]:
    """An image's system is held against this machine's only in its outlines."""
    if old.image or new.image:
        before, after = (_outline(each) for each in (old, new))
    else:
        before, after = dict(old.system), dict(new.system)
    known = [name for name in before if name in after and before[name] != after[name]]
    yield from (Else("system", name, before[name], after[name]) for name in known)


def _outline(listing: Listing) -> dict[str, str]:
    if listing.image:
        return dict(listing.system)
    facts = {"C library": " ".join(platform.libc_ver()), "processor": platform.machine()}
    with suppress(OSError):
        facts["distribution"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    return facts if listing.interpreter else dict(listing.system)
