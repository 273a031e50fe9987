import json
import os
import subprocess
import sys
from textwrap import dedent

import pytest

from repro.explain.deprecations import deprecations_in
from repro.runners.outcome import Outcome
from repro.runners.place import PAYLOAD

LIBRARY = """
import logging, warnings
def old(category=DeprecationWarning):
    warnings.warn("old is deprecated, use new", category)
def logged():
    logging.getLogger("toy").warning("%s is deprecated", "logged")
"""


def run(folder, script, is_watched=True):
    for name in ("site-packages", "notes", "project"):
        (folder / name).mkdir(parents=True)
    (folder / "site-packages/toy.py").write_text(LIBRARY)
    (folder / "project/check.py").write_text(dedent(script))
    variables = {"PYTHONPATH": f"{PAYLOAD / 'startup'}:{folder / 'site-packages'}", "PATH": os.defpath}
    variables |= {"REPRO_NOTES": str(folder / "notes") * is_watched, "REPRO_PROJECT": str(folder / "project")}
    ran = subprocess.run([sys.executable, "check.py"], cwd=folder / "project", env=variables, capture_output=True)
    notes = [json.loads(line) for file in folder.glob("notes/*.notes") for line in file.read_text().splitlines()]
    said = (ran.stdout + ran.stderr).decode().replace(str(folder), "")
    return deprecations_in(Outcome(notes=tuple(notes))), (ran.returncode, said)


@pytest.mark.parametrize(
    ("setting", "call", "category"),
    [
        ("pass", "toy.old(FutureWarning)", "FutureWarning"),
        ("pass", "toy.old()", ""),
        ("warnings.filterwarnings('ignore')", "toy.old(FutureWarning)", ""),
        ("warnings.catch_warnings(record=True, action='always').__enter__()", "toy.old()", "DeprecationWarning"),
        ("pass", "toy.logged()", ""),
    ],
)
def test_a_deprecation_is_noted_once_at_the_users_line_whether_or_not_it_is_shown(tmp_path, setting, call, category):
    [heard], _ = run(tmp_path, f"import toy, warnings\n{setting}\nfor _ in range(3): {call}")
    assert (heard.file, heard.line, heard.module, heard.category) == ("check.py", 3, "toy", category)
    assert " is deprecated" in heard.message and "%s" not in heard.message


def test_warnings_and_their_filters_behave_as_they_do_unwatched(tmp_path):
    script = """
        import pickle, toy, warnings
        warnings.simplefilter("ignore"); warnings.simplefilter("ignore")
        print(warnings.filters, pickle.loads(pickle.dumps(warnings.filters))[0][1] is None)
        print(("ignore", None, Warning, None, 0) in warnings.filters)
        toy.old(FutureWarning)
        warnings.filters.pop(0)
        toy.old(), toy.old(FutureWarning), toy.logged()
        warnings.simplefilter("error")
        toy.old()
    """
    assert run(tmp_path / "a", script)[1] == run(tmp_path / "b", script, is_watched=False)[1]
