import pytest

from tests.chains.bump.project import BROKEN, bump, culprits, held, publish_pytest
from tests.command_line import OWN_PYTHON
from tests.loopback_index import sdist_bytes, wheel_files
from tests.pull_request import open_pull_request
from tests.repositories import Repository

BACKEND = """
import pathlib, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/shop-1.0-py3-none-any.whl", "w") as wheel:
        for path, text in FILES.items():
            wheel.writestr(path, text)
    pathlib.Path("litter").touch()
    return "shop-1.0-py3-none-any.whl"
"""


def test_a_bump_that_passes_takes_one_trial(repro, index):
    index.series("lib", [BROKEN, ""])
    answer = bump(repro, "lib==1.0", "lib==1.1", "import lib")
    assert (answer["status"], answer["exit"], len(answer["trials"]), answer["culprit"]) == ("passed", 0, 1, None)


def test_the_same_failure_in_the_old_state_clears_the_bump(repro, index):
    index.series("lib", [BROKEN, BROKEN])
    answer = bump(repro, "lib==1.0", "lib==1.1", "import lib")
    assert (answer["status"], answer["exit"], answer["culprits"]) == ("preexisting", 0, [])


@pytest.mark.parametrize(
    ("before", "after", "program", "reason"),
    [
        ("lib==0.9", "lib==1.1", "import lib", "the old state cannot be set up"),
        ("lib==1.0", "lib==9", "import lib", "The new state cannot be set up"),
        ("lib==1.0", "lib==1.1", "import absent", "does not get going"),
        ("lib==1.0", "lib==1.1", None, "no-such-tool"),
        ("lib==1.0", "lib==1.1", "import lib\nraise KeyError('old')", "in both states, but differently"),
    ],
)
def test_a_failure_to_set_up_is_never_an_acquittal(before, after, program, reason, repro, index):
    index.series("lib", ["", BROKEN])
    answer = bump(repro, before, after, program, *([] if program else ["--", "no-such-tool"]))
    assert (answer["status"], answer["exit"]) == ("inconclusive", 1)
    assert reason in answer["reason"]


@pytest.mark.slow
def test_each_newly_failing_test_is_hunted_whatever_was_red_already(repro, index):
    publish_pytest(index)
    for name in ("one", "two"):
        index.series(name, ["OK = True", "OK = False"])
    tests = """
        import one, two, pytest
        def test_red(): assert one.VERSION == "0"
        def test_one(): assert one.OK
        @pytest.mark.skipif(two.VERSION == "1.0", reason="new")
        def test_two(): assert two.OK
    """
    repro.write("test_shop.py", tests)
    answer = bump(repro, "one==1.0 two==1.0", "one==1.1 two==1.1", None, "--with", "pytest", "--", "pytest", "-x")
    assert culprits(answer) == [("one", "1.0", "1.1", 1), ("two", "1.0", "1.1", 2)]
    assert [each["tests"] for each in answer["findings"]] == [["test_shop.py::test_one"], ["test_shop.py::test_two"]]
    assert "test_red" in answer["already_failing"][0] and held(answer) == ["one", "two"]


@pytest.mark.slow
def test_the_project_is_installed_from_a_writable_copy_of_the_new_source_with_its_groups(repro, index, tmp_path):
    index.series("lib", ["", "", BROKEN, BROKEN])
    index.add("tool", "1.0")
    settings = """
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
        [project]
        name = "shop"
        version = "1.0"
        dependencies = ["lib==%s"]
        [dependency-groups]
        ci = ["tool"]
    """
    built = wheel_files("shop", "1.0", {"shop/__init__.py": ""}, requires=["lib==1.3"])
    script = """
import importlib.metadata, os, shop, tool
assert importlib.metadata.version("shop") == "1.0" and shop.SOURCE == "new" and os.environ["MODE"] == "ci"
os.remove("../data.txt")
import lib
"""
    old = {"api/pyproject.toml": settings % "1.0", "api/src/shop/__init__.py": "SOURCE = 'old'", "data.txt": ""}
    old |= {"api/backend.py": f"FILES = {built!r}\n{BACKEND}", "api/check.py": script}
    new = {"api/pyproject.toml": settings % "1.3", "api/src/shop/__init__.py": "SOURCE = 'new'"}
    open_pull_request(repro.folder, old, new)
    checkout = Repository(repro.folder, exists=True)
    checkout.switch("bump")
    options = "--base", "main", "--directory", "api", "--group", "ci", "--env", "MODE=ci", "--confirm", 2
    assert culprits(repro.json("bump", *options, "--", "python", "check.py")) == [("lib", "1.1", "1.2", 1)]
    assert checkout.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.slow
