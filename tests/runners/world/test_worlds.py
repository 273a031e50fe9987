"""What a local trial sees, and where its writes go, with an overlay and without."""

import os
import socket
import subprocess
import sys

import pytest

from tests.runners.world.test_harm import git
from tests.runners.world.ways import Way, rows, state_of

# From 1.2 the cache has a new layout. Each release reads what it wrote itself, but for 1.4, which has the real fault.
CACHING = """
import json, os
MINOR = int(VERSION[2:])
def load(path):
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "w") as file:
            json.dump({"schema": 1} if MINOR in (2, 3) else {}, file)
    return json.load(open(path))["schema"] if MINOR >= 2 else None
"""


def test_a_cache_in_the_home_folder_decides_no_other_trial(index, way):
    index.series("widget", [CACHING] * 5)
    answer = way.bisect("import os, widget\nwidget.load(os.path.expanduser('~/.cache/widget.json'))")
    assert answer["culprit"]["point"] == "1.4"
    assert not os.listdir(way.home)
    assert ("private, nearly empty home" in rows(answer).get("home", "")) != way.has_overlay


def test_a_cache_at_a_fixed_temporary_path_is_each_trials_own_under_an_overlay(index, overlaid, tmp_path):
    index.series("widget", [CACHING] * 5)
    assert overlaid.bisect(f"import widget\nwidget.load('{tmp_path}/state/c.json')")["culprit"]["point"] == "1.4"
    assert not (tmp_path / "state").exists()


def test_a_file_that_passes_between_trials_names_nobody_in_this_run_or_the_next(index, copied, tmp_path):
    index.series("widget", [CACHING] * 5)
    for flags in ((), ("--fresh",)):
        answer = copied.bisect(f"import widget\nwidget.load('{tmp_path}/state/c.json')", *flags)
        assert (answer["status"], answer["culprit"]) == ("inconclusive", None)
        assert f"one trial wrote {tmp_path}/state/c.json, and another read it" in answer["headline"]


def test_a_warm_parent_and_its_ranks_leave_the_home_folder_alone_and_bytecode_is_kept(index, way):
    index.add("torch", "2.5", "import os\nPID = os.getpid()\nopen(os.path.expanduser('~/fonts'), 'w').close()")
    index.series("widget", ["OK = True", "OK = True", "OK = False"])
    code = """
        import torch, widget
        import os, time
        open(os.path.expanduser("~/rank" + os.environ["RANK"]), "x").close()
        while not os.path.exists(os.path.expanduser("~/rank0")):
            time.sleep(0.01)
        assert widget.OK, "broken"
    """
    answer = way.bisect(code, "--with", "torch", "--set", "world_size=2")
    assert answer["culprit"]["point"] == "1.2" and not os.listdir(way.home)
    compiled = {path.parts[-3] for path in way.repro.cache.glob("layers/*/*/__pycache__/__init__.*.pyc")}
    assert compiled == {"torch", "widget"}


@pytest.mark.parametrize("name", ["user", "overlay"])
def test_an_overlay_holds_with_mounts_the_cache_and_the_project_inside_the_home_folder(index, repro, tmp_path, name):
    index.add("widget", "1.0")
    way = Way(name, repro)
    repro.folder = way.home / "my, project: one"
    repro.variables["REPRO_CACHE_DIR"] = str(way.home / ".cache/repro")
    for place in (way.home / "mnt/data", repro.folder / "data"):
        place.mkdir(parents=True)
        way.mounts.append((repro.write(f"{tmp_path}/disk{len(way.mounts)}/rows", "rows").parent, place))
    settings = repro.write("../.widgetrc", "mine")
    code = f"""
        import os, widget
        absolute = {str(settings)!r}, {str(repro.folder / "s.yaml")!r}, widget.__file__
        for path in ("data/rows", "../mnt/data/rows", *absolute):
            before = open(path).read()
            open(path, "a").write("#")
            assert before and open(path).read() == before + "#"
        os.rename("data/rows", "moved")
    """
    before = state_of(tmp_path / "disk0", tmp_path / "disk1")
    ran = way.run(code, "packages: widget")
    assert ran.status == 0, ran
    assert state_of(tmp_path / "disk0", tmp_path / "disk1") == before and settings.read_text() == "mine"
    assert sorted(os.listdir(repro.folder)) == ["check.py", "data", "s.yaml"]
    written = [repro.folder / "s.yaml", *way.home.glob(".cache/repro/layers/*/widget/__init__.py")]
    assert [path.read_text().endswith("#") for path in written] == [False, False]


