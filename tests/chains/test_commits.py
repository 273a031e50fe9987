"""The commit search through the command, on each shape of history."""

import shutil
from datetime import UTC, datetime

import pytest

from tests.command_line import OWN_PYTHON
from tests.repositories import Repository, project, pyproject

CODE = "src/demo/__init__.py"
GOOD, BAD = "def answer():\n    return 42\n", "def answer():\n    return 42 // 0\n"
HOME = "Project-URL: Source, https://github.com/example/demo\n"


class Demo(Repository):
    """A repository whose releases go to the index, and the command pointed at both."""

    def __init__(self, path, index, repro):
        super().__init__(path, datetime(2024, 1, 1, tzinfo=UTC))
        self.index, self.repro = index, repro
        repro.write("check.py", "import demo\nassert demo.answer() == 42\n")
        self.commit("Start", project("demo", "0.9", GOOD))

    def work(self, count=1):
        """Commits that change the package and not its behaviour."""
        return [self.commit("Work", {f"src/demo/m{self.now:%j%H}.py": "\n"}) for _ in range(count)][-1]

    def release(self, version, tagged=True, requires=(), instead=None):
        commit = self.commit(f"Release {version}", {"pyproject.toml": pyproject("demo", version, requires)})
        if tagged:
            self.tag(f"v{version}")
        source = self.path / "src"
        files = {path.relative_to(source).as_posix(): path.read_text() for path in source.rglob("*.py")}
        date = f"{self.now:%Y-%m-%d}"
        self.index.add("demo", version, files=files | (instead or {}), date=date, requires=requires, metadata=HOME)
        return commit

    def flags(self, repo=None):
        return ["--script", "check.py", "--package", "demo", "--python", OWN_PYTHON, "--repo", repo or self.path]

    def bisect(self, good="1.0", bad="1.1", repo=None):
        ends = [*(["--good", good] if good else []), "--bad", bad]
        return self.repro.json("bisect", *self.flags(repo), *ends, "--confirm", "2")


@pytest.fixture
def demo(tmp_path, index, repro):
    return Demo(tmp_path / "demo", index, repro)


def culprit(result):
    return result["culprit"] and result["culprit"]["point"]


def evidence(result):
    return {row["label"]: row["text"] for row in result["evidence"]}


def test_the_answer_has_the_commit_its_pull_request_and_its_hunk(demo):
    demo.release("1.0")
    parent = demo.work(2)
    docs = [demo.commit("Docs", {"docs/a.md": str(n)}) for n in range(3)]
    broken = demo.commit("Divide (#12)", {CODE: BAD, "src/demo/aside.py": "A = 1\n", "docs/a.md": ""})
    docs += [demo.commit("Tests", {"tests/a.py": str(n)}) for n in range(3)]
    demo.release("1.1")
    result = demo.bisect()
    assert [(stage["axis"], stage["before"], stage["after"]) for stage in result["stages"]] == [
        ("release", "1.0", "1.1"),
        ("commit", parent, broken),
    ]
    assert culprit(result) == broken
    assert not {trial["point"] for trial in result["trials"]} & set(docs)
    assert sorted(trial["point"] for trial in result["trials"] if trial["axis"] == "release") == ["1.0", "1.1"]
    facts = result["commit"]
    assert (facts["subject"], facts["date"][:10]) == ("Divide (#12)", "2024-01-01")
    assert facts["pull_request"] == "https://github.com/example/demo/pull/12"
    assert [(hunk["file"], "+    return 42 // 0" in hunk["text"]) for hunk in facts["hunks"]] == [(CODE, True)]


def test_tags_on_release_branches_are_searched_from_where_they_part(demo):
    demo.branch("release-1.0")
    demo.release("1.0")
    demo.switch("main")
    demo.work()
    broken = demo.commit("Break", {CODE: BAD})
    demo.branch("release-1.1")
    demo.release("1.1")
    assert culprit(demo.bisect()) == broken


def test_a_cherry_pick_in_a_patch_release_names_its_original(demo):
    demo.release("1.0")
    demo.work()
    original = demo.commit("Break (#5)", {CODE: BAD})
    demo.branch("release", "v1.0")
    picked = demo.cherry_pick(original)
    demo.release("1.0.1")
    result = demo.bisect("1.0", "1.0.1")
    assert (culprit(result), result["commit"]["original"]) == (picked, original)


@pytest.mark.slow
def test_a_fix_that_never_left_the_release_branch_is_named_as_a_fix(demo):
    demo.commit("Break", {CODE: BAD})
    demo.branch("release")
    fix = demo.commit("Fix", {CODE: GOOD})
    demo.release("1.0")
    demo.switch("main")
    demo.release("1.1")
    result = demo.bisect()
    assert (culprit(result), result["stages"][-1]["find"]) == (fix, "fix")
    assert "only on the branch of 1.0, and 1.1 lacks it" in evidence(result)["note"]


