import importlib.metadata
import os
import shutil
import subprocess
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from repro.axes.history import builds
from repro.axes.history.layout import Layouts
from repro.axes.history.log import commit_at
from repro.axes.history.mirror import Mirror
from repro.axes.history.recipes.backends import recipe_of
from repro.axes.history.recipes.project import Project
from repro.axes.history.recipes.recipe import NeedsBuild
from repro.axes.history.store import share_bytecode
from repro.axes.history.tree import Entry, Tree
from repro.envs import cache, interpreters
from repro.errors import Untestable
from tests.axes.history.projects import BUILT, FIXED, FLAT, PROJECTS, SETUPTOOLS, built_with
from tests.repositories import Repository, project

IN_CI = ("setup.py that reads files", "setuptools, configured", "flit", "hatch")
CODE = "src/demo/__init__.py"
SETUP = "from setuptools import setup\n{}\nsetup(name='demo', version='1', packages=['demo'], {})\n"


def laid_out(repository, python, commit="HEAD", name="demo"):
    mirror = Mirror.open(str(repository.path))
    layouts, commit = Layouts(mirror, name, python.target), commit_at(mirror, commit)
    pin = layouts.pin(commit)
    return SimpleNamespace(pin=pin, scope=layouts.scope(commit), layer=cache.area("layers") / pin.tree)


def value_in(layer, python):
    variables = {"PYTHONPATH": str(layer)}
    code = "import demo; print(demo.VALUE)"
    return subprocess.check_output([python.path, "-c", code], env=variables, cwd="/", text=True).strip()


def installed(layer):
    """What a trial can tell about a layer."""
    (distribution,) = importlib.metadata.distributions(path=[str(layer)])
    scripts = {f"bin/{entry.name}" for entry in distribution.entry_points}
    paths = {
        path.relative_to(layer).as_posix() for path in layer.rglob("*") if path.is_file() and path.suffix != ".pyc"
    }
    requirements = map(Requirement, distribution.requires or ())
    places = [
        {"extra": extra, "python_version": minor, "python_full_version": f"{minor}.0"}
        for extra in ("", "fast", "fast-path")
        for minor in ("3.10", "3.12")
    ]
    return {
        "files": {path: (layer / path).read_bytes() for path in paths - scripts if ".dist-info" not in path},
        "version": distribution.version,
        "python": SpecifierSet(distribution.metadata.get("Requires-Python", "")),
        "requires": {
            r.name: (r.specifier, [not r.marker or r.marker.evaluate(p) for p in places]) for r in requirements
        },
        "entry points": sorted((entry.group, entry.name, entry.value) for entry in distribution.entry_points),
    }


@pytest.mark.index
@pytest.mark.parametrize(
    "style", [pytest.param(style, marks=[] if style in IN_CI else [pytest.mark.slow]) for style in PROJECTS]
)
def test_a_commit_is_laid_out_as_its_backend_would_build_it(tmp_path, python, style):
    repository = Repository(tmp_path / "demo")
    repository.commit("Release", tag="v1.1")
    repository.commit("Start", PROJECTS[style])
    laid = laid_out(repository, python)
    assert not laid.scope.is_built
    mirror = Mirror.open(str(repository.path))
    built = builds.built(builds.Source(mirror, commit_at(mirror, "HEAD")), python.target).pin
    assert installed(laid.layer) == installed(cache.area("layers") / built.tree)


@pytest.mark.index
@pytest.mark.parametrize(
    "style", [pytest.param(style, marks=[] if style in IN_CI else [pytest.mark.slow]) for style in BUILT]
)
def test_another_backend_builds_the_commit_and_its_wheel_shows_which_paths_matter(tmp_path, python, style):
    repository = Repository(tmp_path / "demo")
    repository.commit("Release", tag="v1.1")
    repository.commit("Start", BUILT[style])
    laid = laid_out(repository, python)
    found = installed(laid.layer)
    assert found["version"].startswith("1.2") and "six" in found["requires"]
    assert "demo/sub/table.json" in found["files"]
    assert "repro" not in next(laid.layer.glob("*.dist-info/WHEEL")).read_text()
    new = "src/demo/new.py" if CODE in BUILT[style] else "demo/new.py"
    assert list(filter(laid.scope, (new, "pyproject.toml", "noxfile.py", "README.md"))) == [new, "pyproject.toml"]

    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},docs/theme")
    (repository.path / "docs/theme").mkdir()
    unreachable = '[submodule "theme"]\npath = docs/theme\nurl = ../gone\n'
    repository.commit("Prose", {"README.md": "Other words", ".gitmodules": unreachable})
    mirror = Mirror.open(str(repository.path))
    layouts, (first, second) = (
        Layouts(mirror, "demo", python.target),
        (commit_at(mirror, at) for at in ("HEAD^", "HEAD")),
    )
    assert style == "hatch-vcs" or layouts.pin(second) == laid.pin
    assert layouts.are_alike(first, second)


