"""The commands that the faults meet, on the toy project of tests/released, and what each must end with."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from tests.released import store

WRITTEN = ("exported", "report.html", "drafted.yaml", "drafted_script.py", "scenario.schema.json")
WRITTEN += ("triage-bug", "check_shrunk")
"""How the names begin that the commands may add to the project."""
BUG_REPORT = (
    "A crash\n\ndemo version: 1.5\n\n```python\nimport demo\ndemo.spin()\n```\n\n"
    "```\nValueError: the spindle is bent\n```\n\nIt works in demo 1.0.\n"
)


@dataclass(frozen=True)
class Command:
    line: str
    status: int
    is_right: Callable[[str, object], bool]
    """Of what it printed, and of the project's folder."""
    weight: int = 1
    runner: str = "local"
    uses_index: bool = True
    does_less: Callable[[str, object], bool] = lambda *_: False
    """Whether it left out the part that trouble with the machine kept from it, and claims nothing of that."""
    edits_code: bool = False
    """Its trials may then fail in any way."""


def conclusion(answer):
    cells = [(cell["values"], cell["status"]) for cell in answer.get("cells", ())]
    culprits = [(each["package"], each["last_good"], each["first_bad"]) for each in answer.get("culprits", ())]
    return answer["status"], answer["culprit"], cells, culprits


def as_released(name, status, weight, runner="local"):
    expected = conclusion(json.loads((store.STORED / f"answers/{name}.json").read_text()))
    line = f"{store.RUNS[name]} --json"
    return Command(line, status, lambda out, _: conclusion(json.loads(out)) == expected, weight, runner)


def printing(words):
    return lambda out, _: words in out


def writing(name, words):
    return lambda _, folder: words in (folder / name).read_text()


def is_unchecked(out, folder):
    readme = (folder / "exported/README.md").read_text()
    return "checked   no. " in out and "is unchecked" in readme and "It passes." not in readme


def lists_no_image(out, _):
    return bool(json.loads(out)["rows"]) and not json.loads(out)["images"]


COMMANDS = {
    "run": as_released("run_failed", 1, 4),
    "releases": as_released("releases", 0, 8),
    "commits": as_released("commits", 0, 3),
    "dates": as_released("dates", 0, 2),
    "setting": as_released("setting", 0, 1),
    "flaky": as_released("flaky", 0, 1),
    "metric": as_released("metric", 0, 1),
    "matrix": as_released("matrix", 1, 3),
    "bump": as_released("bump", 1, 4),
    "replay": as_released("replay", 0, 2),
    "export": Command(
        "export ../run.jsonl -o exported --force",
        0,
        writing("exported/README.md", "It passes."),
        2,
        does_less=is_unchecked,
    ),
    "report": Command("report ../run.jsonl -o report.html", 0, writing("report.html", "</html>"), uses_index=False),
    "init": Command("init --from-report bug.txt -o drafted.yaml --force", 0, writing("drafted.yaml", "demo")),
    "shell": Command("shell spin.yaml -- python -c 'import demo; print(demo.VERSION)'", 0, printing("1.5")),
    "cache": Command("cache prune --json", 0, printing('"format"'), uses_index=False),
    "triage": Command("triage bug.txt --runner local", 0, printing("demo 1.3 is the first release that fails")),
    "diff": Command("diff old/requirements.txt new/requirements.txt --script check.py", 1, printing("demo 1.3")),
    "upgrade": Command("upgrade -C library --latest --script check.py", 1, printing("1.3")),
    "bounds": Command("bounds -C library --script check.py", 0, printing("The floor is true")),
    "shrink": Command("shrink ../run.jsonl", 0, printing("demo.spin()"), edits_code=True),
    "docker run": as_released("run_failed", 1, 2, "docker"),
    "docker releases": as_released("docker", 0, 2, "docker"),
    "docker bump": as_released("bump", 1, 1, "docker"),
    "doctor": Command("doctor --json", 0, printing('"status": "passed"'), runner="docker"),
    "images": Command(
        "images list --json", 0, printing('"kind": "base"'), runner="docker", uses_index=False, does_less=lists_no_image
    ),
}
