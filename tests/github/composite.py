"""Runs the steps of action.yml as GitHub's runner does: expressions, conditions, variables, outputs and commands."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ruamel.yaml import YAML

from tests.github.stand_in import REPOSITORY, TOKEN, GitHub

ROOT = Path(__file__).parents[2]
ACTION = YAML(typ="safe").load(ROOT / "action.yml")


@dataclass
class Run:
    failed: str | None = None
    """The id of the step that failed."""
    outputs: dict[str, str] = field(default_factory=dict)
    log: str = ""
    summary: str = ""

    @property
    def commands(self) -> list[str]:
        """The workflow commands that the runner would have obeyed."""
        obeyed, stopped = [], None
        for line in self.log.splitlines():
            match = re.match(r"\s*::([^: ]+)(?: .*?)?::(.*)", line) or re.search(r"##\[([^\] ]+).*?\](.*)", line)
            if match and stopped:
                stopped = None if match[1] == stopped else stopped
            elif match and match[1] == "stop-commands":
                stopped = match[2]
            elif match:
                obeyed.append(match[1])
        return obeyed + (["still stopped"] if stopped else [])


@dataclass
class Job:
    folder: Path
    workspace: Path
    github: GitHub
    installs: bool = False
    """Whether the step that installs repro is run too. Otherwise this Python stands in for its result."""
    variables: dict[str, str] = field(default_factory=dict)
    temporary_files: dict[str, str] = field(default_factory=dict)
    """What earlier steps left in the runner's temporary folder."""
    saved: dict[str, Path] = field(default_factory=dict)
    """What actions/cache holds, by key."""

    def run(self, event_name: str = "pull_request", event: dict | None = None, **inputs: str) -> Run:
        temporary = Path(tempfile.mkdtemp(prefix="runner-", dir=self.folder))
        (temporary / "event.json").write_text(json.dumps(event or {"pull_request": self.github.pull}))
        for name, text in self.temporary_files.items():
            (temporary / name).write_text(text)
        context = {"github.token": TOKEN, "runner.temp": str(temporary)}
        given = {name.strip("_").replace("_", "-"): value for name, value in inputs.items()}
        assert given.keys() <= ACTION["inputs"].keys()
        for name, declared in ACTION["inputs"].items():
            context[f"inputs.{name}"] = given.get(name, _filled(declared.get("default", ""), context))
        variables = {
            **os.environ,
            **self.variables,
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": self.github.url,
            "GITHUB_SERVER_URL": self.github.url,
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(temporary / "event.json"),
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_WORKSPACE": str(self.workspace),
            "RUNNER_TEMP": str(temporary),
        }
        run = Run()
        for step in ACTION["runs"]["steps"]:
            if run.failed is None and _value(step.get("if", "True"), context):
                if step["id"] == "install" and not self.installs:
                    outputs = {"python": sys.executable}
                elif "uses" in step:
                    outputs = self._cache(step, {key: _filled(value, context) for key, value in step["with"].items()})
                else:
                    outputs = _shell(step, context, variables, run)
                context |= {f"steps.{step['id']}.outputs.{name}": value for name, value in outputs.items()}
        run.outputs = {name: _filled(declared["value"], context) for name, declared in ACTION["outputs"].items()}
        return run

    def _cache(self, step: dict, given: dict[str, str]) -> dict[str, str]:
        if step["uses"].startswith("actions/cache/save@"):
            copy = self.folder / f"saved-{len(self.saved)}"
            self.saved[given["key"]] = shutil.copytree(given["path"], copy, symlinks=True, copy_function=os.link)
            return {}
        assert step["uses"].startswith("actions/cache/restore@")
        for key in reversed(self.saved):
            if key.startswith(given["restore-keys"]):
                shutil.copytree(self.saved[key], given["path"], symlinks=True, copy_function=os.link)
                return {"cache-matched-key": key}
        return {}


def _shell(step: dict, context: dict[str, str], variables: dict[str, str], run: Run) -> dict[str, str]:
    assert step["shell"] == "bash" and "${{" not in step["run"]
    files = {
        name: Path(context["runner.temp"], f"{name}-{step['id']}") for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")
    }
    script = Path(context["runner.temp"], f"{step['id']}.sh")
    script.write_text(step["run"])
    for file in files.values():
        file.touch()
    own = {name: _filled(value, context) for name, value in step.get("env", {}).items()}
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", script],
        cwd=_filled(step["working-directory"], context),
        env=variables | own | {name: str(file) for name, file in files.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    run.log += done.stdout
    run.summary += files["GITHUB_STEP_SUMMARY"].read_text()
    run.failed = step["id"] if done.returncode else None
    pairs = re.findall(r"^([\w-]+)(?:<<(\w+)\n(.*?)\n\2|=([^\n]*))$", files["GITHUB_OUTPUT"].read_text(), re.M | re.S)
    return {name: long or short for name, _, long, short in pairs}


def _filled(text: str, context: dict[str, str]) -> str:
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: _value(match[1], context), text)


def _value(expression: str, context: dict[str, str]):
    """The few operators that action.yml uses mean the same in Python."""
    python = re.sub(r"\b(?:inputs|steps|github|runner)\.[\w.-]+", lambda name: f"get({name[0]!r})", expression)
    python = re.sub(r"!(?!=)", " not ", python).replace("&&", " and ").replace("||", " or ")
    return eval(f"({python})", {"get": lambda name: context.get(name, ""), "endsWith": str.endswith})