def test_the_search_goes_inside_the_guilty_merge(demo):
    demo.release("1.0")
    demo.branch("topic")
    demo.work()
    broken = demo.commit("Break", {CODE: BAD})
    demo.work()
    demo.switch("main")
    demo.work()
    merge = demo.merge("topic", "Merge pull request #9 from someone/topic")
    demo.release("1.1")
    result = demo.bisect()
    assert (culprit(result), result["stages"][-1]["merges"]) == (broken, [merge])
    assert result["commit"]["pull_request"].endswith("/pull/9")


def test_a_merge_whose_parents_both_pass_is_the_culprit_itself(demo):
    demo.release("1.0")
    demo.branch("topic")
    demo.work()
    demo.switch("main")
    demo.work()
    merge = demo.merge("topic", files={CODE: BAD})
    demo.release("1.1")
    result = demo.bisect()
    assert culprit(result) == merge and "from merging them" in evidence(result)["merge"]


def test_commits_that_do_not_import_leave_a_range(demo):
    demo.release("1.0")
    before = demo.work()
    hidden = [demo.commit("Half", {CODE: "import missing\n"}), demo.commit("Whole", {CODE: BAD})]
    demo.release("1.1")
    result = demo.bisect()
    stage = result["stages"][-1]
    assert (result["status"], culprit(result), stage["before"], stage["candidates"]) == ("range", None, before, hidden)
    assert "No module named 'missing'" in evidence(result)["skipped"]


def test_a_change_outside_the_expected_paths_is_not_blamed_on_its_neighbour(demo):
    using = "try:\n    from extra import answer\nexcept ImportError:\n    answer = lambda: 42\n"
    demo.commit("Use", {CODE: using})
    demo.release("1.0")
    demo.work()
    broken = demo.commit("Add a package", {"src/extra/__init__.py": BAD})
    demo.commit("Docs", {"README.md": ""})
    demo.commit("Move it in", {"src/extra/__init__.py": None, CODE: BAD})
    demo.release("1.1")
    assert culprit(demo.bisect()) == broken


def test_each_commit_gets_its_own_requirements(demo, index):
    index.add("base", "1.0", date="2023-01-01")
    index.add("base", "2.0", date="2023-02-01")
    demo.commit("Use", {CODE: "import base\nassert base.VERSION == '1.0'\n" + GOOD})
    demo.release("1.0", requires=["base<2"])
    moved = "import base\nassert base.VERSION == '2.0'\n"
    broken = demo.commit("Move on", {CODE: moved + BAD, "pyproject.toml": pyproject("demo", "1.0", ["base>=2"])})
    demo.release("1.1", requires=["base>=2"])
    assert culprit(demo.bisect()) == broken


@pytest.mark.slow
def test_without_tags_a_release_branch_that_is_gone_still_leads_to_the_commit(demo):
    demo.work(9)
    demo.release("1.0", tagged=False)
    demo.commit("Open", {"pyproject.toml": pyproject("demo", "1.1.dev0")})
    cut = demo.work()
    demo.work(3)
    broken = demo.commit("Break", {CODE: BAD})
    demo.branch("gone", cut)
    demo.cherry_pick(broken)
    demo.release("1.1", tagged=False)
    demo.switch("main")
    demo.git("branch", "--delete", "--force", "gone")
    result = demo.bisect()
    assert culprit(result) == broken and "1.1 has no tag" in evidence(result)["mapped"]


def test_a_release_that_differs_from_its_commit_blames_no_commit(demo):
    demo.release("1.0")
    demo.work()
    demo.release("1.1", instead={"demo/__init__.py": BAD})
    result = demo.bisect()
    assert culprit(result) == "1.1" and "how the release was built" in evidence(result)["commit"]
    assert "1.0 passed 2 of 2 runs, 1.1 failed 2 of 2" in evidence(result)["checked"]


def test_a_shallow_clone_is_searched_whole(demo, tmp_path):
    demo.release("1.0")
    broken = demo.commit("Break", {CODE: BAD})
    demo.release("1.1")
    assert culprit(demo.bisect(repo=demo.clone(tmp_path / "shallow", "--depth=1").path)) == broken


def test_a_repository_out_of_reach_leaves_the_release_as_the_answer(demo):
    demo.release("1.0")
    demo.commit("Break", {CODE: BAD})
    demo.release("1.1")
    result = demo.repro.json("bisect", *demo.flags()[:-2], "--commits", "--good", "1.0", "--confirm", "2")
    assert culprit(result) == "1.1"
    assert "https://github.com/example/demo is not mirrored here" in evidence(result)["commit"]


