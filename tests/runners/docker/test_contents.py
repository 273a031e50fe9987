"""A user's image is read, and run, as it is."""

import pytest

from repro.envs.holdings import Held
from repro.errors import BadInput
from repro.runners.docker.images.contents import is_image, read_image
from repro.runners.docker.images.differences import outside
from tests.command_line import OWN_PYTHON
from tests.user_images import installed, prefix_of, user_image

pytestmark = pytest.mark.docker
LOGINS = {"DB_PASS": "hunter2", "PIP_INDEX_URL": "https://me:s3same-0pen@example.org/simple"}
EGG = "/app/lib/Old_One-0.3.egg-info"


def test_an_image_gives_its_python_packages_variables_and_system(in_process):
    files = {
        f"{EGG}/PKG-INFO": "Name: Old_One\nVersion: 0.3\n",
        f"{EGG}/requires.txt": "widget\n\n[fast:os_name=='posix']\ngadget>1\n",
        f"{EGG}/direct_url.json": '{"url": "https://me:s3same-0pen@example.org/old.git"}',
    }
    variables = {**LOGINS, "MODE": "fast", "PYTHONPATH": "/app/lib"}
    with user_image(files, variables, {"widget": ("1.2", "", "gadget<2")}) as name:
        image = read_image(name)
        assert is_image(name) and not is_image(f"{name}0") and not is_image("../folder")
    held = {each.name: each for each in image.packages}
    assert image.target.minor == OWN_PYTHON and "Debian" in image.system["distribution"] and image.system["libc6"]
    assert held["widget"] == Held("widget", "1.2", ("gadget<2",), ("widget",))
    assert held["old-one"].requires == ("widget", "gadget>1; (os_name=='posix') and extra == 'fast'")
    assert held["old-one"].url == "https://example.org/old.git"
    assert image.portable.items() >= {**LOGINS, "MODE": "fast"}.items() and "PYTHONPATH" not in image.portable
    assert [image.shown(name) for name in (*LOGINS, "MODE")] == ["***", "https://***@example.org/simple", "fast"]
    assert "hunter2" not in repr(image)
    assert not any(b"s3same-0pen" in file.read_bytes() for file in in_process.rglob("*.json"))


@pytest.mark.slow
def test_what_differs_outside_python_is_listed(in_process):
    with (
        user_image({"/etc/limits": "1", "/etc/same": "1"}, {"LD_LIBRARY_PATH": "/a"}, {"widget": ("1", "")}) as old,
        user_image({"/etc/limits": "2", "/etc/same": "1"}, {"CUDA_VERSION": "12.1", "MODE": "1"}) as new,
    ):
        found = outside(read_image(old), read_image(new))
    assert [each[:2] for each in found] == [
        ("system", "CUDA"),
        ("variable", "CUDA_VERSION"),
        ("variable", "LD_LIBRARY_PATH"),
        ("file", "/etc/limits"),
    ]


def test_an_image_without_python_is_refused(in_process):
    with user_image(env={"PATH": "/usr/bin:/bin"}) as name, pytest.raises(BadInput, match="has no Python"):
        read_image(name)


@pytest.mark.slow
def test_a_trial_has_the_images_variables_and_their_logins_reach_no_record(contained):
    contained.write("check.py", "import os, app\nraise KeyError(' '.join(os.environ[n] for n in app.NAMES))")
    contained.write("s.yaml", "script: check.py")
    app = {"/app/app.py": "NAMES = 'LANG', 'DB_PASS', 'PIP_INDEX_URL'"}
    with user_image(app, {**LOGINS, "LANG": "POSIX", "PYTHONPATH": "/app"}) as name:
        ran = contained("run", "s.yaml", "--set", f"image={name}")
    assert ran.status == 1 and "POSIX *** https://***@example.org" in ran.out, ran
    stored = b"".join(file.read_bytes() for file in contained.cache.rglob("*.json*") if file.is_file())
    assert b"POSIX" in stored and b"hunter2" not in stored and b"s3same-0pen" not in stored


@pytest.mark.slow
@pytest.mark.parametrize("place", ["virtual environment", "user's folder"])
def test_packages_rank_as_they_do_in_the_image(contained, place):
    site, python = f"lib/python{OWN_PYTHON}/site-packages", f"{prefix_of()}/bin/python3"
    if place == "virtual environment":
        settings = f"home = {prefix_of()}/bin\ninclude-system-site-packages = false\n"
        files = {"/opt/env/pyvenv.cfg": settings, "/opt/env/bin/python3": f"->{python}"}
        files |= installed({"widget": ("2", "")}, f"/opt/env/{site}")
        how, expected = {"env": {"PATH": "/opt/env/bin:/usr/bin:/bin"}}, "2 False"
    else:
        files = {"/etc/passwd": "app:x:1000:1000::/home/app:/bin/sh\n"}
        files |= installed({"widget": ("2", "")}, f"/home/app/.local/{site}")
        how, expected = {"user": "app"}, "2 True"
    found = "f'{widget.VERSION} {bool(util.find_spec(NAME))}'"
    contained.write("check.py", f"from importlib import util\nimport widget\nNAME = 'gadget'\nraise KeyError({found})")
    with user_image(files, packages={"widget": ("1", ""), "gadget": ("1", "")}, **how) as name:
        ran = contained("run", "--script", "check.py", "--set", f"image={name}")
    assert f"KeyError: '{expected}'" in ran.out, ran
