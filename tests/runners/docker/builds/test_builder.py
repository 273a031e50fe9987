"""With Docker, a package's build code runs in a container, whatever asks for the build."""

import base64
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from repro.envs.layers import layer_of
from repro.envs.lock import Pin
from repro.runners.docker.bases import Bases
from repro.runners.docker.builds import builder, tools
from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image, containers_of, daemon
from tests.loopback_index import wheel_files, zipped
from tests.repositories import Repository
from tests.runners.docker.builds.sources import publish, source

pytestmark = pytest.mark.docker

# It writes to the home folder that it is told of, and to the host's by its full path.
MEDDLING = """
for home in (os.path.expanduser("~"), {home!r}):
    try:
        open(os.path.join(home, "touched"), "w").close()
    except OSError:
        pass
NOTE = {note!r}
"""


@pytest.fixture
def home(contained, tmp_path):
    folder = tmp_path / "home"
    folder.mkdir()
    contained.variables |= {"HOME": str(folder), "DOCKER_HOST": daemon().endpoint.address}
    return folder


@pytest.fixture
def run_with(contained):
    def run(requirement, check="import widget", *flags, **how):
        contained.write("check.py", check)
        return contained("run", "--script", "check.py", "--python", OWN_PYTHON, "--with", requirement, *flags, **how)

    return run


@pytest.mark.parametrize("kind", ["sdist", "url", "git", "folder"])
@pytest.mark.slow
def test_a_build_that_writes_to_the_home_folder_leaves_the_hosts_untouched(index, run_with, home, tmp_path, kind):
    files = source("widget", MEDDLING.format(home=str(home), note="built"), requires=["gadget"])
    index.add("gadget", "1.0")
    repository = Repository(tmp_path / "my widget")
    repository.commit("Start", files, tag="v1")
    requirement = {
        "sdist": lambda: publish(index, "widget", files) and "widget",
        "url": lambda: f"widget @ {publish(index, 'widget', files)}",
        "git": lambda: f"widget @ git+{repository.url}@v1",
        "folder": lambda: f"widget @ {repository.url}",
    }[kind]()
    ran = run_with(requirement, "import gadget, widget\nassert widget.NOTE == 'built'")
    assert ran.status == 0 and not list(home.iterdir()), ran
    assert not repository.git("status", "--porcelain", "--ignored")


@pytest.mark.slow
def test_commits_are_built_in_a_container(contained, home, tmp_path):
    repository = Repository(tmp_path / "widget")
    commits = [
        repository.commit(note, source("widget", MEDDLING.format(home=str(home), note=note)))
        for note in ("good", "good too", "bad", "bad too")
    ]
    contained.write("check.py", "import widget\nassert 'good' in widget.NOTE")
    flags = ["--script", "check.py", "--package", "widget", "--python", OWN_PYTHON, "--repo", repository.path]
    result = contained.json("bisect", *flags, "--good", commits[0], "--bad", commits[-1], "--confirm", "1")
    assert result["culprit"]["point"] == commits[2] and not list(home.iterdir())


@pytest.mark.slow
def test_a_setup_script_that_is_only_read_for_its_arguments_runs_in_a_container_too(contained, home, tmp_path):
    repository = Repository(tmp_path / "widget")
    call = "from setuptools import setup\nsetup(name='widget', version=open('VERSION').read(), py_modules=['widget'])"
    script = "import os" + MEDDLING.format(home=str(home), note="") + call
    repository.commit("Start", {"setup.py": script, "VERSION": "1.5", "widget.py": ""})
    contained.write("check.py", "import widget, importlib.metadata as m\nassert m.version('widget') == '1.5'")
    flags = ["--script", "check.py", "--package", "widget", "--python", OWN_PYTHON, "--repo", repository.path]
    ran = contained("run", *flags, "--at", "main")
    assert ran.status == 0 and not list(home.iterdir()), ran


