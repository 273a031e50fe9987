"""`repro triage`: find a lead, search it, move on if it has no good end, and try the newest release."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from repro.chains import bisect
from repro.chains.triage import versions
from repro.chains.triage.drafts import Draft
from repro.chains.triage.extras import Allowance, dispensable, explained
from repro.chains.triage.leads import Leads
from repro.chains.triage.rehearsal import OutOfTrials, Place, Rehearsal
from repro.chains.triage.survey import Lead
from repro.engine.findings import Chain, Finding, OnAxis
from repro.engine.request import Request
from repro.engine.trials import Spot, Trial
from repro.envs.gpus import Gpus
from repro.errors import MachineTrouble, Untestable
from repro.intake.pastes.paste import Paste
from repro.journal.triage import Lack, Newest

# Of these, the first that a draft came to says most.
_RAN = ("other error", "no difference", "passes")


@dataclass(frozen=True)
class Searched:
    draft: Draft
    request: Request
    chain: Chain
    newest: Newest | None = None
    others: tuple[Chain, ...] = ()
    """The searches of the suspects that had no good end."""


@dataclass(frozen=True)
class Unreproduced:
    lacks: tuple[Lack, ...]
    draft: Draft | None = None
    subject: str | None = None
    trial: Trial | None = None


def triage(rehearsal: Rehearsal, subject: str | None, commits: bool, allowance: Allowance) -> Searched | Unreproduced:
    leads, tried = Leads(rehearsal, subject), list[Searched]()
    with suppress(OutOfTrials):
        for lead in leads:
            tried.append(_search(lead, rehearsal, commits))
            if tried[-1].chain.main.status in ("found", "range"):
                tried.insert(0, tried.pop())
                break
    if not tried:
        return _unreproduced(leads)
    answer = replace(tried[0], others=tuple(each.chain for each in tried[1:]))
    with dispensable("The trial of the newest release"):
        answer = replace(answer, newest=_newest(answer, rehearsal))
    return replace(answer, chain=explained(answer.chain, allowance))


def _search(lead: Lead, rehearsal: Rehearsal, commits: bool) -> Searched:
    good, bad = str(lead.good.version) if lead.good else None, str(lead.bad.version)
    ends = {"package": lead.subject, "bad": bad} | ({"good": good} if good else {})
    others = {name: text for name, text in lead.draft.packages.items() if name != lead.subject}
    if (own := rehearsal.paste.packages.with_extras(lead.subject)) != lead.subject:
        others[lead.subject] = own
    draft = replace(lead.draft, packages=others).having(**lead.keys, bisect=ends)
    request = Request(rehearsal.scenario(draft), lead.subject, True, good=good, bad=bad, commits=commits)
    request = replace(request, oldest=versions.oldest_to_walk_to(lead.subject, lead.bad, request.scenario.python or ""))
    rehearsal.trials.journal.restate(request.scenario)
    return Searched(draft, request, bisect.bisect(request, rehearsal.trials))


def _newest(answer: Searched, rehearsal: Rehearsal) -> Newest | None:
    """Judged as the search judged."""
    main = next((each for each in reversed(answer.chain.findings) if _is_on_releases(each)), None)
    if not isinstance(main, OnAxis) or not main.failure:
        return None
    subject, release = main.subject, versions.newest_by(main.subject, None)
    point, oracle, trials = str(release.version), main.context.oracle, rehearsal.trials
    known = {main.axis.labels[position]: judgement for position, judgement in main.judgements.items()}
    if (judgement := known.get(point)) is None or judgement.verdict == "skip":
        for draft in _for_the_newest(answer, subject, rehearsal.paste):
            try:
                job = trials.job(rehearsal.setup(draft, Place(subject, release)))
                trial = trials.run(job, Spot("release", subject, point))
            except Untestable as obstacle:
                trial = trials.untestable(Spot("release", subject, point), obstacle.cause)
            except MachineTrouble as trouble:
                return Newest(subject, point, "skip", trouble.cause)
            trials.report(trial, judgement := oracle.judge(trial.reading))
            if judgement.verdict != "skip":
                break
    return Newest(subject, point, judgement.verdict, judgement.reason) if judgement else None


def _is_on_releases(finding: Finding) -> bool:
    return isinstance(finding, OnAxis) and finding.axis.name == "release"


def _for_the_newest(answer: Searched, subject: str, paste: Paste) -> Iterator[Draft]:
    """With the report's Python and pins if they will do, and else with those of its own time."""
    draft, searched, newest = answer.draft, answer.request, versions.newest_by(subject, None)
    if searched.package and searched.package != subject:
        draft = draft.needing({searched.package: f"{searched.package}=={searched.bad}"})
    is_fit = versions.has_wheels(newest, draft.keys["python"])
    yield from [draft] if is_fit else []
    unpinned = (
        replace(draft, packages={name: paste.packages.with_extras(name) for name in draft.packages})
        if searched.package == subject
        else draft
    )
    later = unpinned if is_fit else unpinned.having(python=versions.python_of(newest))
    yield from [later] if later != draft else []


def _unreproduced(leads: Leads) -> Unreproduced:
    paste = leads.rehearsal.paste
    seen = [(survey.lack(), survey) for survey in leads.surveys if survey.start in survey.seen]
    if not seen:
        no_code = [Lack("code"), *_named_files(paste)] if not paste.programs else []
        return Unreproduced(tuple(dict.fromkeys([*leads.lacks, *no_code])))
    # The first draft is the report as a whole. Later ones are parts of it, and lack more.
    (first, survey), last = seen[0], {each.draft.program.repairs[:1]: lack for lack, each in seen}
    lacks = [next(iter(last.values())) if first.kind in _RAN else first]
    lacks += leads.lacks
    lacks += _stand_ins(survey.draft, paste, leads.rehearsal.trials.runner.gpus())
    lacks += [Lack("code"), *_named_files(paste)] if not paste.programs else []
    lacks += [] if survey.suspect.mentioned else [Lack("version", survey.suspect.name)]
    return Unreproduced(tuple(dict.fromkeys(lacks)), survey.draft, survey.suspect.name, survey.seen[survey.start])


def _named_files(paste: Paste) -> Iterator[Lack]:
    launch = paste.reading.launch
    if launch and launch.script:
        yield Lack("named script", launch.script.rpartition("/")[2])
        data = (word for word in launch.text.split() if word.endswith((".csv", ".json", ".jsonl", ".txt", ".parquet")))
        yield from (Lack("file", re.split("[=/]", word)[-1]) for word in data)


def _stand_ins(draft: Draft, paste: Paste, gpus: Gpus) -> Iterator[Lack]:
    """What the trials had something else for."""
    if draft.keys.get("model") or draft.keys.get("tiny"):
        weights, settings = paste.reading.model.weights, paste.reading.settings
        if not gpus and (draft.keys.get("emulate_devices") or (settings.device and settings.device.value == "cuda")):
            yield Lack("gpus", str(settings.world_size.value if settings.world_size else 1))
        yield from [Lack("weights", weights.value)] if weights else []