def test_a_link_that_leaves_the_temporary_and_home_folders_is_covered_too(overlaid, tmp_path):
    far = overlaid.repro.write(f"{tmp_path}/far/rows", "rows")
    overlaid.mounts = [(far.parent, "/srv"), (far.parent, "/opt")]
    (overlaid.repro.folder / "data").symlink_to("/srv")
    (overlaid.home / "deep").symlink_to("/opt")
    code = """
        import os, subprocess
        subprocess.check_call("echo shell > data/rows", shell=True)
        open(os.path.expanduser("~/deep/rows"), "w").write("python")
    """
    assert overlaid.run(code).json["status"] == "passed"
    assert far.read_text() == "rows"


def test_a_commit_in_a_linked_worktree_does_not_reach_its_repository(overlaid, tmp_path):
    main = overlaid.repro.write(f"{tmp_path}/main/file", "").parent
    for words in ("init", "add .", "commit -m first", f"worktree add {overlaid.repro.folder}"):
        git(main, *words.split())
    before = state_of(main)
    code = "import os\nassert not os.system('git add . && git -c user.name=t -c user.email=t@example.org commit -m x')"
    assert overlaid.run(code).json["status"] == "passed"
    assert state_of(main) == before


def test_a_server_is_reached_by_its_socket_and_a_trial_can_make_one_under_a_long_tmpdir(way, tmp_path_factory):
    path, temporary = tmp_path_factory.mktemp("s") / "s", tmp_path_factory.mktemp("long") / ("x" * 60)
    temporary.mkdir()
    code = f"""
        import multiprocessing.connection, socket
        socket.socket(socket.AF_UNIX).connect({str(path)!r})
        with multiprocessing.connection.Listener(family="AF_UNIX") as listener:
            assert len(listener.address) < 100
    """
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        assert way.run(code, env={"TMPDIR": str(temporary)}).json["status"] == "passed"
    assert not os.listdir(temporary)


def test_the_hubs_cache_and_what_the_scenario_shares_are_really_written(way):
    (hub := way.home / ".cache/huggingface/hub").mkdir(parents=True)
    (hub.parent / "token").write_text("login")
    code = """
        import os
        assert open(os.path.expanduser("~/.cache/huggingface/token")).read() == "login"
        assert not os.path.exists(".venv") and not os.path.exists("data/big")
        for path in ("~/.cache/huggingface/hub/blob", "~/.cache/huggingface/token", "~/sets/a", "out/b", "trials.log"):
            open(os.path.expanduser(path), "w").write("trial")
    """
    way.repro.write(".venv/pyvenv.cfg", "")
    way.repro.write("data/big/rows", "")
    assert way.run(code, "share: [~/sets, out, trials.log]\nleave_out: data/big").json["status"] == "passed"
    written = hub / "blob", way.home / "sets/a", way.repro.folder / "out/b", way.repro.folder / "trials.log"
    assert [path.read_text() for path in (*written, hub.parent / "token")] == ["trial"] * 4 + ["login"]


def test_what_is_shared_within_the_project_may_pass_between_trials(index, overlaid):
    index.series("widget", ["OK = True", "OK = False"])
    code = "import widget\nwith open('trials.log', 'a+') as log: log.write('ran')\nassert widget.OK"
    assert overlaid.bisect(code, env={"REPRO_SHARE": "trials.log"})["culprit"]["point"] == "1.1"
    assert "ranran" in (overlaid.repro.folder / "trials.log").read_text()


def test_without_an_overlay_a_write_to_the_real_project_is_refused_and_no_verdict(copied):
    results = copied.repro.write("results.csv", "mine")
    ran = copied.run(f"open({str(results)!r}, 'w')")
    assert ran.status == 125 and f"it writes to {results}" in ran.json["headline"] and results.read_text() == "mine"


