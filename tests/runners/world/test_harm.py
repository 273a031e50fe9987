"""Whatever a script does to files, it sees what it would see by itself, and the user's files stay as they were."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster import Cluster
from tests.docker_base import base_image
from tests.runners.world.ways import Way, state_of

VANDAL = Path(__file__).with_name("vandal.py")
ODD_NAMES = ["data", "a b", "é,:\\", ".hidden", "-x"]


def git(folder, *words):
    settings = "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always"
    subprocess.run(["git", "-C", folder, *settings, *map(str, words)], check=True, capture_output=True)


def fill(folder, chance, count):
    for number in range(count):
        path = folder.joinpath(*chance.choices(ODD_NAMES, k=chance.randrange(3)), f"{number}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(chance.randbytes(chance.randrange(200)))


def large_files(project, chance):
    for name in ("model.ckpt", "data/table.db"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_bytes(chance.randbytes(9_000) * 1_000)


def many_files(project, chance):
    fill(project / "images", chance, 30_000)


def ignored_folders(project, chance):
    git(project, "init")
    (project / ".gitignore").write_text("wandb\n*.ckpt\n")
    fill(project / "wandb", chance, 1_100)


def links(project, chance):
    outside = project.parent / "outside"
    fill(outside, chance, 10)
    (outside / "far.txt").write_text("far")
    fill(project / "linked", chance, 5)
    (project / "near.txt").write_text("near")
    targets = {"in-file": "../near.txt", "in-folder": project / "linked", "out-file": outside / "far.txt"}
    for name, target in (targets | {"out-folder": "../../outside", "out-dangling": outside / "absent"}).items():
        (project / "links" / name).symlink_to(target)


def submodules(project, chance):
    fill(library := project.parent / "library", chance, 10)
    for folder, words in ((library, "init"), (library, "add ."), (library, "commit -m first"), (project, "init")):
        git(folder, *words.split())
    git(project, "submodule", "add", library, "vendor/library")


SHAPES = {shape.__name__: [shape] for shape in (large_files, many_files, ignored_folders, links, submodules)}
SHAPES["mixed"] = [large_files, ignored_folders, links, submodules]
WAYS = ["overlay", "user", "copy", "docker", "dask", "dask-copy"]


def cases():
    for shape in SHAPES:
        for way in WAYS:
            marks = [pytest.mark.docker] * (way == "docker")
            marks += [pytest.mark.slow] * (shape != "mixed" or way == "dask")
            yield pytest.param(way, shape, marks=marks)


def make_project(project, shape, seed):
    chance = random.Random(seed)
    (project / "links").mkdir(parents=True)
    shutil.copy(VANDAL, project)
    fill(project, chance, 30)
    for part in SHAPES[shape]:
        part(project, chance)


def seen_by_itself(folder, shape, seed):
    """The same script on a twin of the project, which it really ruins."""
    make_project(project := folder / "project", shape, seed)
    before = state_of(project)
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    variables = os.environ | {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
    done = subprocess.run(
        [sys.executable, "vandal.py", seed], cwd=project, env=variables, capture_output=True, text=True
    )
    assert done.stderr.startswith("saw ") and state_of(project) != before, done.stderr
    return done.stderr.strip()


@pytest.fixture
def flags(way_name, repro, tmp_path):
    if way_name == "docker":
        base_image()
        yield "--runner", "docker"
    elif way_name.startswith("dask"):
        cluster = Cluster(tmp_path / "cluster", repro.variables | {"REPRO_SHARE": "", "HOME": str(tmp_path / "home")})
        try:
            cluster.add_workers("a", REPRO_OVERLAY=str(int(way_name == "dask")))
            yield "--scheduler", cluster.address
        finally:
            cluster.stop()
    else:
        yield ()


@pytest.fixture
def any_way(way_name, repro):
    return Way(way_name, repro)


@pytest.mark.parametrize(("way_name", "shape"), list(cases()))
def test_random_damage_reaches_neither_the_project_nor_the_home_folder(any_way, flags, shape, tmp_path):
    project, seed = any_way.repro.folder, f"{any_way.name} {shape}"
    make_project(project, shape, seed)
    fill(any_way.home, random.Random(seed), 20)
    any_way.repro.write("../s.yaml", f"script: project/vandal.py\nproject: project\nargs: ['{seed}', '{project}']")
    kept = project, any_way.home, tmp_path / "outside"
    before = state_of(*kept)
    ran = any_way("run", "../s.yaml", "--json", *flags)
    assert state_of(*kept) == before
    if ran.json["status"] == "skipped":  # Without an overlay, it was stopped at the project's real path.
        assert not any_way.has_overlay and "which is not its own" in ran.json["headline"], ran
        any_way.repro.write("../s.yaml", f"script: project/vandal.py\nproject: project\nargs: ['{seed}']")
        ran = any_way("run", "../s.yaml", "--json", *flags)
        assert state_of(*kept) == before
    assert seen_by_itself(tmp_path / "twin", shape, seed) in ran.json["failure"]["summary"], ran
