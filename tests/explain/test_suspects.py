"""The order of the suspects."""

from repro.explain.suspects import suspects
from repro.verdict.fingerprint import Failure
from repro.verdict.tracebacks import Frame

PACKAGES = {"flask": "flask", "werkzeug": "werkzeug", "_pytest": "pytest", "yaml": "pyyaml", "numpy": "numpy"}


def ranked(message, *files, source="", code=""):
    frames = tuple(Frame(file, 1, "f", code) for file in files)
    providers = lambda module: [PACKAGES[top]] if (top := module.partition(".")[0]) in PACKAGES else []  # noqa: E731
    return suspects([Failure("exception", "Error", message, frames=frames)], [source], providers)


def test_the_message_outranks_the_traceback_which_outranks_the_imports():
    message = "cannot import name 'url_quote' from 'werkzeug.urls'"
    found = ranked(message, "check.py", "site-packages/flask/helpers.py", source="import os, yaml, flask")
    assert found == ["werkzeug", "flask", "pyyaml"]


def test_the_innermost_library_comes_first_and_the_test_runner_not_at_all():
    files = "site-packages/_pytest/python.py", "test_a.py", "site-packages/flask/app.py", "site-packages/werkzeug/a.py"
    assert ranked("", *files) == ["werkzeug", "flask"]


def test_the_import_that_the_failing_line_uses_comes_first():
    assert ranked("", "a.py", source="import yaml\nimport numpy as np", code="assert np.sum(x)") == ["numpy", "pyyaml"]


def test_python_is_a_suspect_for_its_own_modules():
    assert ranked("No module named 'imp'", "a.py", "site-packages/flask/app.py") == ["python", "flask"]
    assert ranked("module 'collections' has no attribute 'Mapping'", "a.py") == ["python"]
    assert ranked("No module named 'mine'", "a.py", source="not python (") == []
