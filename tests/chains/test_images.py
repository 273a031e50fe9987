"""Searches on a user's image, and over a list of them."""

from contextlib import ExitStack

import pytest

from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image
from tests.user_images import prefix_of, user_image

pytestmark = pytest.mark.docker
WORKS, BROKEN = "def work(): return 1", "def work(): raise KeyError('gone')"


@pytest.fixture
def contained(repro):
    base_image()
    repro.variables["REPRO_RUNNER"] = "docker"
    return repro


def test_only_the_subject_is_laid_over_and_the_images_own_programs_see_it(contained, index):
    index.series("widget", [WORKS, WORKS, BROKEN], requires=["gadget"])
    index.series("gadget", ["raise ImportError('not the one in the image')"])
    program = {"/usr/local/bin/work": f"#!{prefix_of()}/bin/python3\nimport gadget, widget\nwidget.work()\n"}
    with user_image(program, packages={"widget": ("1.2", BROKEN), "gadget": ("7+vendor", "")}) as image:
        answer = contained.json("bisect", "--image", image, "--package", "widget", "--confirm", 2, "--", "work")
    assert answer["culprit"] == {"subject": "widget", "point": "1.2"}, answer
    assert not any("gadget-" in path for path in index.requests)


@pytest.mark.slow
def test_a_held_package_that_an_old_release_replaces_takes_the_blame(contained, index):
    index.series("gadget", [WORKS, BROKEN, BROKEN])
    index.add("widget", "1.0", "from gadget import work", requires=["gadget<1.1"])
    index.add("widget", "1.1", "from gadget import work", requires=["gadget"])
    contained.write("check.py", "import widget\nwidget.work()")
    with user_image(packages={"gadget": ("1.2", BROKEN)}) as image:
        answer = contained.json("bisect", "--script", "check.py", "--image", image, "--package", "widget")
    assert answer["culprit"] == {"subject": "gadget", "point": "1.1"}, answer


@pytest.mark.slow
def test_the_suspects_of_an_image_are_its_own_packages(contained, index):
    index.series("widget", [WORKS, BROKEN, BROKEN, WORKS])
    contained.write("check.py", "import widget\nwidget.work()")
    with user_image(packages={"widget": ("1.2", BROKEN)}) as image:
        answer = contained.json("bisect", "--script", "check.py", "--image", image)
    assert answer["culprit"] == {"subject": "widget", "point": "1.1"}, answer


@pytest.mark.slow
def test_eight_tags_are_bisected_to_a_pair_and_on_to_the_package(contained, index):
    codes = [WORKS] * 9 + [BROKEN] * 7
    index.series("widget", codes)
    index.series("gadget", [""] * 8)
    contained.write("check.py", "import gadget, widget\nwidget.work()")
    name = f"monthly-{contained.folder.stat().st_ino}"
    with ExitStack() as stack:
        for month in range(8):
            held = {"widget": (f"1.{2 * month}", codes[2 * month]), "gadget": (f"1.{month}", "")}
            stack.enter_context(user_image(packages=held, tag=f"{name}:24.0{month}"))
        tags = ",".join(f"24.0{month}" for month in range(8))
        answer = contained.json("bisect", "--script", "check.py", "--image", f"{name}:{tags}", "--confirm", 2)
    tag = answer["stages"][0]
    assert (tag["before"], tag["after"]) == (f"{name}:24.04", f"{name}:24.05")
    assert (answer["status"], answer["culprit"]) == ("found", {"subject": "widget", "point": "1.9"}), answer


def test_an_image_decides_the_python(repro):
    ran = repro("bisect", "--runner", "docker", "--image", base_image(), "--package", "python", "--", "true")
    assert ran.status == 2 and "decides the Python" in ran.err and OWN_PYTHON in ran.err
