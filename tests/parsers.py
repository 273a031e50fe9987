"""Every parser that reads text from outside, with samples to damage, for the fuzz test and the fuzz benchmark."""

import json
import random
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from repro.axes import points
from repro.axes.history import addresses, origins
from repro.axes.history.recipes.backends import recipe_of
from repro.axes.history.recipes.project import Project
from repro.axes.history.recipes.recipe import NeedsBuild
from repro.axes.history.releases import tag_for
from repro.envs import interpreters
from repro.envs.lock import Target
from repro.envs.lockfiles.document import Disk, Document
from repro.envs.lockfiles.formats import Side, python_named, pythons_allowed, read_side
from repro.envs.lockfiles.state import Selection
from repro.errors import BadInput
from repro.explain.hunks import hunks_in
from repro.journal.reading import StoredJournal
from repro.journal.reproducer import MANIFEST, Reproducer
from repro.reports import markup
from repro.reports.public import public
from repro.runners.dask.scheduler import client_options
from repro.runners.docker.rows import parse_rows
from repro.runners.docker.rows.locks import parse_row_lock
from repro.runners.outcome import Outcome, Rank
from repro.scenario import values
from repro.scenario.model import Metric
from repro.scenario.reader import parse_scenario
from repro.scenario.text import decode
from repro.verdict.metrics import number_in
from repro.verdict.tracebacks import root_cause
from repro.verdict.wording import mentions, same_wording
from tests.axes.history.projects import PROJECTS
from tests.axes.history.test_layout import TextTree
from tests.command_line import CHECKOUT
from tests.intake.drafting import drafted
from tests.intake.test_job import IN_THE_WRAPPER, WRAPS
from tests.intake.test_versions import SAME_ENVIRONMENT

KB = 1000
LOCK_FILES = CHECKOUT / "tests/envs/lockfiles/samples"
SCRAPS = [
    *"\0\n\r\t \"'`\\/#*&!%@:=,.-+[]{}()<>|é\u2028\x1b²",
    *[
        "",
        "0",
        "-1",
        "1e999",
        "nan",
        "9" * 5000,
        "null",
        "true",
        "[]",
        "{}",
        "..",
        "://",
        "```",
        "\ufeff",
        "\n\n",
        "\\\n",
    ],
]
LOG = """\
[rank1]: \x1b[31mTraceback (most recent call last):\x1b[0m
[rank1]:   File "/a/b.py", line 3, in f
[rank1]:     go()
[rank1]: KeyError: 'a'

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "<string>", line 1, in <module>
torch.multiprocessing.spawn.ProcessRaisedException:

-- Process 1 terminated with the following error:
  + Exception Group Traceback (most recent call last):
  | RuntimeError: size 12 at 0x7f00 in /tmp/x.py:3 (127.0.0.1:29500)
step_time: 1.5e-3 s
"""
PATCH = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@ def f():\n a\n-b = 1\n+b = 2\n"
ADDRESSES = ["https://u:p@github.com:443/a/b.git#x", "git@gitlab.com:a/b/c.git", "git+ssh://[::1]/a/b@main", "a/b"]
_START = {"command": "run", "arguments": ["run"], "scenarios": [{"name": "a"}], "runner": "local", "started": "2024"}
_VERDICT = {"id": "t", "axis": "release", "subject": "a", "point": "1", "verdict": "bad", "reason": "", "seconds": 1}
_TRIAL = {
    "axis": "release",
    "subject": "a",
    "point": "1",
    "lock": None,
    "outcome": {"ranks": [{"rank": 0, "status": 1}]},
}
JOURNAL = "".join(
    json.dumps({"record": record, "id": identifier, "body": body}) + "\n"
    for record, identifier, body in [
        ("start", "", _START | {"format": 1}),
        ("trial", "t", _TRIAL),
        ("verdict", "t", _VERDICT | {"cached": False}),
    ]
)
_SIDE = {"label": "a", "axis": "release", "subject": "a", "point": "1", "python": "3.10.1", "platform": "linux"}
REPRODUCER = json.dumps({"format": 1, "scenario": "a.yaml", "sides": {"bad": _SIDE | {"torch_index": {"a": "cpu"}}}})
PINS = "--find-links x\na==1.0 \\\n    --hash=sha256:00 # why\nb @ https://example.org/b.whl\n"


class Parser(NamedTuple):
    read: Callable[[str], object]
    samples: Sequence[str]
    longest: int
    """How far the benchmark inflates a sample. For a file, that is its limit or 1 MB."""
    refusal: type[Exception] = BadInput

    def is_read(self, text):
        with suppress(self.refusal):
            self.read(text)
            return True
        return False


def texts(folder, pattern):
    return [path.read_text() for path in sorted(folder.glob(pattern))]


def lock_file(name, text):
    side = Side((Document(Disk(), LOCK_FILES / name, name, text),), (LOCK_FILES / name).parent)
    pythons_allowed(side), python_named(side)
    read_side(side, Target("3.10.13", "x86_64-manylinux_2_36"), Selection())


def journal(text):
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text), file.flush()
        stored = StoredJournal(Path(file.name))
        stored.result(), stored.trial("t")


def reproducer(manifest, pins):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, MANIFEST).write_text(manifest, "utf-8"), Path(folder, "bad.txt").write_text(pins, "utf-8")
        opened = Reproducer.open(Path(folder))
        return [opened.pins(side) for side in opened.manifest.sides]


