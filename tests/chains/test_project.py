"""--project, --with with a folder or a file, and the message that gives the flag."""

import shlex

import pytest

from tests.chains.bump.project import publish_pytest
from tests.command_line import OWN_PYTHON

BROKEN = "def work(): raise KeyError('gone')"
WORKS = "def work(): return 1"
# A build backend that needs no other package.
BACKEND = """
import glob, os, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    name, info = "my_app-1.0-py3-none-any.whl", "my_app-1.0.dist-info/"
    with zipfile.ZipFile(os.path.join(folder, name), "w") as wheel:
        for path in glob.glob("src/**/*.py", recursive=True):
            wheel.write(path, path[4:])
        needs = "".join("Requires-Dist: " + line for line in open("needs"))
        wheel.writestr(info + "METADATA", "Metadata-Version: 2.1\\nName: my-app\\nVersion: 1.0\\n" + needs)
        wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(info + "RECORD", "")
    return name
"""
SYSTEM = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"


@pytest.fixture
def project(repro, index):
    """Its source finds a config file from its own place, and works only with the pinned gadget."""
    index.series("widget", [WORKS, WORKS, BROKEN, BROKEN, BROKEN])
    index.series("gadget", ["", "", "raise ImportError('too new')"])
    repro.write("requirements.txt", "widget==1.3\ngadget==1.1\n")
    repro.write("config/app.ini", "[app]\n")
    app = "import pathlib, gadget, widget\n(pathlib.Path(__file__).parents[2] / 'config/app.ini').read_text()\n"
    repro.write("src/my_app/__init__.py", f"{app}def main(): widget.work()\n")
    repro.write("scripts/check.py", "import my_app\nopen('config/app.ini')\nmy_app.main()\n")
    repro.flags = "--script", "scripts/check.py", "--python", OWN_PYTHON
    return repro


def packaged(
    project, table="[project]\nname = 'my-app'\nversion = '1.0'\ndependencies = ['widget>=1.3', 'gadget<1.2']\n"
):
    project.write("backend.py", BACKEND)
    project.write("needs", "widget>=1.3\ngadget<1.2\n")
    project.write("pyproject.toml", table + SYSTEM)


def culprit(answer):
    assert answer["status"] == "found", answer
    return tuple(answer["culprit"].values())


def test_the_message_gives_the_flag_and_the_flag_finds_the_release(project):
    search = "bisect", *project.flags, "--package", "widget", "--good", "1.0", "--confirm", 2
    [step] = project.json(*search)["next_steps"]
    assert step["command"].endswith("--project")
    answer = project.json(*shlex.split(step["command"])[1:])
    assert culprit(answer) == ("widget", "1.2") and answer["stand_ins"] == []
    assert answer["trials"][0]["point"] in ("1.0", "1.3") and "1.4" not in [each["point"] for each in answer["trials"]]


@pytest.mark.slow
def test_with_no_package_the_traceback_names_the_suspect(project):
    packaged(project)
    refused = project("bisect", *project.flags)
    assert refused.status == 2 and "my_app is part of your project" in refused.err and "--project" in refused.err
    assert culprit(project.json("bisect", *project.flags, "--project", "--confirm", 2)) == ("widget", "1.2")


def test_an_editable_folder_is_imported_from_its_source_and_its_pin_of_the_subject_gives_way(project):
    packaged(project, table="")
    answer = project.json("bisect", *project.flags, "--package", "widget", "--with", "-e", ".", "--confirm", 2)
    assert culprit(answer) == ("widget", "1.2")


@pytest.mark.slow
def test_a_folder_and_a_file_are_installed_as_pip_would(project):
    packaged(project)
    project.write("limits.txt", "gadget<1.1\n")
    project.write("more.txt", "-c limits.txt\nwidget==1.3\n")
    project.write(
        "v.py", "import gadget, importlib.metadata as m\nassert (m.version('my-app'), gadget.VERSION) == ('1.0',) * 2"
    )
    ran = project("run", "--script", "v.py", "--python", OWN_PYTHON, "--with", ".", "--with", "-r", "more.txt")
    assert ran.status == 0, ran


