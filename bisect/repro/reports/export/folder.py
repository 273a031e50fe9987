"""Writes the reproducer's folder: whole, or not at all."""

import json
import math
import os
import re
import shutil
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from repro.errors import BadInput
from repro.journal.reproducer import MANIFEST, Manifest, SideName
from repro.reports import markup
from repro.reports.export.locks import is_built_here, lock_text, pack_layer
from repro.reports.export.needed import needed_files
from repro.reports.export.sides import Exported
from repro.reports.public import public, without_private
from repro.reports.stored import StoredRun, label_of, scenario_yaml
from repro.runners.place import PAYLOAD
from repro.runners.project import Project, project_of
from repro.secrets import redact
from repro.verdict.failure import Failure, failures_of

_MOST_BYTES = 100 << 20
_IMAGE_NAME = re.compile(r"\w[\w./:@-]{0,300}", re.A)


@dataclass
class Written:
    project_files: int = 0
    notices: list[str] = field(default_factory=list)
    """What the user should know before they share the folder."""


def export(run: StoredRun, folder: Path, everything: bool) -> Written:
    """`everything` takes the whole project along, not only what the script is seen to use."""
    if not run.sides:
        raise BadInput("That run has no trial that passed or failed.", "`repro report --list` shows the other runs.")
    names: tuple[SideName, ...] = ("good", "bad")
    sides = {name: Exported.of(run, run.sides[name]) for name in names if name in run.sides}
    draft = folder.absolute().with_name(f".{folder.absolute().name}.{os.urandom(4).hex()}.draft")
    try:
        written = _Writer(run, sides, draft, folder).write(everything)
        if folder.is_dir():
            shutil.rmtree(folder)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return written