@pytest.mark.slow
def test_a_bumps_own_project_is_built_in_a_container(index, contained, home):
    index.series("gadget", ["", "raise RuntimeError('broken')"])
    repository = Repository(contained.folder)
    files = source("widget", MEDDLING.format(home=str(home), note=""))
    files |= {"check.py": "import widget, gadget", "requirements.txt": ".\ngadget==1.0\n"}
    repository.commit("Start", files)
    repository.write({"requirements.txt": ".\ngadget==1.1\n"})
    result = contained.json("bump", "--base", "HEAD", "--script", "check.py", "--python", OWN_PYTHON, "--confirm", "1")
    assert [each["package"] for each in result["culprits"]] == ["gadget"] and not list(home.iterdir())


@pytest.mark.slow
def test_a_build_gets_its_needs_from_an_index_with_a_login_and_from_a_folder_and_sees_no_secret(
    index, run_with, tmp_path
):
    login = "Basic " + base64.b64encode(b"me:hunter22").decode()
    index.meddle = lambda asked: asked.headers["Authorization"] != login and not asked.answer(401, "text/plain", b"")
    index.html = True
    index.add("hammer", "1.0")
    (tmp_path / "links").mkdir(mode=0o700)
    (tmp_path / "links/nail-1.0-py3-none-any.whl").write_bytes(zipped(wheel_files("nail", "1.0", {"nail.py": ""})))
    code = "import hammer, nail\nNOTE = dict(os.environ)"
    publish(index, "widget", source("widget", code, build_needs=["hammer", "nail"]))
    variables = {
        "UV_DEFAULT_INDEX": index.url.replace("//", "//me:hunter22@"),
        "UV_FIND_LINKS": str(tmp_path / "links"),
        "MY_TOKEN": "hunter22",
        "REPRO_BUILD_ENV": "MY_FLAG",
        "MY_FLAG": "on",
    }
    check = "from widget import NOTE\nassert 'hunter' + '22' not in str(NOTE) and NOTE['MY_FLAG'] == 'on'"
    ran = run_with("widget", check, env=variables)
    assert ran.status == 0, ran


@pytest.mark.slow
def test_what_was_built_on_the_host_is_not_mounted_and_what_came_as_a_wheel_is_shared(index, contained, run_with):
    index.add("gadget", "1.0")
    publish(index, "widget", source("widget", "NOTE = os.getuid(), os.environ['HOME']", requires=["gadget"]))
    check = f"import widget\nassert widget.NOTE[1] != {os.environ['HOME']!r} and widget.NOTE[0]"
    assert [run_with("widget", check, "--runner", runner).status for runner in ("local", "docker")] == [1, 0]
    layers = sorted(path.name.partition("-")[0] for path in (contained.cache / "layers").glob("[!.]*"))
    assert layers == ["gadget", "widget", "widget"]
    assert {path.lstat().st_uid for path in contained.cache.rglob("*")} == {os.getuid()}