def packaging_file(files, name, text):
    tree = TextTree({path: content for path, content in files.items() if path != "setup.py"} | {name: text})
    recipe_of(Project(tree, lambda: None), interpreters.find(f"3.{sys.version_info.minor}"))


def metric(text):
    number_in(Outcome((Rank(0, 0, stdout=text),)), Metric(name="step_time"))


PARSERS = {
    "scenario": Parser(
        partial(parse_scenario, path=CHECKOUT / "scenarios/a.yaml"), texts(CHECKOUT / "scenarios", "*.yaml"), 1000 * KB
    ),
    "encoding": Parser(lambda text: decode(text.encode("utf-16"), "a", 1), [LOG], 1000 * KB),
    "size": Parser(values.parse_size, ["1.5 GiB", "64m"], 128 * KB, ValueError),
    "time": Parser(values.parse_seconds, ["1.5 h", "90"], 128 * KB, ValueError),
    "python": Parser(values.parse_python, ["python3.10.2"], 128 * KB, ValueError),
    "requirement": Parser(values.parse_requirement, ["a[b]>=v1.0,<2; os_name == 'nt'"], 128 * KB, ValueError),
    "point": Parser(
        lambda text: (points.parse_date(text), points.is_release(text)), ["2023-01-15T10:00+01:00", "v4.27.0"], 128 * KB
    ),
    "bug report": Parser(drafted, [*SAME_ENVIRONMENT.values(), IN_THE_WRAPPER, WRAPS], 1000 * KB),
    "traceback": Parser(root_cause, [LOG], 32 * KB),
    "wording": Parser(lambda text: (same_wording(text, text[1:]), mentions(text, text[:-1])), [LOG], 32 * KB),
    "metric": Parser(metric, [LOG], 32 * KB, ValueError),
    "secrets": Parser(public, [LOG, *ADDRESSES, "Authorization: Bearer abc token=x /home/a/b"], 32 * KB),
    "markdown": Parser(lambda text: (markup.code(text), markup.words(text), markup.fenced(text)), [LOG], 32 * KB),
    "patch": Parser(lambda text: list(hunks_in(text)), [PATCH], 1000 * KB),
    "repository address": Parser(
        lambda text: (addresses.clone_url(text), addresses.site_of(text)), ADDRESSES, 128 * KB
    ),
    "package metadata": Parser(
        addresses.repository_in, [f"Name: a\nProject-URL: Source, {ADDRESSES[0]}\nHome-page: a.org\n\nText"], 1000 * KB
    ),
    "commit message": Parser(
        origins.pull_request_in, ["Merge pull request #1 from a/b", "Fix (#2)\n\nText"], 1000 * KB
    ),
    "tag": Parser(lambda text: tag_for("a-b", "1.2", [text]), ["release/a_b-v1_2.0-final"], 4 * KB),
    "scheduler address": Parser(client_options, ["tls://a.example:8786", "[::1]:1"], 128 * KB),
    "image matrix": Parser(partial(parse_rows, path=Path("a.yaml")), texts(CHECKOUT / "images", "*.yaml"), 1000 * KB),
    "image lock": Parser(partial(parse_row_lock, name="a"), texts(CHECKOUT / "images/locks", "gpt2*cpu*"), 1000 * KB),
    "journal": Parser(journal, [JOURNAL], 1000 * KB),
    "reproducer": Parser(partial(reproducer, pins=PINS), [REPRODUCER], 1000 * KB),
    "reproducer's pins": Parser(partial(reproducer, REPRODUCER), [PINS], 1000 * KB),
}
PARSERS |= {
    name: Parser(partial(lock_file, name), texts(LOCK_FILES, name), 1000 * KB)
    for name in (
        *("uv/uv.lock", "uv/pyproject.toml", "poetry/poetry.lock", "poetry/pyproject.toml"),
        *("pylock/pylock.toml", "pipenv/Pipfile.lock", "requirements/requirements.txt"),
    )
}
PARSERS |= {
    f"{name} of a commit": Parser(
        partial(packaging_file, PROJECTS[style], name),
        [files[name] for files in PROJECTS.values() if name in files],
        1000 * KB,
        NeedsBuild,
    )
    for name, style in {
        "pyproject.toml": "setuptools, configured",
        "setup.cfg": "setup.cfg",
        "MANIFEST.in": "setuptools, discovered at the top",
    }.items()
}


def words_of(parser: Parser, chance: random.Random) -> list[str]:
    return re.findall(r"\w+|.", chance.choice(parser.samples), re.S)


def damaged(parser: Parser, chance: random.Random) -> str:
    """A sample with a few stretches replaced by scraps or by its own words."""
    words = words_of(parser, chance)
    for _ in range(chance.randint(1, 4)):
        start = chance.randrange(len(words))
        words[start : start + chance.choice((0, 1, 1, 3, 20))] = [chance.choice(chance.choice((SCRAPS, words)))]
    return "".join(words)


def inflated(parser: Parser, chance: random.Random) -> str:
    """A sample with one short stretch repeated, which is what makes a regular expression or a recursion blow up."""
    words = words_of(parser, chance)
    start = chance.randrange(len(words))
    stretch = "".join(words[start : start + chance.choice((1, 1, 2, 3, 8))])
    stretch = chance.choice((stretch, stretch, chance.choice(SCRAPS) or stretch))
    ending = chance.choice(("", chance.choice(SCRAPS)))
    return "".join([*words[:start], stretch * (parser.longest * 9 // 10 // len(stretch)), ending, *words[start:]])