@dataclass
class _Writer:
    run: StoredRun
    sides: dict[SideName, Exported]
    draft: Path
    destination: Path
    written: Written = field(default_factory=Written)

    def write(self, everything: bool) -> Written:
        main = [*self.sides.values()][-1]
        scenario = main.scenario
        project = project_of(scenario) if not scenario.model or scenario.reads_files else None
        workdir = str(project.workdir) if project else "."
        script = None
        if project and scenario.script:
            script = os.path.relpath((scenario.folder / scenario.script).resolve(), project.root / project.workdir)
        self.draft.mkdir(parents=True)
        if project:
            self._project(project, main, script, everything)
        if scenario.model:
            self._workload(main)
        # From the top of the folder, a trial would start beside the script.
        at_top = workdir == "." and not os.path.dirname(script or "")
        place = "." if at_top else os.path.normpath(f"project/{workdir}")
        scenario_file = "scenario.yaml" if at_top else f"{place}/reproducer-scenario.yaml"
        forms = {name: _form(side, place, workdir, script, project is not None) for name, side in self.sides.items()}
        form = [*forms.values()][-1]
        self._put(scenario_file, scenario_yaml(form | self._ends()))
        failure, red = self._failures()
        described = {}
        for name, side in self.sides.items():
            changed = {key: forms[name].get(key) for key in form | forms[name] if forms[name].get(key) != form.get(key)}
            described[name] = side.side(changed, workdir, script, red, self._number(side))
            self._put(f"{name}.txt", lock_text(side.lock))
            for pin in filter(is_built_here, side.lock.pins):
                pack_layer(pin, side.lock, self.draft / "built" / name / f"{pin.name}.zip")
        manifest = Manifest(scenario=scenario_file, failure=failure, tries=self._tries(), sides=described)
        text = json.dumps(_without_private(manifest.model_dump(mode="json")), indent=1)
        (self.draft / MANIFEST).write_text(f"{text}\n", encoding="utf-8")
        shutil.copyfile(PAYLOAD / "reproducer.py", self.draft / "run.py")
        self._templates(manifest, main)
        return self.written

    def _project(self, project: Project, main: Exported, script: str | None, everything: bool) -> None:
        needed = needed_files(project, main.scenario, script, everything)
        subject = main.record.subject.replace("-", "_")
        # The subject's own checkout would be imported in place of the lock's.
        shadow = (
            re.compile(rf"(?:src/)?{re.escape(subject)}(?:/|\.py$)") if main.lock.get(main.record.subject) else None
        )
        own = os.path.normpath(project.workdir / script) if script else None
        earlier = self.destination.resolve()
        files = [name for name in needed.files if name == own or not (shadow and shadow.match(name))]
        files = [name for name in files if not (project.root / name).is_relative_to(earlier)]
        if sum((project.root / name).stat().st_size for name in files) > _MOST_BYTES:
            raise BadInput(
                f"The project's files come to more than {_MOST_BYTES >> 20} MB.",
                "Narrow the scenario's `project`, or have git ignore the large ones.",
            )
        (self.draft / "project" / project.workdir).mkdir(parents=True)
        altered = [name for name in files if self._copy(project.root / name, self.draft / "project" / name)]
        self.written.project_files = len(files)
        self._notice("Secrets or home folders were taken out of", altered)
        self._notice("Left out as credentials, as too large or as outside the project:", list(needed.withheld))
        if not everything and not main.scenario.command:
            data = (name for name in project.copied if name not in needed.files + needed.withheld)
            unseen = [name for name in data if (project.root / name).is_file() and not name.endswith((".py", ".yaml"))]
            if unseen:
                told = f"{len(unseen)} other file{'s' * (len(unseen) > 1)}, which the script is not seen to use"
                self.written.notices.append(f"Left out: {told}. --all-files takes them.")
        then = self.run.journal.start.script
        if own and then is not None:
            now = (project.root / own).read_text(encoding="utf-8-sig", errors="replace")
            if redact(now, main.scenario.env) != then:
                self._put(f"project/{own}", then)
                self.written.notices.append(f"{own} has changed since the run. The reproducer has it as it was then.")

    def _copy(self, original: Path, copy: Path) -> bool:
        """Says whether the copy differs."""
        data = clean = original.read_bytes()
        encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") and len(data) % 2 == 0 else "utf-8"
        if encoding == "utf-16" or b"\0" not in data:
            errors = "surrogatepass" if encoding == "utf-16" else "surrogateescape"
            text = data.decode(encoding, errors)
            clean = data if (cleaned := without_private(text)) == text else cleaned.encode(encoding, errors)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(clean)
        copy.chmod(0o755 if original.stat().st_mode & 0o100 else 0o644)
        return clean != data

    def _workload(self, main: Exported) -> None:
        modules = sorted((PAYLOAD / "workload").glob("*.py"))
        waiting = list(modules)
        while waiting:
            module = waiting.pop()
            dots = r"\." if module.parent == PAYLOAD else r"\.\."
            named = re.findall(rf"^\s*from {dots}(\w+) import", module.read_text(encoding="utf-8"), re.M)
            found = [PAYLOAD / f"{name}.py" for name in dict.fromkeys(named) if PAYLOAD / f"{name}.py" not in modules]
            modules += found
            waiting += found
        for module in modules:
            self._put(f"builtin/{module.relative_to(PAYLOAD)}", module.read_text(encoding="utf-8"))
        self._put("builtin/__init__.py", '"""The workload that builds the model and trains it."""\n')
        if weights := main.local_weights:
            files = [file for file in weights.iterdir() if file.is_file()]
            if sum(file.stat().st_size for file in files) > _MOST_BYTES:
                self.written.notices.append("The model's weights are too large. Copy them into weights/ yourself.")
            else:
                for file in files:
                    self._copy(file, self.draft / "weights" / file.name)

    def _ends(self) -> dict[str, Any]:
        """The pair, as the ends of a search."""
        good, bad = (side.record if (side := self.sides.get(name)) else None for name in ("good", "bad"))
        if not (good and bad and good.subject == bad.subject and bad.axis in ("release", "setting")):
            return {}
        if good.point == bad.point or " " in good.point + bad.point:
            return {}
        key = "package" if bad.axis == "release" else "setting"
        return {"bisect": {key: bad.subject, "good": good.point, "bad": bad.point}}

    def _failures(self) -> tuple[Failure | None, list[str]]:
        """The bad side's failure, and the tests that fail on the good side too."""
        shown = {
            name: failures_of(side.record.outcome, side.scenario.command is not None)
            for name, side in self.sides.items()
        }
        red = [failure.test for failure in shown.get("good", ()) if failure.test]
        own = next((failure for failure in shown.get("bad", ()) if failure.test not in red), None)
        return (self.run.result.failure or own) if "bad" in shown else None, red

    def _number(self, side: Exported) -> float | None:
        record = side.record
        for stage in self.run.result.stages:
            values = stage.details.get("metric", {}).get("values", {}).get(record.point)
            if values and (stage.axis, stage.subject) == (record.axis, record.subject):
                return float(median(values))
        return None

    def _tries(self) -> int:
        """Enough runs to see a flaky failure 99 times in 100, at the rate that was measured."""
        bad = self.sides["bad"].record if "bad" in self.sides and not self.sides["bad"].scenario.metric else None
        trials = [t for t in self.run.result.trials if bad and (t.subject, t.point) == (bad.subject, bad.point)]
        failed, passed = (sum(trial.verdict == verdict for trial in trials) for verdict in ("bad", "good"))
        return min(math.ceil(math.log(0.01) / math.log(passed / (failed + passed))), 1000) if failed and passed else 1

    def _templates(self, manifest: Manifest, main: Exported) -> None:
        templates = Environment(
            loader=PackageLoader("repro.reports.export"),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        templates.filters.update(
            words=lambda text: markup.words(public(text)),
            code=lambda text: markup.code(public(text)),
            fenced=lambda text, language: markup.fenced(public(text), language),
        )
        image = main.scenario.image
        values = {
            "result": self.run.result,
            "manifest": manifest,
            "sides": self.sides,
            "labels": {name: label_of(side.record) for name, side in self.sides.items()},
            "scenario": main.scenario,
            "target": main.lock.target,
            "base": image if image and _IMAGE_NAME.fullmatch(image) else _python_image(main.lock.target.minor),
            "uv": version("uv"),
            "uses_git": any(
                (pin.url or "").startswith("git+") for side in self.sides.values() for pin in side.lock.pins
            ),
            "emulated": bool(main.record.outcome.noted("emulated")),
            "folders": {path.name for path in self.draft.iterdir()},
        }
        for name in ("README.md", "Dockerfile", "reproduce.sh"):
            self._put(name, templates.get_template(f"{name}.jinja").render(values), clean=False)
        self._put(".dockerignore", ".envs\n")

    def _put(self, name: str, text: str, clean: bool = True) -> None:
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        (self.draft / name).write_text(without_private(text) if clean else text, encoding="utf-8")

    def _notice(self, opening: str, names: list[str]) -> None:
        if names:
            more = f" and {len(names) - 8} more" if len(names) > 8 else ""
            self.written.notices.append(f"{opening} {', '.join(names[:8])}{more}.")


def _form(side: Exported, place: str, workdir: str, script: str | None, has_project: bool) -> dict[str, Any]:
    """The side's scenario, with its paths leading into the reproducer from the folder `place`."""
    form = side.scenario.model_dump(mode="json", exclude_unset=True, exclude={"folder", "matrix", "exclude", "project"})
    form["python"] = side.lock.target.minor
    form["packages"] = [text for text in form.get("packages", ()) if "file:" not in text]
    form.get("bisect", {}).pop("repo", None)
    if has_project:
        form["project"] = os.path.relpath("project", place)
    if script:
        form["script"] = os.path.relpath(f"project/{workdir}/{script}", place)
    if side.local_weights:
        form["model"]["name"] = os.path.relpath("weights", place)
    return {key: value for key, value in _without_private(form).items() if value not in ([], None) or key == "env"}


def _without_private(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_private(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_private(item) for item in value]
    return without_private(value) if isinstance(value, str) else value


def _python_image(minor: str) -> str:
    """Debian 13's glibc refuses some older builds of torch, so the distribution is pinned."""
    return f"python:{minor}-slim-{'bullseye' if minor == '3.6' else 'bookworm'}"
