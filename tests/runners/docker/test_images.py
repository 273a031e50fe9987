"""Images of rows, and bases from a registry."""

import json
import os
import shutil
import subprocess

import pytest

from repro.envs.lock import Lock, Pin, Target
from repro.runners.docker import layered
from repro.runners.docker.images.catalog import Catalog, Image
from repro.runners.docker.rows import load_rows
from tests.command_line import CHECKOUT, OWN_PYTHON
from tests.docker_base import base_image, containers_of, daemon
from tests.runners.docker.stand_ins import Registry

pytestmark = pytest.mark.docker


@pytest.fixture
def rows(index, contained):
    """Two rows on one torch, whose content no other test's images have."""
    version = f"1.{int.from_bytes(os.urandom(4))}"
    index.add("torch", version)
    index.series("widget", ["def main(): print('widget', VERSION)"] * 2, scripts={"widget": "widget:main"})
    lines = [f"  r{n}: {{python: {OWN_PYTHON}, packages: [torch=={version}, widget==1.{n}]}}\n" for n in range(2)]
    contained.write("images/matrix.yaml", "rows:\n" + "".join(lines))
    contained.variables["UV_DEFAULT_INDEX"] = index.url.replace("//", "//me:hunter22@")
    assert contained("images", "lock").status == 0
    yield version
    if tags := [image.tag for image in daemon().catalog().images if version in image.label("lock")]:
        assert "kept" not in contained("images", "prune", *tags).out


@pytest.mark.slow
def test_a_rows_image_runs_by_itself_and_serves_trials_without_the_cache(index, contained, rows):
    api, tag = daemon().api, contained("images", "build", "r0").out.strip()
    container = api.create_container(tag, "widget", network_disabled=True)["Id"]
    api.start(container)
    api.wait(container)
    said = api.logs(container)
    api.remove_container(container)
    assert said == b"widget 1.0\n"
    assert api.inspect_image(tag)["Config"]["Labels"]["repro.lock"] == f"torch=={rows} widget==1.0"
    assert "hunter22" not in json.dumps([api.inspect_image(tag), api.history(tag)])
    assert [row["image"] for row in contained.json("images", "list")["rows"]] == [tag, None]

    contained.write("check.py", "import torch, widget\nassert widget.__file__.startswith('/repro/envs/image/')")
    command = ("run", "--script", "check.py", "--with", f"torch=={rows}", "--package", "widget", "--at", "1.0")
    assert contained(*command, "--python", OWN_PYTHON).status == 0
    shutil.rmtree(contained.cache / "layers")
    index.requests.clear()
    assert contained("shell", "--row", "r0", "--", "widget").out == "widget 1.0\n"
    assert index.requests == []


def test_other_files_under_the_same_version_do_not_get_a_locks_image():
    target = Target("3.11.0", "x86_64-manylinux_2_36")
    ours, theirs = (Lock(target, (Pin("widget", "1.0", (f"sha256:{digit * 64}",)),)) for digit in "01")
    catalog = Catalog((Image("id", "lock", (layered.tag_of(ours, "base"),), {}, 0, 0),))
    assert [bool(layered.image_for(catalog, lock, "base")) for lock in (ours, theirs)] == [True, False]


@pytest.mark.slow
def test_two_rows_share_all_but_their_top_and_torch_goes_only_after_both(contained, rows):
    api, tags = daemon().api, contained("images", "build", "--all").out.split()
    first, second = (api.inspect_image(tag) for tag in tags)
    below = first["Config"]["Labels"]["repro.below"]
    shared = api.inspect_image(below)["RootFS"]["Layers"]
    assert first["RootFS"]["Layers"][: len(shared)] == second["RootFS"]["Layers"][: len(shared)] == shared
    assert len(shared) > len(api.inspect_image(base_image())["RootFS"]["Layers"])
    assert contained("images", "build", "r1").out.split() == tags[1:]
    out = contained("images", "prune", "r0", api.inspect_image(below)["RepoTags"][0]).out
    assert f"removed {tags[0]}" in out and "kept repro-torch:" in out


@pytest.mark.slow
def test_with_a_registry_a_lock_takes_its_digest_and_the_base_is_pulled_by_it(index, contained):
    api = daemon().api
    container = api.create_container(base_image(), "true")["Id"]
    registry = Registry(b"".join(api.export(container)), api.inspect_image(base_image())["Architecture"])
    api.remove_container(container)
    pinned = f"{registry.image}@{registry.digest}"
    try:
        index.add("widget", "1.0")
        matrix = contained.write("images/matrix.yaml", f"rows:\n  own: {{python: {OWN_PYTHON}, packages: widget}}")
        contained.variables |= {"REPRO_BASE_IMAGE": registry.image, "REPRO_INDEX_ONLY": "0"}
        assert contained("images", "lock").out == "own-cpu: locked\n"
        assert load_rows(matrix)[0].lock().base == pinned
        ran = contained("shell", "--row", "own", "--", "python", "-c", "import widget")
        assert ran.status == 0 and f"pulling {pinned}" in ran.err, ran
        assert pinned in [image.label("origin") for image in daemon().catalog().bases(OWN_PYTHON)]
    finally:
        registry.stop()
        for image in daemon().catalog().images:
            if image.label("origin") == pinned:
                api.remove_image(image.id)
        if left := daemon().inspect(pinned):
            api.remove_image(left["Id"])


def test_a_shell_has_the_points_environment_and_its_commands_status(index, contained):
    index.series("widget", ["", ""])
    contained.write("data.txt", "the project")
    contained.write("widget.py", "raise SystemExit('shadowed')")
    words = "import sys, widget; print(widget.VERSION, open('data.txt').read(), input()); sys.exit(7)"
    for runner in ("docker", "local"):
        command = ("shell", "--package", "widget", "--at", "1.0", "--runner", runner, "--", "python", "-c", words)
        with contained.start(*command, stdin=subprocess.PIPE) as process:
            out, err = process.communicate("typed\n")
        assert (process.returncode, out, containers_of(process.pid)) == (7, "1.0 the project typed\n", []), err
        (contained.folder / "widget.py").unlink(missing_ok=True)


def test_a_shell_in_a_container_gets_the_terminal(contained):
    ours, theirs = os.openpty()
    with contained.start("shell", stdin=theirs, stdout=theirs) as process:
        os.write(ours, b"test -t 0 && test -t 1 && touch new && exit 5\n")
        assert process.wait(timeout=300) == 5
    assert not (contained.folder / "new").exists()


@pytest.mark.index
@pytest.mark.slow
def test_the_gpt2_bisection_in_containers_gives_its_release(real_repro):
    base_image("3.10")
    result = real_repro.json("bisect", CHECKOUT / "scenarios/gpt2_gloo.yaml", "--runner", "docker", "--fresh")
    assert (result["runner"], result["culprit"]) == ("docker", {"subject": "transformers", "point": "4.27.0"})