@pytest.mark.slow
def test_refs_are_ends_in_either_order_and_the_good_one_may_be_left_out(demo):
    demo.tag("v1.0")
    demo.work(2)
    broken = demo.commit("Break", {CODE: BAD})
    demo.work(2)
    demo.tag("v1.1")
    fix = demo.commit("Fix", {CODE: GOOD})
    demo.work()
    assert culprit(demo.bisect("v1.0", "v1.1", demo.url)) == broken
    assert culprit(demo.bisect(None, "main~2")) == broken
    result = demo.bisect("main", broken[:9])
    assert (culprit(result), result["stages"][-1]["find"]) == (fix, "fix")


def test_run_tells_whether_a_branch_a_pull_request_or_a_working_folder_fixes_it(demo):
    demo.commit("Break", {CODE: BAD})
    demo.branch("proposal")
    demo.commit("Fix", {CODE: GOOD})
    demo.pull_request(3)
    demo.switch("main")
    demo.write({CODE: GOOD + "# mine\n"})
    points = ("main", "#3", demo.path)
    assert [demo.repro("run", *demo.flags(), "--at", point).status for point in points] == [1, 0, 0]
    assert demo.git("status", "--short") == f"M {CODE}"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--good", "mian"], "Did you mean main?"),
        (["--good", "HEAD", "--bad", "main"], "are both"),
        (["--good", "main", "--bad", "./nowhere"], "is not a folder"),
        (["--repo", "nowhere"], "does not exist"),
        (["--hold", "src/demo/init.py"], "Did you mean src/demo/__init__.py?"),
    ],
)
def test_a_wrong_ref_or_repository_is_bad_input(demo, flags, message):
    ran = demo.repro("bisect", *demo.flags(), *flags)
    assert ran.status == 2 and message in ran.err


@pytest.mark.index
@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
@pytest.mark.slow
def test_a_c_extension_is_built_for_each_commit_that_is_tried(tmp_path, real_repro):
    source = (
        "#include <Python.h>\n"
        'static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};\n'
        "PyMODINIT_FUNC PyInit_fast(void) {\n"
        "    PyObject *made = PyModule_Create(&module);\n"
        '    PyModule_AddIntConstant(made, "ANSWER", %s);\n'
        "    return made;\n}\n"
    )
    setup = "from setuptools import *\nsetup(name='fast', version='1', ext_modules=[Extension('fast', ['fast.c'])])\n"
    repository = Repository(tmp_path / "fast")
    good = repository.commit("Start", {"setup.py": setup, "fast.c": source % 42})
    docs = repository.commit("Docs", {"README.md": ""})
    broken = repository.commit("Break", {"fast.c": source % 41})
    real_repro.write("check.py", "import fast\nassert fast.ANSWER == 42\n")
    flags = ["--script", "check.py", "--package", "fast", "--python", OWN_PYTHON, "--repo", repository.path]
    variables = {"REPRO_CACHE_DIR": str(tmp_path / "cache")}
    result = real_repro.json("bisect", *flags, "--good", good, "--bad", broken, "--confirm", "2", env=variables)
    assert culprit(result) == broken
    assert docs not in {trial["point"] for trial in result["trials"]}


def test_a_commit_that_does_not_build_is_a_skip_with_the_backends_error(demo):
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    demo.commit("Typo", {"pyproject.toml": system, "backend.py": "raise SystemExit('fast.c:5: error: expected )')"})
    ran = demo.repro("run", *demo.flags(), "--at", "main")
    assert ran.status == 125 and "it does not build: fast.c:5: error" in ran.out


def test_a_password_in_the_repositorys_url_is_kept_nowhere(demo):
    ran = demo.repro("run", *demo.flags("http://me:hunter2secret@127.0.0.1:1/demo"), "--at", "main")
    stored = b"".join(path.read_bytes() for path in demo.repro.cache.rglob("*") if path.is_file())
    assert ran.status == 2 and "hunter2" not in ran.out + ran.err and b"hunter2" not in stored


@pytest.mark.slow
def test_a_merge_that_brings_back_an_old_failure_is_the_culprit(demo):
    start = demo.commit("Break", {CODE: BAD})
    demo.commit("Fix", {CODE: GOOD})
    good = demo.work()
    demo.branch("stale", start)
    demo.work()
    demo.switch("main")
    merge = demo.merge("stale", files={CODE: BAD})
    result = demo.bisect(good, "main")
    assert culprit(result) == merge and f"started at {start[:10]}" in evidence(result)["merge"]


@pytest.mark.slow
def test_without_tags_a_good_release_that_was_patched_leads_further_back(demo):
    demo.work(9)
    broken = demo.commit("Break", {CODE: BAD, "pyproject.toml": pyproject("demo", "1.0.dev0")})
    demo.work(2)
    demo.branch("gone")
    demo.commit("Patch", {CODE: GOOD + "# patched\n"})
    demo.release("1.0", tagged=False)
    demo.switch("main")
    demo.git("branch", "--delete", "--force", "gone")
    demo.work()
    demo.release("1.1", tagged=False)
    assert culprit(demo.bisect()) == broken
