import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
from uv import find_uv_bin

from repro.envs import interpreters
from tests.command_line import CHECKOUT, OWN_PYTHON, CommandLine
from tests.reports import runs
from tests.repositories import Repository


def alone(repro, side, python=sys.executable, **given):
    """Runs a side as its README says, on a machine that has only uv and Python, and an empty cache."""
    tools = repro.folder.parent / "tools"
    if not tools.exists():
        tools.mkdir()
        (tools / "uv").symlink_to(find_uv_bin())
        (tools / "python3").symlink_to(os.path.realpath(python))
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(("REPRO", "VIRTUAL", "PYTEST"))
    }
    variables |= {name: value for name, value in repro.variables.items() if name.startswith("UV_") and value}
    variables |= {"PATH": f"{tools}:/usr/bin:/bin", "UV_CACHE_DIR": str(tools / "cache"), **given}
    command = ["sh", "reproducer/reproduce.sh", side]
    done = subprocess.run(command, cwd=repro.folder, env=variables, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def texts(folder):
    found = {str(file.relative_to(folder)): file for file in folder.rglob("*") if file.is_file()}
    return {name: file.read_text() for name, file in found.items() if file.suffix != ".zip"}


def test_a_pair_reproduces_with_only_uv_and_replays(repro, index):
    runs.releases(repro, index)
    told = repro("export", env={"MY_TOKEN": runs.TOKEN})
    assert (told.status, "Reproduced: demo 1.4 passes and demo 1.5 fails as recorded" in told.out) == (0, True), told
    assert (
        "the first release that fails" in repro("report").out and len(repro("report", "--list").out.splitlines()) == 1
    )
    files = texts(repro.folder / "reproducer")
    assert "It passes." in files["README.md"]
    assert {"README.md", "Dockerfile", "scenario.yaml", "good.txt", "bad.txt", "project/check.py"} <= set(files)
    assert re.search(r"demo==1\.5 \\\n +--hash=sha256:", files["bad.txt"])
    private = "|".join(map(re.escape, (runs.TOKEN, "/home/ada", str(repro.folder.parent), index.root)))
    assert [name for name, text in files.items() if re.search(private, text)] == []
    assert "-e MY_TOKEN" in files["README.md"]

    assert alone(repro, "good")[0] == 0
    status, output = alone(repro, "bad")
    assert (status, "this is rank 1" in output, "ValueError: no spin" in output) == (1, True, True)
    shutil.rmtree(repro.cache)
    (repro.folder / "check.py").unlink()
    replayed = repro("replay", "reproducer", env={"MY_TOKEN": runs.TOKEN})
    assert (replayed.status, replayed.out.splitlines()[0]) == (
        0,
        "Reproduced: demo 1.4 passes and demo 1.5 fails as recorded",
    )


@pytest.mark.slow
def test_replay_tells_another_failure_and_no_failure_from_the_recorded_one(repro, index):
    runs.releases(repro, index)
    told = repro("export", "--no-check")
    assert not re.search(
        "passes\\.|passes\\)|fails with", told.out + (repro.folder / "reproducer/README.md").read_text()
    )
    index.add("demo", "3.0", "def spin():\n    raise KeyError('other')")
    for version, told in (("3.0", "fails in another way: KeyError"), ("1.0", "passes")):
        repro.write("reproducer/bad.txt", f"demo=={version}\n")
        replayed = repro("replay", "reproducer")
        assert (replayed.status, f"Not reproduced: demo 1.5 {told}" in replayed.out) == (1, True), replayed


@pytest.mark.slow
def test_a_commit_travels_with_the_reproducer(repro, index):
    runs.commits(repro, index)
    told = repro("export", "--no-check").out
    assert "3 files of yours" in told and "1 of the project, 2 of the package demo" in told, told
    for gone in (repro.cache, repro.folder.parent / "demo"):
        shutil.rmtree(gone)
    assert "demo/note.py" in zipfile.ZipFile(repro.folder / "reproducer/built/bad/demo.zip").namelist()
    assert [alone(repro, side)[0] for side in ("good", "bad")] == [0, 1]
    assert repro("replay", "reproducer", env={"MY_TOKEN": runs.TOKEN}).status == 0


@pytest.mark.slow
@pytest.mark.parametrize("run", [runs.matrix, runs.single, runs.bump, runs.flaky, runs.metric, runs.interrupted])
def test_every_kind_of_run_exports_and_replays(repro, index, run):
    run(repro, index)
    assert repro("export").status == 0
    replayed = repro("replay", "reproducer", env={"MY_TOKEN": runs.TOKEN} if run is not runs.bump else None)
    assert replayed.status == 0, replayed


@pytest.mark.slow
def test_each_side_of_a_setting_has_its_own_value(repro, index):
    path = runs.scenario(repro, index, "")
    repro.write("check.py", "import os\nassert os.environ.get('WORLD_SIZE', '1') == '1', 'too many'\n")
    assert repro("bisect", path, "--setting", "world_size", "--good", "1", "--bad", "2", "--confirm", "1").status == 0
    repro("export")
    assert [alone(repro, side)[0] for side in ("good", "bad")] == [0, 1]
    assert repro("replay", "reproducer").status == 0


@pytest.mark.slow
def test_only_the_files_that_the_script_uses_are_taken_and_credentials_never(repro, index):
    index.series("demo", [runs.GOOD])
    used = {"pyproject.toml": "", "jobs/local/__init__.py": "from .deep import X", "jobs/local/deep.py": "X = 1"}
    used |= {
        "jobs/data/rows.csv": "see /home/ada/rows",
        "jobs/.env": "KEY=1",
        "notes.txt": "private",
        "jobs/other.py": "",
    }
    for name, text in used.items():
        repro.write(name, text)
    uses = "import local, os\nopen('data/rows.csv'), os.path.exists('.env') and open('.env')\n"
    repro.write("jobs/check.py", f"{uses}raise KeyError(local.X)\n")
    repro("run", repro.write("jobs/job.yaml", f"script: check.py\npackages: demo\npython: '{OWN_PYTHON}'"))
    repro.write("jobs/check.py", uses)
    told = repro("export").out
    files = texts(repro.folder / "reproducer/project")
    taken = ("check.py", "local/__init__.py", "local/deep.py", "data/rows.csv", "reproducer-scenario.yaml")
    assert set(files) == {f"jobs/{name}" for name in taken}
    assert files["jobs/data/rows.csv"] == "see ~/rows"
    assert all(part in told for part in ("jobs/.env", "jobs/data/rows.csv", "has changed since the run"))
    assert "KeyError: 1" in alone(repro, "bad")[1]
    assert repro("replay", "reproducer").status == 0


def test_the_files_that_were_read_are_taken_however_they_were_found_and_no_others(repro, tmp_path):
    Repository(repro.folder).write({".gitignore": "data/\n", "job.json": '"data/big.bin"', "private.txt": "mine"})
    Repository(repro.folder).write(
        {"data/big.bin": bytes(9 << 20), "data/other.bin": "", "shards/0": "", "empty/a": ""}
    )
    (repro.folder / "empty/a").unlink()
    (tmp_path / "far.txt").write_text("far")
    (repro.folder / "linked.txt").symlink_to(tmp_path / "far.txt")
    script = """
        import json, os
        size = len(open(json.load(open("job" + ".json")), "rb").read())
        raise ValueError(size, os.listdir("sha" + "rds"), os.listdir("em" + "pty"), open("linked" + ".txt").read())
    """
    repro("run", "--script", repro.write("check.py", script))
    told = repro("export")
    assert (told.status, "Reproduced" in told.out, "5 files of yours" in told.out) == (0, True, True), told
    assert "lead out of the project: linked.txt" in told.out and "replaced" not in told.err
    taken = {"check.py", "job.json", "data/big.bin", "shards/0", "linked.txt"}
    assert set(texts(repro.folder / "reproducer/project")) == taken


def test_a_reproducer_that_does_not_reproduce_says_so_and_claims_nothing(repro):
    repro.write("size.txt", "3")
    repro("run", "--script", repro.write("check.py", "assert open('size.txt').read() == '4'"))
    repro.write("size.txt", "4")
    told = repro("export")
    assert (told.status, told.out.splitlines()[0]) == (1, "Wrote reproducer, but it does not reproduce"), told
    readme = (repro.folder / "reproducer/README.md").read_text()
    assert "did not reproduce" in readme and "It fails" not in readme


@pytest.mark.slow
def test_with_no_run_named_this_projects_is_taken_or_else_it_is_said_whose(repro):
    def within(name):
        (folder := repro.folder / name).mkdir(parents=True, exist_ok=True)
        return CommandLine(folder, repro.variables)

    repro.write("public/pyproject.toml", "")
    ids = [
        within(name).json("run", "--script", repro.write(f"{name}/check.py", f"raise ValueError({name!r})"))["run"]
        for name in ("public/jobs", "private")
    ]
    assert "ValueError: private" in within("public")("report", ids[1]).out
    own = within("public")("report")
    assert ("ValueError: public/jobs" in own.out, own.err) == (True, "")
    assert within("public")("export", "--no-check").out.startswith("Wrote")
    assert "private" not in "".join(texts(repro.folder / "public/reproducer").values())
    whose = f"This project has no run. Taking the newest of all, which was started in {repro.folder / 'private'}."
    assert within("other")("export", "--no-check").out.startswith(whose)
    assert within("other")("report").err.startswith(whose)


def test_a_secret_among_the_arguments_is_nowhere_and_the_host_can_give_it_back(repro):
    secrets = ("hunter2", "correct-horse", "battery-staple")
    repro.write("check.py", "import sys\nprint(sys.argv)\nassert len(sys.argv[2]) != 7, 'refused ' + sys.argv[2]\n")
    words = ("python", "check.py", "--password", secrets[0], f"--token={secrets[1]}", f"API_KEY={secrets[2]}")
    asked = [("run", "--", *words), ("report",), ("report", "--html"), ("export",)]
    shown = [repro(*arguments) for arguments in asked]
    assert [ran.status for ran in shown] == [1, 0, 0, 0] and "did not reproduce without REPRO_SECRET_1" in shown[3].out
    stored = [*texts(repro.folder).values(), *texts(repro.cache / "journals").values(), *map(repr, shown)]
    assert [text for text in stored if any(secret in text for secret in secrets)] == []
    assert repro("replay", "reproducer", env={"REPRO_SECRET_1": secrets[0]}).status == 0
    assert [alone(repro, "bad", REPRO_SECRET_1=given)[0] for given in (secrets[0], "other")] == [1, 0]


def test_nothing_is_replaced_unasked_and_a_damaged_folder_is_named(repro, index):
    runs.single(repro, index)
    repro.write("mine/work.txt", "mine")
    assert repro("export", "-o", "mine", "--force").status == repro("export", "-o", ".", "--force").status == 2
    assert texts(repro.folder / "mine") == {"work.txt": "mine"}
    assert [repro("export", "--no-check", *flags).status for flags in ((), (), ("--force",))] == [0, 2, 0]
    manifest = json.loads((repro.folder / "reproducer/reproducer.json").read_text())
    for name, text, told in (
        ("bad.txt", "demo>1", "is not a pin"),
        ("reproducer.json", json.dumps(manifest | {"format": 99}), "newer repro"),
        ("reproducer.json", "{", "is damaged"),
    ):
        repro.write(f"reproducer/{name}", text)
        refused = repro("replay", "reproducer")
        assert (refused.status, told in refused.err) == (2, True), refused


@pytest.mark.slow
@pytest.mark.index
def test_the_gpt2_pair_reproduces_without_repro(real_repro):
    real_repro("bisect", CHECKOUT / "scenarios/gpt2_gloo.yaml", "--good", "4.26.1", "--bad", "4.27.0", "--confirm", "1")
    real_repro("export")
    python = interpreters.find("3.10").path
    assert alone(real_repro, "good", python)[0] == 0
    status, output = alone(real_repro, "bad", python)
    assert (status, "Invalid scalar type" in output) == (1, True)
    shutil.rmtree(real_repro.folder.parent)  # It holds a copy of torch.