@pytest.mark.parametrize("version", ["3.6", "3.8", "3.13"])
@pytest.mark.parametrize("style", [style for style in PROJECTS if style.startswith("setup.py")])
def test_setup_py_is_read_by_old_and_new_pythons(tmp_path, version, style):
    python = interpreters.installed(version) or pytest.skip(f"Python {version} is not installed")
    repository = Repository(tmp_path / "demo")
    repository.commit("Start", PROJECTS[style])
    laid = laid_out(repository, python)
    assert (laid.pin.version, laid.scope.is_built) == ("1.2.0", False)


def test_setup_py_runs_again_only_when_something_that_it_read_has_changed(tmp_path, python):
    repository, count = Repository(tmp_path / "demo"), tmp_path / "count"
    before = f"open({str(count)!r}, 'a').write('x')"
    script = SETUP.format(before, "install_requires=open('needs.txt').read()")
    repository.commit("Start", FLAT | {"setup.py": script, "needs.txt": "six"})
    assert laid_out(repository, python).scope("needs.txt")
    repository.commit("Code", {"demo/sub/__init__.py": "A = 1"})
    laid_out(repository, python)
    assert count.read_text() == "x"
    repository.commit("Needs", {"needs.txt": "idna"})
    assert set(installed(laid_out(repository, python).layer)["requires"]) == {"idna"}


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": SETUP.format("from setuptools import Extension", "ext_modules=[Extension('a', ['a.c'])]")},
        {"setup.py": SETUP.format("try: open('demo/made.py', 'w')\nexcept BaseException: pass", "")},
        {"setup.py": SETUP.format("import subprocess; subprocess.run(['true'])", "")},
        {
            "setup.py": SETUP.format(
                "from setuptools.command.build_py import build_py", "cmdclass={'build_py': build_py}"
            )
        },
        {"setup.py": SETUP.format("import numpy", "")},
        {"setup.py": SETUP.format("", "rust_extensions=[object()]")},
        {"setup.py": SETUP.format("", "use_scm_version={'write_to': 'demo/_version.py'}")},
        {"pyproject.toml": built_with("mesonpy", "meson-python") + FIXED},
        {"pyproject.toml": built_with("hatchling.build", "hatchling") + FIXED + "[tool.hatch.build.hooks.custom]\n"},
        {"pyproject.toml": "[project"},
    ],
)
def test_what_compiles_or_generates_files_is_left_to_its_backend(tmp_path, python, files):
    repository = Repository(tmp_path / "demo")
    repository.commit("Start", FLAT | files)
    with pytest.raises(NeedsBuild):
        recipe_of(Project(Tree.at(Mirror.open(str(repository.path)), "HEAD"), lambda: None), python.target)


class TextTree(Tree):
    def __init__(self, texts):
        super().__init__(None, {path: Entry("100644", path) for path in texts})
        self._contents = {path: text.encode() for path, text in texts.items()}

    def load(self, paths):
        pass


