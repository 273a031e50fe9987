from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.axes.history.mirror import Mirror
from repro.axes.history.releases import matched, tag_for, tagged
from repro.errors import BadInput
from tests.repositories import pyproject

MODULES = {f"src/demo/m{n}.py": f"N = {n}\n" for n in range(12)}


@pytest.mark.parametrize(
    "tag",
    [
        "1.2.0",
        "v1.2.0",
        "V1.2",
        "v.1.2.0",
        "my-pkg-1.2.0",
        "my_pkg/v1.2.0",
        "my-pkg@1.2.0",
        "my-pkg==1.2",
        "release-1.2.0",
        "rel_1_2_0",
        "python-v1.2.0",
        "mypkg-1.2",
        "version/1.2.0",
        "v1.2.0-final",
    ],
)
def test_a_tag_is_found_in_its_usual_spellings(tag):
    others = ["v1.2.0rc1", "v1.2.0.dev0", "v1.20", "other-1.2.0", "my-pkg-extras-1.2.0", "v1.2.0-docs", "nightly"]
    assert tag_for("my-pkg", "1.2.0", [*others, tag]) == tag
    assert tag_for("my-pkg", "1.2.0", others) is None


def test_the_tag_that_names_the_package_wins():
    assert tag_for("s3", "1.2", ["v1.2", "s3-v1.2"]) == "s3-v1.2"


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text("v0129._-/@ademor ²", max_size=12))
def test_no_tag_ends_in_a_traceback(tag):
    assert tag_for("demo", "1.2", [tag]) is None or ("1" in tag and "2" in tag)


def test_an_annotated_tag_gives_its_commit(repository):
    repository.tag("demo-2.0", annotated=True)
    assert tagged(Mirror.open(str(repository.path)), "demo", "2.0").commit == repository.head


def released(repository, tmp_path, changes=()):
    """The working folder's package, as an index would have it."""
    installed = tmp_path / "installed"
    for path in (repository.path / "src").rglob("*.py"):
        copy = installed / path.relative_to(repository.path / "src")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(dict(changes).get(path.name, path.read_bytes()))
    return installed


@pytest.mark.parametrize("days_late", [None, 0, 400])
def test_without_tags_the_files_and_the_version_find_the_commit(repository, tmp_path, days_late):
    repository.branch("not-the-head")
    repository.commit("Work", MODULES)
    release = repository.commit("Release", {"pyproject.toml": pyproject("demo", "1.1")})
    installed = released(repository, tmp_path, {"m1.py": b"N = 1\r\n"})
    uploaded = None if days_late is None else repository.now + timedelta(days=days_late)
    repository.commit("Back to work", {"pyproject.toml": pyproject("demo", "1.2.dev0")})
    repository.commit("More", {"src/demo/m1.py": "N = -1\n"})
    repository.switch("main")
    match = matched(Mirror.open(str(repository.path)), "demo", "1.1", installed, uploaded)
    assert (match.commit, match.differing) == (release, 0)


def test_a_release_whose_branch_is_missing_gets_the_nearest_commit(repository, tmp_path):
    repository.commit("Work", MODULES | {"pyproject.toml": pyproject("demo", "1.1.dev0")})
    cut = repository.commit("Last before the branch", {"src/demo/m2.py": "N = 22\n"})
    installed = released(repository, tmp_path, {"__init__.py": b"__version__ = '1.1'\n"})
    last = repository.commit("More", {"src/demo/m3.py": "N = 33\n"})
    match = matched(Mirror.open(str(repository.path)), "demo", "1.1", installed, repository.now)
    assert (match.commit, match.differing, match.later) == (cut, 1, (last,))


def test_a_compiled_release_is_found_by_the_version_alone(repository, tmp_path):
    release = repository.commit("Release", {"setup.py": "setup(name='demo', version='1.1')\n"})
    repository.commit("Later", {"demo.c": ""})
    (installed := tmp_path / "installed").mkdir()
    assert matched(Mirror.open(str(repository.path)), "demo", "1.1", installed, None).commit == release


def test_a_release_that_the_repository_lacks_is_not_guessed(repository, tmp_path):
    repository.write(MODULES)
    with pytest.raises(BadInput, match=r"no tag for demo 9\.0"):
        matched(Mirror.open(str(repository.path)), "demo", "9.0", released(repository, tmp_path), None)
