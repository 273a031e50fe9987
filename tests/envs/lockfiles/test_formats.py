import re
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from uv import find_uv_bin

from repro.envs.lock import Target
from repro.envs.lockfiles.document import Disk, Document
from repro.envs.lockfiles.formats import Side, python_named, pythons_allowed, read_side
from repro.envs.lockfiles.readers.poetry_versions import alternatives
from repro.envs.lockfiles.selection import Selection
from repro.envs.lockfiles.state import Local
from repro.errors import BadInput

SAMPLES = Path(__file__).parent / "samples"
FILES = [
    "uv/uv.lock",
    "poetry/poetry.lock",
    "pylock/pylock.toml",
    "pipenv/Pipfile.lock",
    "requirements/requirements.txt",
]
SHOP = {"iniconfig==2.0.0", "pysocks==1.7.1", "urllib3==1.26.20", "zipp==3.21.0"}


def side(path):
    return Side((Disk().open(path),), path.parent)


def read(path, python="3.10.13", platform="x86_64-manylinux_2_36", **selection):
    return read_side(side(path), Target(python, platform), Selection(**selection))


def pins(state):
    return {str(pin) for pin in state.pins}


def written(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_pins_of_the_target_under_any_name_and_encoding(name, tmp_path):
    state = read(SAMPLES / name)
    assert pins(state) - {"six==1.16.0"} == SHOP
    assert next(pin for pin in state.pins if pin.name == "urllib3").hashes
    shutil.copytree((SAMPLES / name).parent, tmp_path, dirs_exist_ok=True)
    (tmp_path / "saved.old").write_bytes((SAMPLES / name).read_text().replace("\n", "\r\n").encode("utf-16"))
    assert read(tmp_path / "saved.old") == state


@pytest.mark.parametrize("name", [name for name in FILES if "pipenv" not in name])
def test_of_several_versions_of_one_package_the_python_chooses(name):
    assert "zipp==3.20.2" in pins(read(SAMPLES / name, python="3.8.18"))


@pytest.mark.parametrize("name", ["uv/uv.lock", "poetry/poetry.lock", "uv/pyproject.toml", "poetry/pyproject.toml"])
def test_named_groups_replace_the_default_ones_and_extras_add(name):
    state = read(SAMPLES / name, groups=("Docs",), extras=("new",))
    names = {re.match(r"\w+", text)[0] for text in (*pins(state), *state.requirements)}
    assert names - {"pysocks"} == {"mdurl", "six", "urllib3", "zipp"}
    assert {"dev", "docs"} <= state.groups and "new" in state.extras


@pytest.mark.parametrize("extra", ["old", "new"])
def test_uv_lock_reads_as_uv_itself_exports_it(extra, tmp_path):
    command = [find_uv_bin(), "export", "--frozen", "--offline", "--no-python-downloads", "--extra", extra]
    exported = subprocess.run(command, cwd=SAMPLES / "uv", capture_output=True, text=True, check=True).stdout
    for python in ("3.8.18", "3.12.1"):
        ours = read(SAMPLES / "uv/uv.lock", python, extras=(extra,))
        assert ours.pins == read(written(tmp_path, "requirements.txt", exported), python).pins


def test_a_pin_and_a_constraint_that_conflict_are_refused_with_both_lines(tmp_path):
    written(tmp_path, "limits.txt", "# ours\nsix==1.15.0\n")
    with pytest.raises(
        BadInput, match=r"all\.txt, line 3: six==1.16.0 contradicts six==1.15.0 \(.*limits\.txt, line 2"
    ):
        read(written(tmp_path, "all.txt", "-c limits.txt\nzipp\nsix==1.16.0\n"))


def test_a_uv_lock_without_hashes_is_read_offline_and_a_named_member_stands_alone(tmp_path):
    lock = """version = 1
requires-python = ">=3.8"
manifest = { members = ["api", "web"] }
package = [
  { name = "api", version = "1", source = { editable = "api" }, dev-dependencies = { dev = [{ name = "lib" }] } },
  { name = "web", version = "1", source = { editable = "web" } },
  { name = "lib", version = "1.0", source = { registry = "https://index.example" }, wheels = [
    { url = "https://index.example/lib-1.0-py3-none-any.whl" } ] },
]"""
    whole, web = read(written(tmp_path, "uv.lock", lock)), read(tmp_path / "uv.lock", members=("web",))
    assert (pins(whole), whole.locals) == ({"lib==1.0"}, (Local("api"), Local("web")))
    assert (pins(web), web.locals) == (set(), (Local("web"),))


PDM = """[metadata]
lock_version = "4.5.0"
[[package]]
name = "lib"
version = "1.0"
groups = ["default"]
[[package]]
name = "lib"
version = "1.0"
extras = ["fast"]
groups = ["default"]
[[package]]
name = "colorama"
version = "0.4"
groups = ["default"]
marker = "sys_platform == 'win32'"
[[package]]
name = "sphinx"
version = "7"
groups = ["doc"]
[[package]]
name = "near"
version = "1"
path = "./vendor/near"
groups = ["default"]
[[package]]
name = "tool"
version = "2"
git = "https://git.example/tool"
ref = "main"
revision = "abc"
groups = ["test"]
"""


def test_pdm_lock_gives_the_selected_groups_on_the_target(tmp_path):
    state = read(written(tmp_path, "pdm.lock.old", PDM))
    assert pins(state) == {"lib==1.0", "sphinx==7", "tool @ git+https://git.example/tool@abc"}
    assert state.locals == (Local("vendor/near"),)
    assert pins(read(tmp_path / "pdm.lock.old", groups=("doc",))) == {"lib==1.0", "sphinx==7"}


def test_a_pdm_lock_without_groups_limits_what_the_project_requires(tmp_path):
    written(tmp_path, "pyproject.toml", '[project]\nname = "a"\n[tool.pdm.dev-dependencies]\nqa = ["lib"]\n')
    state = read(written(tmp_path, "pdm.lock", re.sub("groups.*", "", PDM)))
    assert state.requirements == ("lib",) and "lib==1.0" in state.constraints


def test_conflicting_extras_are_refused():
    with pytest.raises(BadInput, match=r"line 8: new and old conflict"):
        read(SAMPLES / "uv/uv.lock", extras=("all",))


def test_uv_tells_builds_of_one_package_apart_by_their_source(tmp_path):
    lock = """version = 1
requires-python = ">=3.10"
[[package]]
name = "app"
version = "1"
source = { editable = "." }
dependencies = [
  { name = "torch", version = "2.6.0", source = { registry = "https://index.example" }, marker = "sys_platform == 'darwin'" },
  { name = "torch", version = "2.6.0+cpu", source = { registry = "https://download.pytorch.org/whl/cpu" }, marker = "sys_platform != 'darwin'" },
  { name = "tool" },
]
[[package]]
name = "tool"
version = "1"
source = { git = "https://me:secret@git.example/tool?subdirectory=py&rev=main#0123abc000000000000000000000000000000000" }
[[package]]
name = "torch"
version = "2.6.0"
source = { registry = "https://index.example" }
[[package]]
name = "torch"
version = "2.6.0+cpu"
source = { registry = "https://download.pytorch.org/whl/cpu" }
"""  # noqa: E501
    state = read(written(tmp_path, "uv.lock", lock))
    assert pins(state) == {
        "torch==2.6.0+cpu",
        "tool @ git+https://git.example/tool@0123abc000000000000000000000000000000000#subdirectory=py",
    }
    assert state.pins[1].index == "cpu" and state.locals == (Local("."),)
    assert "torch==2.6.0" in pins(read(tmp_path / "uv.lock", platform="aarch64-apple-darwin"))


def test_a_poetry_lock_without_groups_is_followed_from_pyproject(tmp_path):
    old = re.sub(r"^(groups|markers) = .*\n", "", (SAMPLES / "poetry/poetry.lock").read_text(), flags=re.M)
    lock = written(tmp_path, "poetry.lock", old)
    shutil.copy(SAMPLES / "poetry/pyproject.toml", tmp_path)
    assert pins(read(lock)) == SHOP
    assert pins(read(lock, "3.8.18", extras=("new",))) - SHOP == {"zipp==3.20.2", "six==1.16.0"}


def test_pylock_markers_see_groups_and_extras_and_a_version_may_be_left_out(tmp_path):
    entry = '[[packages]]\nname = "{0}"\nmarker = "{1}"\nwheels = [{{ path = "{0}-1.5-py3-none-any.whl", {2} }}]\n'
    hashes = 'hashes = { sha256 = "00" }'
    text = 'lock-version = "1.0"\ncreated-by = "x"\nextras = ["gpu"]\ndependency-groups = ["test", "docs"]\n'
    for name, marker in {"a": "'gpu' in extras", "b": "'test' in dependency_groups"}.items():
        text += entry.format(name, marker, hashes)
    lock = written(tmp_path, "pylock.ci.toml", text)
    assert pins(read(lock)) == {"b==1.5"}
    assert pins(read(lock, extras=("gpu",), groups=("docs",))) == {"a==1.5"}


def test_includes_nest_from_the_including_file_and_constraints_install_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("FLASK", "2.2.2")
    written(tmp_path, "sub/base.txt", "flask==${FLASK}\n-c../limits.txt\n")
    written(tmp_path, "limits.txt", "numpy==1.26.0\n")
    state = read(written(tmp_path, "all.txt", "--requirement=sub\\base.txt\npandas>=2 # any\n-r sub/base.txt"))
    assert (state.requirements, state.constraints) == (("flask==2.2.2", "pandas>=2"), ("numpy==1.26.0",))
    assert pins(state) == {"flask==2.2.2"}


def test_vcs_url_and_path_requirements_are_carried_along(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "never-stored")
    written(tmp_path, "pyproject.toml", '[project]\nname = "app"\noptional-dependencies = { t = ["six==1.16.0"] }\n')
    lines = [
        "-e git+ssh://git@git.example/a.git@v1#egg=a",
        "b[x] @ https://${TOKEN}@files.example/b.zip ; python_version > '3'",
        "https://files.example/c-1.0-py3-none-any.whl",
        "git+https://git.example/unnamed",
        "-e .[t]",
        "./vendor/old[fast]",
        "d @ file:///wheels/d-1-py3-none-any.whl",
    ]
    state = read(written(tmp_path, "requirements.txt", "\n".join(lines)))
    assert pins(state) == {
        "a @ git+ssh://git@git.example/a.git@v1",
        "b @ https://${TOKEN}@files.example/b.zip",
        "c @ https://files.example/c-1.0-py3-none-any.whl",
        "six==1.16.0",
    }
    assert "git+https://git.example/unnamed" in state.requirements
    assert state.locals == (
        Local("."),
        Local("vendor/old", ("fast",), declared=False),
        Local("/wheels/d-1-py3-none-any.whl", declared=False),
    )


def test_pyproject_follows_included_groups_its_own_extras_and_workspace_members(tmp_path):
    written(tmp_path, "libs/core/pyproject.toml", '[project]\nname = "core"\ndependencies = ["e"]\n')
    text = """[project]
name = "app"
dependencies = ["core", "tool"]
optional-dependencies = { test = ["app[more]"], more = ["a", "app[test]"], unused = ["z"] }
[dependency-groups]
dev = ["b", { include-group = "Lint" }]
lint = ["c", { include-group = "dev" }]
[tool.uv]
constraint-dependencies = ["d<2"]
workspace = { members = ["libs/*"] }
sources = { core = { workspace = true }, tool = { git = "git@git.example:tool", tag = "v2" } }
"""
    state = read(written(tmp_path, "pyproject.toml", text))
    assert sorted(state.requirements) == ["a", "b", "c", "e", "tool @ git+ssh://git@git.example/tool@v2"]
    assert (state.constraints, state.locals) == (("d<2",), (Local("libs/core"),))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("^1.2.3", ["<2,>=1.2.3"]),
        ("^0.2.3", ["<0.3,>=0.2.3"]),
        ("^0.0", ["<0.1,>=0.0"]),
        ("~1.2.3", ["<1.3,>=1.2.3"]),
        ("~1", ["<2,>=1"]),
        (">= 1.2 < 2 || 3.*", ["<2,>=1.2", "==3.*"]),
        ("*", [""]),
    ],
)
def test_poetry_constraints_mean_what_poetry_documents(typed, meant):
    assert [",".join(sorted(map(str, each))) for each in alternatives(typed, None)] == meant