def test_url_and_path_requirements_are_carried_along(repro, index):
    index.series("lib", ["", BROKEN])
    index.add("remote", "1.0", sdist=True)
    (repro.folder / "near-1.0.tar.gz").write_bytes(sdist_bytes("near-1.0", wheel_files("near", "1.0", {"near.py": ""})))
    carried = f"{index.root}/files/remote-1.0.tar.gz ./near-1.0.tar.gz"
    answer = bump(repro, f"lib==1.0 {carried}", f"lib==1.1 {carried}", "import remote, near, lib")
    assert culprits(answer) == [("lib", "1.0", "1.1", 1)] and len(answer["moves"]) == 1


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.parametrize("name", ["setup.py", "setup.cfg"])
def test_the_backend_tells_what_each_state_of_a_setup_script_requires(name, real_repro):
    files = {
        "setup.py": "from setuptools import setup\nsetup(name='toy', install_requires=['itsdangerous' + '<%s'])",
        "setup.cfg": "[metadata]\nname = toy\n[options]\ninstall_requires =\n    itsdangerous<%s\n",
    }
    source = {"setup.py": "from setuptools import setup\nsetup()", "src/toy/__init__.py": ""}
    history = Repository(real_repro.folder)
    history.commit("Start", source | {name: files[name] % "2.1"})
    history.commit("Bump", {name: files[name] % "2.1.1"})
    check = "python", "-c", "import toy; from itsdangerous import JSONWebSignatureSerializer"
    answer = real_repro.json("bump", "--base", "HEAD~1", "--confirm", 2, "--write", "--", *check)
    assert (culprits(answer), answer["written"]) == ([("itsdangerous", "2.0.1", "2.1.0", 1)], [name])


@pytest.mark.slow
def test_a_member_of_the_workspace_that_does_not_build_is_named_and_stops_nothing(repro, index):
    index.series("lib", ["", BROKEN])
    repro.write("check.py", "import lib")
    repro.write("tool/pyproject.toml", '[build-system]\nrequires = []\nbuild-backend = "absent"')
    lock = """
        version = 1
        requires-python = ">=3.8"
        manifest = { members = ["app", "tool"] }
        package = [
          { name = "app", version = "1", source = { virtual = "." }, dependencies = [{ name = "lib" }] },
          { name = "tool", version = "1", source = { editable = "tool" } },
          { name = "lib", version = "%s", source = { registry = "https://pypi.org/simple" } },
        ]
    """
    states = "--before", repro.write("uv.lock.old", lock % "1.0"), "--after", repro.write("uv.lock", lock % "1.1")
    answer = repro.json("bump", "--script", "check.py", *states, "--confirm", 2)
    assert culprits(answer) == [("lib", "1.0", "1.1", 1)] and "tool is not installed" in answer["reason"]


@pytest.mark.slow
def test_ranges_are_resolved_on_each_side_and_with_overrides_the_files(repro, index):
    index.series("lib", ["", "", BROKEN, BROKEN])
    assert culprits(bump(repro, "lib<1.2", "lib<2", "import lib")) == [("lib", "1.1", "1.2", 1)]
    assert bump(repro, "lib<1.2", "lib==1.3", "import lib", "--with", "lib==1.0")["status"] == "passed"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--before", "old.txt"], "both --before FILE and --after FILE"),
        (["--base", "main"], "no repository"),
        (["--before", "old.txt", "--after", "gone.txt"], "--after gone.txt: there is no such file"),
        (["--before", "old.txt", "--after", "bad.txt"], "bad.txt, line 2"),
        (["--before", "old.txt", "--after", "old.txt", "--group", "tset"], "--group tset is not in"),
        (["--before", "old.txt", "--after", "old.txt", "--time-budget", "soon"], "--time-budget"),
        (["--before", "old.txt", "--after", "pyproject.toml"], "line 2: it asks for Python <3"),
    ],
)
def test_bad_input_names_its_cause(options, message, repro):
    repro.write("old.txt", "lib==1.0\n")
    repro.write("bad.txt", "lib==1.0\nlib 2\n")
    repro.write("pyproject.toml", '[project]\nrequires-python = "<3"\n')
    ran = repro("bump", "--python", OWN_PYTHON, *options, "--", "true")
    assert ran.status == 2 and message in ran.err, ran


def test_saved_copies_of_a_project_without_its_source_are_enough(repro, index):
    index.series("lib", ["", BROKEN])
    repro.write("check.py", "import lib")
    for side, version in (("before", "1.0"), ("after", "1.1")):
        lock = f"""
            version = 1
            requires-python = ">=3.8"
            package = [
              {{ name = "app", source = {{ editable = "." }}, dependencies = [{{ name = "lib" }}] }},
              {{ name = "lib", version = "{version}", source = {{ registry = "{index.url}" }} }},
            ]
        """
        repro.write(f"{side}/uv.lock", lock)
    answer = repro.json("bump", "--script", "check.py", "--before", "before", "--after", "after", "--confirm", 2)
    assert culprits(answer) == [("lib", "1.0", "1.1", 1)]