def test_a_project_too_large_to_copy_is_refused_with_what_to_leave_out_and_an_overlay_takes_it(way):
    with way.repro.write("data/all.bin", "").open("wb") as sparse:
        sparse.truncate(3 << 30)
    ran = way.run("import os\nassert os.path.getsize('data/all.bin') == 3 << 30")
    if ran.status:  # A file system that has clones takes it too.
        assert ran.status == 2 and "`leave_out: [data]`" in ran.out + ran.err and not way.has_overlay, ran
        assert way.run("pass", "leave_out: [data]").status == 0


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can give a file away")
def test_a_file_of_another_group_can_be_changed_in_a_trial(overlaid):
    os.chown(results := overlaid.repro.write("results.csv", "mine"), 0, 4321)
    assert overlaid.run("open('results.csv', 'a').write('trial')").status == 0
    assert results.read_text() == "mine"


def test_a_trial_cannot_change_its_library_for_later_ones(index, way):
    index.add("widget", "1.0", "OK = False")
    way.run(
        "import importlib, widget\nopen(widget.__file__, 'w').write('OK = True ')\nimportlib.reload(widget)",
        "packages: widget",
    )
    assert way.run("import widget\nassert not widget.OK", "packages: widget").status == 0


def test_an_edit_of_the_library_in_a_shell_works_there_and_nowhere_else(index, way):
    index.add("widget", "1.0", "OK = False")
    way.repro.write("check.py", "import widget\nassert widget.OK")
    edit = 'echo "OK = True" > "$(python -c "import widget; print(widget.__file__)")" && python check.py && : > mine'
    assert way("shell", "--with", "widget", "--", "sh", "-c", edit).status == 0
    (module,) = way.repro.cache.glob("layers/*/widget/__init__.py")
    assert "OK = False" in module.read_text() and (way.repro.folder / "mine").exists()


def test_a_traceback_has_no_frame_of_the_watcher(overlaid):
    answer = overlaid.run("import os\nos.path.getsize('absent')").json
    assert "FileNotFoundError" in answer["output"] and "payload" not in str(answer)


@pytest.mark.parametrize(("edited", "culprit"), [("limit.txt", "1.3"), ("ignored/limit.txt", None)])
def test_an_edit_during_the_run_changes_no_verdict_or_names_nobody(index, overlaid, tmp_path, edited, culprit):
    index.series("widget", [""] * 5)
    git(overlaid.repro.folder, "init")
    overlaid.repro.write(".gitignore", "ignored")
    limit = overlaid.repro.write(edited, "1.3")
    os.mkfifo(gate := tmp_path / "gate")
    code = f"""
        import widget
        assert widget.VERSION < open({edited!r}).read(), "broken"
        if widget.VERSION == "1.0":
            for _ in range(2):
                open({str(gate)!r} + str(_ or "")).read()
    """
    os.mkfifo(f"{gate}1")
    editing = f": > {gate}; printf 1.1 > {limit}; while :; do : > {gate}1; : > {gate}; done"
    with subprocess.Popen(["sh", "-c", editing]) as editor:
        try:
            answer = overlaid.bisect(code, env={"REPRO_SHARE": f"{gate}:{gate}1"})
        finally:
            editor.kill()
    assert limit.read_text() == "1.1" and (answer["culprit"] or {}).get("point") == culprit
    assert culprit or f"{limit} changed during the run" in answer["headline"]


def test_a_rename_that_an_overlay_refuses_to_compiled_code_is_no_failure(overlaid):
    overlaid.repro.write("out/rows", "mine")
    code = """
        import ctypes, os
        assert not ctypes.CDLL(None, use_errno=True).rename(b"out", b"old"), os.strerror(ctypes.get_errno())
    """
    assert overlaid.run(code).status == 0 and (overlaid.repro.folder / "out/rows").exists()


def test_a_file_that_only_a_shell_passes_between_trials_names_nobody(index, copied, tmp_path):
    index.series("widget", ["OK = True", "OK = True", "OK = False"])
    state = tmp_path / "state"
    command = (
        f"[ -f {state} ] || echo made > {state}; sleep 0.05; cat {state}; python -c 'import widget; assert widget.OK'"
    )
    answer = copied("bisect", "--package", "widget", "--good", "1.0", "--json", "--", "sh", "-c", command).json
    assert answer["culprit"] is None and str(state) in answer["headline"]