def test_the_files_tell_their_python(tmp_path):
    header = "#    uv pip compile --python-version 3.9 requirements.in\nsix==1.16.0\n"
    assert python_named(side(written(tmp_path, "requirements.txt", header))) == "3.9"
    assert python_named(side(SAMPLES / "pipenv/Pipfile.lock")) == "3.10"
    [([allowed], _)] = pythons_allowed(side(SAMPLES / "poetry/poetry.lock"))
    assert "3.8.1" in allowed and "3.7.9" not in allowed


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("requirements.txt", "six==1.16.0\n\nflask=2.2\n", 3, "`flask=2.2` is not a requirement"),
        ("requirements.txt", "# top\nsix==1 \\\n  --hash=sha256:12\n", 2, "is not a hash"),
        ("requirements.txt", "six==1\nSix==2\n", 2, "requirements.txt, line 1) on Python"),
        ("requirements.txt", "six\n-r requirements.txt\n", 2, "includes itself"),
        ("requirements.txt", "-r gone.txt\n", 1, "`gone.txt` is missing"),
        ("requirements.txt", "--frobnicate\n", 1, "is not an option"),
        ("uv.lock", "version = 1\n<<<<<<< HEAD\nrevision = 2\n", 2, "a merge conflict"),
        ("uv.lock", "# new\nversion = 7\n", 2, "version 7 of uv.lock is unknown"),
        ("uv.lock", 'version = 1\n[[package]]\nname = "a"\nsource = {}\n[[package]]\nname = "b"\n', 5, "`source` is"),
        ("poetry.lock", '[[package]]\nname = "a"\nversion = 1\n[metadata]\n', 3, "`version` has a value"),
        ("pylock.toml", 'lock-version = "1.0"\ncreated-by = "x"\n\n[[packages]]\nname = "a"\n', 4, "packages"),
        ("Pipfile.lock", '{\n"_meta": {},\n"default": {\n"a": {"version": "==one"}}}', 4, "not a version of a"),
        ("Pipfile.lock", '{\n"_meta": {},\n}', 3, "this is not JSON"),
        ("pyproject.toml", '[project]\nname = "a"\ndependencies = [\n"ok",\n"not ok",\n]\n', 5, "not a requirement"),
        ("Cargo.lock", 'version = 3\n[[package]]\nname = "a"\n', 1, "unknown"),
        ("pdm.lock", '[metadata]\nlock_version = "5.0"\n', 2, "version 5.0 of pdm.lock is unknown"),
        ("package-lock.json", '{"name": "a"}', 1, "unknown"),
        ("environment.yml", "name: a\n", 1, "unknown"),
    ],
)
def test_a_malformed_or_unknown_file_is_refused_with_its_name_and_line(name, text, line, cause, tmp_path):
    with pytest.raises(BadInput) as refusal:
        read(written(tmp_path, name, text))
    lines = (line, line - 1) if "JSON" in cause else (line,)  # Python 3.13 names the comma before it.
    assert any(f"{name}, line {number}: " in refusal.value.cause for number in lines)
    assert cause in refusal.value.cause and refusal.value.next_step


scraps = st.sampled_from(["", '"x"', "1", "[]", "{}", "[1]", '""', "\\", ";", "@", "[", "://[", "-e ", "é", "=", "\n"])


@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.sampled_from([*FILES, "uv/pyproject.toml", "poetry/pyproject.toml"]), st.data())
def test_a_damaged_file_is_read_or_refused_and_never_gives_a_traceback(name, data):
    words = re.findall(r'"[^"\n]*"|\w+|.', (SAMPLES / name).read_text(), re.S)
    for _ in range(data.draw(st.integers(1, 3))):
        words[data.draw(st.integers(0, len(words) - 1))] = data.draw(scraps | st.sampled_from(words))
    damaged = Side((Document(Disk(), SAMPLES / name, name, "".join(words)),), (SAMPLES / name).parent)
    try:
        pythons_allowed(damaged), python_named(damaged)
        state = read_side(damaged, Target("3.10.13", "x86_64-manylinux_2_36"), Selection())
    except BadInput as refusal:
        assert ", line " in refusal.cause
    else:
        assert len({pin.name for pin in state.pins}) == len(state.pins)