@pytest.mark.slow
def test_with_adds_an_extra_or_a_package_and_leaves_the_projects_versions(project, index):
    packaged(project)
    index.series("cog", ["", ""])
    index.series("sprocket", [""])
    project.write("needs", "widget\ngadget\ncog; extra == 'more'\n")
    project.write("v.py", "import cog, gadget, my_app, sprocket\nassert gadget.VERSION == '1.1'")
    more = "--with", ".[more]", "--with", "sprocket", "--with", "gadget"
    ran = project("run", "--script", "v.py", "--python", OWN_PYTHON, "--project", *more)
    assert ran.status == 0, ran


@pytest.mark.slow
def test_run_and_matrix_take_the_project_too(project):
    assert "--project installs" in project("matrix", *project.flags, "--vary", "widget=1.1").out
    assert project.json("run", *project.flags, "--project")["failure"]["type"] == "KeyError"
    assert project("run", *project.flags, "--project", "--package", "widget", "--at", "1.1").status == 0
    cells = project.json("matrix", *project.flags, "--project", "--vary", "widget=1.1,1.2", "--vary", "gadget=1.0,1.2")
    assert [cell["status"] for cell in cells["cells"]] == ["passed", "failed", "failed", "failed"]


@pytest.mark.slow
def test_a_command_gets_its_test_runner_and_the_newest_release_is_tried_when_the_projects_passes(project, index):
    publish_pytest(index)
    project.write("requirements.txt", "widget==1.1\ngadget==1.1\n")
    project.write("tests/test_app.py", "import my_app\ndef test_main(): my_app.main()\n")
    flags = "--python", OWN_PYTHON, "--project", "--package", "widget", "--confirm", 2
    assert culprit(project.json("bisect", *flags, "--", "pytest", "tests")) == ("widget", "1.2")


@pytest.mark.slow
def test_a_companion_that_an_old_release_forces_takes_the_blame(repro, index):
    index.series("gadget", [WORKS, BROKEN])
    index.add("widget", "1.0", "from gadget import work", requires=["gadget<1.1"])
    index.add("widget", "1.1", "from gadget import work", requires=["gadget"])
    repro.write("requirements.txt", "widget==1.1\ngadget==1.1\n")
    repro.write("check.py", "import widget\nwidget.work()")
    flags = "--python", OWN_PYTHON, "--project", "--package", "widget", "--confirm", 2
    assert culprit(repro.json("bisect", "--script", "check.py", *flags)) == ("gadget", "1.1")


@pytest.mark.slow
def test_dates_move_what_the_project_leaves_free(project):
    project.write("requirements.txt", "widget\ngadget==1.1\n")
    answer = project.json("bisect", *project.flags, "--project", "--good", "2022-01-02", "--bad", "2022-02-01")
    assert culprit(answer) == ("widget", "1.2")


@pytest.mark.slow
def test_a_well_known_name_never_stands_in_for_the_projects_own_code(repro, index):
    index.series("flask", [""])
    repro.write("src/flask/__init__.py", "")
    flags = "--script", repro.write("check.py", "import flask"), "--python", OWN_PYTHON
    assert repro.json("run", *flags)["next_steps"][0]["command"].endswith("--project")
    assert "--project" in repro.json("bisect", *flags)["next_step"]
    repro.folder.joinpath("src/flask/__init__.py").unlink()
    repro.write("requirements.txt", "flask==1.0")
    ran = repro("run", *flags)
    assert ran.status == 0 and "--project installs that" in ran.out


def test_without_dependency_files_the_flag_is_refused(repro):
    ran = repro("run", "--project", "--", "true")
    assert ran.status == 2 and "found no dependency file" in ran.err
