import pytest

from tests.command_line import OWN_PYTHON
from tests.repositories import Repository, project

CODE = "src/demo/__init__.py"
TEST = "import demo\nfrom .values import WANTED\nassert demo.VALUE == WANTED\n"


@pytest.mark.parametrize("folder", ["tests", "src/demo/tests"])
def test_a_test_stays_at_one_revision_while_the_package_moves(tmp_path, repro, folder):
    repository = Repository(tmp_path / "demo")
    good = repository.commit("Start", project("demo", "1.0"))
    broken = repository.commit("Break", {CODE: "VALUE = 2\n"})
    repository.branch("proposal")
    shared = {f"{folder}/__init__.py": "", f"{folder}/values.py": "WANTED = 1\n"}
    repository.commit("Test it", shared | {f"{folder}/test_value.py": TEST})
    repository.switch("main")
    repro.write(
        "run.py",
        """
        import importlib, pathlib, sys
        sys.path.append(str(pathlib.Path(sys.argv[1]).parents[1]))
        importlib.import_module("tests.test_value")
        """,
    )
    flags = ["--package", "demo", "--python", OWN_PYTHON, "--repo", repository.path, "--confirm", "2"]
    test = f"{folder}/test_value.py"
    ends = ["--good", good, "--bad", "main"]
    result = repro.json("bisect", *flags, *ends, "--hold", f"{test}@proposal", "--", "python", "run.py", test)
    assert result["culprit"]["point"] == broken
    assert [path.name for path in repro.folder.iterdir()] == ["run.py"]


@pytest.mark.index
@pytest.mark.slow
def test_an_uncommitted_pytest_test_is_held_from_inside_the_clone(real_repro):
    repository = Repository(real_repro.folder)
    files = project("demo", "1.0") | {"conftest.py": "import sys\nsys.path.insert(0, 'src')\n"}
    good = repository.commit("Start", files)
    broken = repository.commit("Break", {CODE: "VALUE = 2\n"})
    repository.write({"tests/test_value.py": "import demo\ndef test_value():\n    assert demo.VALUE == 1\n"})
    flags = ["--package", "demo", "--python", OWN_PYTHON, "--with", "pytest==8.3.4", "--confirm", "2", "--good", good]
    result = real_repro.json("bisect", *flags, "--hold", "tests", "--", "pytest", "tests/test_value.py")
    assert (result["culprit"]["point"], result["failure"]["test"]) == (broken, "tests/test_value.py::test_value")
