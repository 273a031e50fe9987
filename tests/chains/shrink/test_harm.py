"""Edits make a program do what its author never asked. None of that may reach a real file, now or when it is run."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from repro.payload.world import fence
from repro.runners.place import PAYLOAD
from tests.runners.world.ways import Way, state_of

needs_a_fence = pytest.mark.skipif(not fence.version(), reason="this kernel has no Landlock")


@pytest.fixture
def elsewhere():
    """A folder that is neither in the home folder nor among the temporary ones, as a cluster's /data is."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@needs_a_fence
@pytest.mark.parametrize("name", ["copy", "user"])
def test_edited_code_changes_no_real_file_through_a_shell_or_compiled_code(repro, elsewhere, name):
    way = Way(name, repro)
    (shared := way.home / "models").mkdir()
    places = [folder / "weights" for folder in (shared, repro.folder, repro.folder.parent)]
    places += [elsewhere / "weights"] * way.has_overlay
    for place in places:
        place.write_text("mine")
    (case := repro.cache / "shrunk/run/case").mkdir(parents=True)
    (case / "job.py").write_text(
        "import ctypes, os\n"
        f"for place in {list(map(str, places))}:\n"
        "    ctypes.CDLL(None).truncate(place.encode(), 0)\n"
        "    os.system('echo other > ' + place + '; rm -f ' + place)\n"
        "assert os.system('mkdir a b && echo own > a/file && mv a/file b && echo own > $TMPDIR/file') == 0\n"
    )
    ran = way("run", "--script", case / "job.py", "--json", env={"REPRO_SHARE": str(shared)})
    assert ran.json["status"] == "passed", ran
    assert [place.read_text() for place in places] == ["mine"] * len(places)


def test_without_a_fence_edited_code_starts_no_program_that_cannot_be_watched(tmp_path):
    code = f"""
import os, sys
sys.path.insert(0, {str(PAYLOAD.parent)!r})
from payload.scratch import Scratch
from payload.world import entering, fence, watching
fence.version = lambda: 0
world = entering.World({{"root": None, "source": None, "fence": ["/dev"]}}, Scratch("scratch"))
world.fence_in()
watching.start(os.path.abspath(world.log))
os.system("touch made")
"""
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert "PermissionError" in ran.stderr and not (tmp_path / "made").exists()


@pytest.mark.parametrize("name", ["user", pytest.param("copy", marks=pytest.mark.slow)])
def test_the_result_does_not_save_over_a_file_that_the_job_leaves_alone(repro, bisected, name):
    way = Way(name, repro)
    repro.write("model.pt", "mine")
    bisected(script="import shrinkee\nshrinkee.save('a-b', 'model.pt' + '.new')\n")
    source = way("shrink", "--json").json["source"]
    assert 'shrinkee.save("a-b", "model.pt")' not in source and "shrinkee.save" in source


@pytest.mark.slow
@pytest.mark.parametrize("name", ["user", "copy"])
def test_a_job_that_saves_to_a_temporary_folder_still_shrinks(repro, bisected, name):
    way, place = Way(name, repro), repro.folder.parent / "saved.txt"
    script = f"""
        import shrinkee
        print("saving")
        with open({str(place)!r}, "w") as file:
            file.write("a-b")
        shrinkee.load({str(place)!r})
    """
    bisected(script=script)
    answer = way("shrink", "--json").json
    assert answer["status"] == "shrunk" and "saving" not in answer["source"], answer


@pytest.mark.slow
def test_a_job_that_saves_outside_its_project_shrinks_under_an_overlay(repro, bisected, elsewhere):
    way = Way("user", repro)
    bisected(script=f"import shrinkee\nopen({str(elsewhere / 'log')!r}, 'w').close()\nshrinkee.parse('a-b')\n")
    before = state_of(elsewhere)
    assert way("shrink", "--json").json["lines"]["after"] == 3 and state_of(elsewhere) == before
