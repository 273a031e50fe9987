"""A daemon on Arm, as on a Mac, is asked for the platform that the lock needs."""

import json
import platform
from urllib.parse import parse_qs, urlsplit

import pytest

from repro.scenario.model import Scenario
from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image, daemon
from tests.runners.docker.builds.sources import publish, source
from tests.runners.docker.stand_ins import EmptyDaemon, Registry, Relay, short_folder

INTEL, ARM = (f"py3-none-manylinux2014_{machine}" for machine in ("x86_64", "aarch64"))


@pytest.fixture
def releases(index):
    """engine has a wheel for Arm from 2.0, and gear from 2.0 with an sdist before. widget 1.0 needs the old gear."""
    for name in ("engine", "gear"):
        index.add(name, "1.0", tag=INTEL)
        for tag in (INTEL, ARM):
            index.add(name, "2.0", tag=tag)
    index.add("gear", "1.0", sdist=True)
    index.add("plain", "1.0", sdist=True)
    index.add("widget", "1.0", requires=["plain", "gear==1.0"])
    index.add("widget", "2.0", requires=["plain", "gear>=2"])


@pytest.fixture
def mac():
    """It refuses every pull, and notes the platform of each."""
    with short_folder() as folder:
        server = EmptyDaemon(f"{folder}/docker.sock", Architecture="aarch64", OperatingSystem="Docker Desktop")
        server.platforms = []

        def meddle(request):
            if "/images/create" in request.path:
                server.platforms += parse_qs(urlsplit(request.path).query).get("platform", ["its own"])
                return 404, json.dumps({"message": "no matching manifest for linux/arm64/v8"}).encode(), {}
            return None

        server.meddle = meddle
        yield server
        server.stop()


@pytest.mark.parametrize(
    ("keys", "lacking"),
    [
        ({"packages": ["engine==1.0"]}, "engine==1.0"),
        ({"packages": ["engine", "plain"]}, None),
        ({"packages": ["engine==7"]}, None),
        ({"bisect": {"package": "widget", "good": "1.0", "bad": "2.0"}}, "gear==1.0"),
        ({"bisect": {"package": "widget", "good": "2.0"}}, None),
    ],
)
def test_a_package_without_an_arm_wheel_is_found_at_either_end_and_at_any_depth(releases, in_process, keys, lacking):
    from repro.runners.docker.choosing.platforms import lacking_arm_wheel

    assert lacking_arm_wheel(OWN_PYTHON, Scenario(command=["true"], **keys)) == lacking


@pytest.mark.parametrize(
    ("keys", "variables", "asked"),
    [
        ("packages: [engine==1.0]", {}, ["linux/amd64", "its own"]),
        ("packages: [engine==2.0]", {}, ["its own"]),
        ("packages: [engine==2.0]", {"DOCKER_DEFAULT_PLATFORM": "linux/amd64"}, ["linux/amd64"]),
        ("image: registry.example/intel-only", {}, ["its own", "linux/amd64"]),
    ],
)
def test_the_daemon_is_asked_for_amd64_only_where_that_is_needed(releases, repro, mac, keys, variables, asked):
    repro.write("s.yaml", f"command: 'true'\npython: '{OWN_PYTHON}'\n{keys}")
    variables = {"DOCKER_HOST": mac.address, "REPRO_INDEX_ONLY": "0", **variables}
    ran = repro("run", "s.yaml", "--runner", "docker", env=variables)
    assert (ran.status, mac.platforms) == (3, asked), ran


def test_a_mac_gets_a_linux_uv_for_its_builds_and_never_its_own(index, in_process, monkeypatch):
    from importlib.metadata import version

    from repro.envs.lock import Target
    from repro.runners.docker.builds.tools import uv_for

    other = {"x86_64": "aarch64"}.get(platform.machine(), "x86_64")
    files = {f"uv-{version('uv')}.data/scripts/uv": "for Linux"}
    index.add("uv", version("uv"), files=files, tag=f"py3-none-manylinux2014_{other}")
    folder = uv_for(Target(f"{OWN_PYTHON}.0", f"{other}-manylinux_2_36", "repro-base"))
    assert (folder / "uv").read_text() == "for Linux"


@pytest.mark.slow
@pytest.mark.docker
@pytest.mark.skipif(platform.machine() != "x86_64", reason="the processor stands in for the emulator")
def test_on_arm_a_release_without_its_wheel_is_built_and_run_as_amd64(index, releases, contained):
    docker = daemon()
    container = docker.api.create_container(base_image(), "true")["Id"]
    registry = Registry(b"".join(docker.api.export(container)), "amd64")
    docker.api.remove_container(container)
    publish(index, "built", source("built", "NOTE = os.uname().machine"))
    contained.write("check.py", "import built, engine\nassert built.NOTE == 'x86_64'")
    flags = ("--script", "check.py", "--python", OWN_PYTHON, "--with", "engine==1.0", "--with", "built")
    with short_folder() as folder:
        relay = Relay(f"{folder}/docker.sock", (b'"Architecture":"x86_64"', b'"Architecture": "arm64"'))
        variables = {"DOCKER_HOST": relay.address, "REPRO_BASE_IMAGE": registry.image, "REPRO_INDEX_ONLY": "0"}
        try:
            ran = contained("run", *flags, env=variables)
            assert ran.status == 0 and "engine==1.0 has no wheel for linux/arm64, so trials run as" in ran.err, ran
            assert "trials ran as linux/amd64" in ran.out
            made = [image.label("origin") for image in docker.catalog().bases(OWN_PYTHON, emulated="x86_64")]
            assert registry.image in made and not docker.inspect(registry.image)
        finally:
            relay.stop()
            registry.stop()
            for image in docker.catalog().images:
                if image.label("origin") == registry.image:
                    docker.api.remove_image(image.id)