@settings(max_examples=300, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_no_packaging_file_ends_in_a_traceback(python, data):
    files = dict(data.draw(st.sampled_from(list(PROJECTS.values()))))
    files.pop("setup.py", None)
    path = next((path for path in ("pyproject.toml", "setup.cfg") if path in files), "MANIFEST.in")
    lines = files.get(path, "a = b").splitlines()
    at = data.draw(st.integers(0, len(lines) - 1))
    values = ["1", "[]", "{}", '""', "[1]", "{a = 1}", "true", '"../x"', '["/"]', "[[]]", "%(", '"a\\nb"']
    lines[at] = f"{lines[at].partition('=')[0]}= {data.draw(st.sampled_from(values))}"
    with suppress(NeedsBuild):
        recipe = recipe_of(Project(TextTree(files | {path: "\n".join(lines)}), lambda: None), python.target)
        assert all(".." not in path and not path.startswith("/") for path in recipe.files)
        assert "\n\n" not in recipe.metadata.files()["METADATA"]


def test_commits_with_the_same_package_share_a_layer(repository, python):
    first = laid_out(repository, python)
    repository.commit("Docs", {"docs/a.md": "", "README.md": "New"})
    assert laid_out(repository, python).pin == first.pin
    assert [path for path in (CODE, "pyproject.toml", "docs/a.md", "README.md") if first.scope(path)] == [
        CODE,
        "pyproject.toml",
    ]


def test_a_project_is_found_in_a_folder_of_a_larger_repository(tmp_path, python):
    repository = Repository(tmp_path / "many")
    files = {f"libs/{name}/{path}": text for name in ("demo", "other") for path, text in project(name, "2").items()}
    repository.commit("Start", files | {"pyproject.toml": "[tool.ruff]\n"})
    laid = laid_out(repository, python)
    assert value_in(laid.layer, python) == "1"
    assert laid.scope(f"libs/demo/{CODE}") and not laid.scope("libs/other/pyproject.toml")


def test_another_package_is_not_passed_off_as_the_subject(repository, python):
    with pytest.raises(Untestable, match="holds the package demo, not other"):
        laid_out(repository, python, name="other")


def test_links_inside_the_repository_are_followed(repository, python):
    repository.write({"shared/a.py": "A = 1\n"})
    (repository.path / "src/demo/shared").symlink_to("../../shared")
    (repository.path / "loop").symlink_to("loop")
    repository.commit("Link")
    assert (laid_out(repository, python).layer / "demo/shared/a.py").read_text() == "A = 1\n"


def test_bytecode_is_shared_for_the_same_file_and_never_for_another(repository, python):
    first = laid_out(repository, python).layer
    value_in(first, python)
    repository.commit("Another file", {"src/demo/other.py": ""})
    same = laid_out(repository, python).layer
    repository.commit("The same size", {CODE: "VALUE = 2\n"})
    changed = laid_out(repository, python).layer
    for layer in (same, changed):
        share_bytecode(first, layer)
    (shared,) = same.rglob("*.pyc")
    assert not list(changed.rglob("*.pyc"))
    assert value_in(same, python) == "1" and shared.stat().st_nlink == 2
    shutil.copytree(first / "demo/__pycache__", changed / "demo/__pycache__", dirs_exist_ok=True)
    assert value_in(changed, python) == "2"


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_release_lends_its_bytecode_only_if_that_is_fresh(repository, python, tmp_path, is_stale):
    (release := tmp_path / "release" / "demo").mkdir(parents=True)
    (release / "__init__.py").write_text("VALUE = 9\n" if is_stale else "VALUE = 1\n")
    value_in(release.parent, python)
    if is_stale:
        (release / "__init__.py").write_text("VALUE = 1\n")
        os.utime(release / "__init__.py", (1e9, 1e9))
    layer = laid_out(repository, python).layer
    share_bytecode(release.parent, layer)
    lent = {path: path.stat().st_ino for path in layer.rglob("*.pyc")}
    assert len(lent) == (not is_stale)
    assert value_in(layer, python) == "1"
    assert all(path.stat().st_ino == inode for path, inode in lent.items())


def test_a_file_that_a_trial_overwrote_does_not_reach_later_layers(repository, python):
    damaged = laid_out(repository, python).layer / "demo/__init__.py"
    damaged.chmod(0o644)
    damaged.write_text("VALUE = 6\n")
    repository.commit("Another file", {"src/demo/other.py": ""})
    assert value_in(laid_out(repository, python).layer, python) == "1"


@pytest.mark.index
def test_a_build_has_its_submodules_and_its_wheel_is_kept(tmp_path, python):
    inner, repository = Repository(tmp_path / "inner"), Repository(tmp_path / "demo")
    inner.commit("Start", {"__init__.py": "VALUE = 5\n"})
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", inner.url, "src/demo/inner")
    repository.commit("Start", {"pyproject.toml": SETUPTOOLS + FIXED, CODE: "from demo.inner import VALUE\n"})
    laid = laid_out(repository, python)
    assert value_in(laid.layer, python) == "5"
    for gone in (laid.layer, inner.path, repository.path / ".git/modules"):
        shutil.rmtree(gone)
    assert laid_out(repository, python) == laid and laid.layer.is_dir()