@pytest.mark.slow
def test_wheels_alone_start_no_builder(index, run_with):
    index.add("widget", "1.0")
    ran = run_with("widget", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert ran.status == 0 and "builds.builder" not in ran.err


@pytest.mark.slow
def test_a_build_that_needs_to_write_outside_is_a_skip_that_shows_why(index, run_with):
    publish(
        index,
        "widget",
        source("widget", "try:\n    open('/opt/widget', 'w')\nexcept OSError as error:\n    raise SystemExit(error)"),
    )
    ran = run_with("widget")
    assert ran.status == 125 and "/opt/widget" in ran.out and "/tmp/work/host" not in ran.out, ran


@pytest.mark.slow
def test_an_index_that_fails_a_build_is_trouble_and_is_named_by_its_real_address(index, run_with):
    publish(index, "widget", source("widget", build_needs=["hammer"]))
    index.meddle = lambda asked: "hammer" in asked.path and not asked.answer(503, "text/plain", b"")
    ran = run_with("widget")
    assert ran.status == 3 and f"{index.url}/hammer" in ran.err, ran


@pytest.mark.slow
def test_the_compiler_is_added_only_once_a_build_calls_for_it_even_if_the_build_would_go_on(
    index, contained, in_process, monkeypatch
):
    asked = []
    monkeypatch.setattr(tools, "tag_of", lambda base: "repro-builder:absent")
    monkeypatch.setattr(tools, "builder_image", lambda daemon, base: asked.append(base.name))
    publish(index, "plain", source("plain"))
    publish(index, "optional", source("optional", "os.system('gcc --version')"))
    target = Bases(daemon()).for_python(OWN_PYTHON).target
    try:
        assert (layer_of(Pin("plain", "1.0"), target) / "plain.py").exists() and asked == []
        assert (layer_of(Pin("optional", "1.0"), target) / "optional.py").exists() and asked == [base_image()]
    finally:
        builder.rest()
    assert containers_of(os.getpid()) == []


@pytest.mark.slow
def test_a_mirror_that_lacks_the_tools_is_trouble_and_its_login_is_not_shown(index, run_with):
    publish(index, "widget", source("widget"))
    mirror = f"{index.root}/debian".replace("//", "//me:hunter22@")
    ran = run_with("widget", env={"REPRO_DEBIAN_MIRROR": mirror, "REPRO_BUILD_PACKAGES": "libwidget-dev"})
    assert ran.status == 3 and "could not be added" in ran.err and "hunter22" not in ran.err, ran
    assert any(path.startswith("/debian/dists/bookworm") for path in index.requests)


@pytest.mark.parametrize("ending", ["interrupt", pytest.param("kill", marks=pytest.mark.slow), "lost container"])
@pytest.mark.slow
def test_a_build_that_is_cut_short_leaves_no_container_and_no_verdict(index, contained, run_with, ending):
    asked, released = threading.Event(), threading.Event()
    index.add("hammer", "1.0")
    publish(index, "widget", source("widget", build_needs=["hammer"]))
    index.meddle = lambda request: "hammer" in request.path and (asked.set() or released.wait(120)) and False
    contained.write("check.py", "import widget")
    with contained.start("run", "--script", "check.py", "--python", OWN_PYTHON, "--with", "widget") as process:
        assert asked.wait(120)
        api, (container,) = daemon().api, containers_of(process.pid)
        address = f"{api.base_url}/containers/{container['Id']}/wait"
        removal = api.post(address, params={"condition": "removed"}, stream=True, timeout=120)
        if ending == "lost container":
            api.kill(container["Id"])
        else:
            process.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGKILL)
        _, err = process.communicate(timeout=120)
    released.set()
    assert process.returncode == {"interrupt": 130, "kill": -9, "lost container": 3}[ending], err
    assert "StatusCode" in removal.json() and "Traceback" not in err
    assert run_with("widget").status == 0


@pytest.mark.index
@pytest.mark.slow
def test_a_c_extensions_commits_are_bisected_on_a_host_whose_path_has_no_compiler(real_repro, contained, tmp_path):
    code = (
        "#include <Python.h>\n"
        'static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};\n'
        "PyMODINIT_FUNC PyInit_fast(void) {\n"
        "    PyObject *made = PyModule_Create(&module);\n"
        '    PyModule_AddIntConstant(made, "ANSWER", %s);\n'
        "    return made;\n}\n"
    )
    # Without a compiler an optional extension is left out in silence. The version comes from git.
    setup = (
        "import subprocess\nfrom setuptools import *\n"
        "tag = subprocess.check_output(['git', 'describe', '--tags', '--abbrev=0'], text=True).strip()\n"
        "setup(name='fast', version=tag, ext_modules=[Extension('fast', ['fast.c'], optional=True)])\n"
    )
    repository = Repository(tmp_path / "fast")
    good = repository.commit("Start", {"setup.py": setup, "fast.c": code % 42}, tag="1.0")
    broken = repository.commit("Break", {"fast.c": code % 41})
    last = repository.commit("Tidy", {"fast.c": code % "40 + 1"})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(Path(shutil.which("git")).resolve())
    real_repro.write("check.py", "import fast\nassert fast.ANSWER == 42\n")
    flags = ["--script", "check.py", "--package", "fast", "--python", OWN_PYTHON, "--repo", repository.path]
    variables = {"REPRO_CACHE_DIR": str(tmp_path / "cache"), "PATH": str(tmp_path / "bin"), "REPRO_RUNNER": "docker"}
    result = real_repro.json("bisect", *flags, "--good", good, "--bad", last, "--confirm", "1", env=variables)
    assert (result["runner"], result["culprit"]["point"]) == ("docker", broken)
