"""Turns a job into a request for an agent, and the reply into an outcome."""

import json
import os
import re
from dataclasses import asdict
from typing import Any

from repro.envs import cache
from repro.envs.environments import Environment
from repro.runners import devices
from repro.runners.job import Job
from repro.runners.outcome import Machine, Outcome, Rank
from repro.runners.place import PAYLOAD, Place
from repro.runners.world.plan import Plan
from repro.scenario.private import Secrets

# The frames of what watches a trial's files. A traceback reads as it would without them.
_WATCHERS_FRAME = re.compile(
    r'^[ |]*File "repro/payload/world/\w+\.py", line \d+,? in \w+\n(?:[ |]*    (?!File ").*\n){0,2}', re.M
)


def agent_variables(job: Job, place: Place) -> dict[str, str]:
    """Those that libraries read as they are imported, so a warm parent must have them too."""
    scenario = job.scenario
    variables = {"PYTHONUNBUFFERED": "1", "PYTHONNOUSERSITE": "1", **place.variables(job)}
    if scenario.ranks > 1:
        variables.setdefault("OMP_NUM_THREADS", "1")  # As torchrun does.
    variables |= scenario.env
    # The project's own entries are relative to a trial's folder, and are added with the trial.
    return variables | {"PYTHONPATH": place.inside(PAYLOAD / "startup")}


def workload_of(job: Job, place: Place) -> dict[str, Any] | None:
    if job.scenario.model is None:
        return None
    spec = job.scenario.workload_spec()
    if job.inputs.weights:
        spec["model"]["path"] = place.inside(job.inputs.weights)
    return spec


def subject_modules(job: Job, environment: Environment) -> list[str]:
    return environment.modules_of(job.subject) if job.subject else []


def activation(prefix: str) -> dict[str, str]:
    """uv ignores VIRTUAL_ENV in a project, and `uv run` would install the project's own lock file."""
    return {"VIRTUAL_ENV": prefix, "UV_PROJECT_ENVIRONMENT": prefix, "UV_NO_SYNC": "1"}


def request_for(job: Job, environment: Environment, place: Place, plan: Plan, fork: bool) -> dict[str, Any]:
    scenario, prefix = job.scenario, place.inside(environment.path)
    shared, modules = agent_variables(job, place), subject_modules(job, environment)
    variables = {
        "PATH": f"{prefix}/bin:{shared.get('PATH', os.defpath)}",
        "PYTHONPATH": ":".join(filter(None, (shared["PYTHONPATH"], scenario.env.get("PYTHONPATH")))),
        **activation(prefix),
        "PYTEST_PLUGINS": ",".join(filter(None, ("_repro_pytest", scenario.env.get("PYTEST_PLUGINS")))),
        "REPRO_SITE_PACKAGES": f"{prefix}/{environment.site_packages}",
        "REPRO_USERS_PYTHON": job.lock.target.existing or "",
        "REPRO_SUBJECT_MODULES": " ".join(modules),
        "REPRO_RECORD_MODELS": "1" if job.record_models else "",
        **(_tiny_variables(job, place) if scenario.tiny else {}),
        "REPRO_COMPARE": json.dumps(scenario.compare.recorded) if scenario.compare else "",
    }
    return {
        "prefix": prefix,
        "fork": fork,
        "workload": workload_of(job, place),
        "script": job.inputs.script and [job.inputs.script, *scenario.args],
        "code": job.inputs.code,
        "command": scenario.command,
        "ranks": scenario.ranks,
        "distributed": scenario.ranks > 1 or scenario.strategy in ("ddp", "fsdp"),
        "timeout": scenario.timeout,
        "variables": variables | {name: scenario.env[name] for name in ("HOME", "TMPDIR") if name in scenario.env},
        "world": asdict(plan),
        "workdir": str(job.inputs.project.workdir) if job.inputs.project else ".",
        "tests": job.tests,
    }


def _tiny_variables(job: Job, place: Place) -> dict[str, str]:
    shelf = place.inside(job.inputs.weights) if job.inputs.weights else ""
    return {"REPRO_TINY_SHELF": shelf, "REPRO_TINY_DEVICES": str(devices.emulated(job.scenario, place.gpus()))}


def shadowing(job: Job, modules: list[str]) -> list[str]:
    """The project's entries that Python would import in place of the subject. A trial does not see them."""
    project = job.inputs.project
    if project is None:
        return []
    script = job.inputs.script and os.path.normpath(project.workdir / job.inputs.script)
    folders = {".", str(project.workdir), os.path.dirname(script or "")}
    if (project.root / "src").is_dir():
        folders.add("src")
    places = [os.path.normpath(os.path.join(folder, name)) for folder in folders for name in modules]
    entries = [place for place in places if (project.root / place / "__init__.py").is_file()]
    entries += [f"{place}.py" for place in places if (project.root / f"{place}.py").is_file()]
    needed = (f"{script}/", f"{project.workdir}/")
    return sorted({entry for entry in entries if not any(path.startswith(f"{entry}/") for path in needed)})


def outcome_of(reply: dict[str, Any], job: Job, place: Place, shortcut: bool) -> Outcome:
    environments = re.escape(place.inside(cache.area("envs")))
    installed = re.compile(rf"{environments}/\w+/lib/python[\d.]+/")
    own, secrets = place.inside(PAYLOAD), Secrets.of(job.scenario)

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return secrets.text(_WATCHERS_FRAME.sub("", installed.sub("", value).replace(own, "repro/payload")))
        if isinstance(value, dict):
            return {key: clean(item) for key, item in value.items()}
        return [clean(item) for item in value] if isinstance(value, list) else value

    return Outcome(
        ranks=tuple(Rank(**clean(rank)) for rank in reply["ranks"]),
        seconds=reply["seconds"],
        timed_out=reply["timed_out"],
        notes=(*clean(reply["notes"]), {"rank": 0, "at": 0, **devices.note(job.scenario, job.lock, place.gpus())}),
        machine=Machine(**reply["machine"]),
        shortcut=shortcut or bool(job.tests),
        offline=place.isolated and not job.scenario.network,
    )
