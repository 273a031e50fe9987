"""The world of code that `repro shrink` has edited. Nobody has read that code, so it may change no real file."""

from dataclasses import replace

from repro.envs import cache
from repro.runners.job import Job
from repro.runners.world.plan import Plan

AREA = "shrunk"


def is_edited(job: Job) -> bool:
    project = job.inputs.project
    return project is not None and project.root.is_relative_to((cache.root() / AREA).resolve())


def fenced(plan: Plan, job: Job) -> Plan:
    """Python is refused every change outside the trial's own folders. Without an overlay, /tmp stays open to it."""
    if not is_edited(job):
        return plan
    return replace(
        plan, guarded=(*plan.guarded, "/"), own=(*plan.own, "/dev", *["/tmp", "/private/tmp"] * (not plan.covers))
    )
