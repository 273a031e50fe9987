"""The shipped Compose file, built and started, with a worker killed in the middle of each run."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from repro.envs.index_settings import index_settings, local_path
from tests.command_line import CHECKOUT, Ran
from tests.docker_base import base_image, daemon
from tests.faults.watching import until

pytestmark = [pytest.mark.slow, pytest.mark.docker, pytest.mark.index]
SCENARIO = CHECKOUT / "scenarios/gpt2_gloo.yaml"
# In place of the public Python image, which needs a registry. It trusts what this machine does.
BASE = """
FROM {trials} AS trials
FROM {own}
COPY --from=trials /usr/local /opt/trials
COPY roots.pem /roots.pem
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin:/opt/trials/bin SSL_CERT_FILE=/roots.pem PIP_CERT=/roots.pem
ENV PIP_INDEX_URL={index}
"""


@pytest.fixture
def cluster(real_repro, tmp_path):
    """The scheduler's address, and a function that lists the running workers' containers."""
    import certifi

    name, settings, docker = f"repro-test-{os.urandom(4).hex()}", index_settings(), daemon().api
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    (tmp_path / "base").mkdir()
    shutil.copy(settings.certificates or certifi.where(), tmp_path / "base/roots.pem")
    recipe = BASE.format(trials=base_image("3.10"), own=base_image(), index=settings.indexes[-1])
    (tmp_path / "base/Dockerfile").write_text(recipe)
    # The workers share this machine's layers, or each would download and compile torch.
    real_repro.cache.mkdir(parents=True, exist_ok=True)
    links = [str(path) for path in map(local_path, settings.find_links) if path]
    worker = {
        "user": f"{os.getuid()}",
        "volumes": [f"{real_repro.cache}:/shared", *(f"{path}:{path}:ro" for path in links)],
        "environment": {
            "REPRO_CACHE_DIR": "/shared",
            "REPRO_CACHE_LIMIT": "",
            "UV_CACHE_DIR": "/tmp/uv",
            "UV_FIND_LINKS": ",".join(settings.find_links),
        },
    }
    (tmp_path / "override.json").write_text(json.dumps({"services": {"worker": worker}}))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    chosen = {"IMAGE": name, "BASE": f"{name}-base", "PORT": str(port)}
    variables = os.environ | real_repro.variables | {f"REPRO_CLUSTER_{key}": value for key, value in chosen.items()}
    compose += [
        "-p",
        name,
        "-f",
        str(CHECKOUT / "examples/cluster/compose.yaml"),
        "-f",
        str(tmp_path / "override.json"),
    ]

    def workers():
        labels = [f"com.docker.compose.project={name}", "com.docker.compose.service=worker"]
        return [each["Id"] for each in docker.containers(filters={"label": labels})]

    try:
        subprocess.run(["docker", "build", "--force-rm", "-t", f"{name}-base", tmp_path / "base"], check=True)
        subprocess.run([*compose, "build", "scheduler"], env=variables, check=True)
        subprocess.run([*compose, "up", "-d"], env=variables, check=True)
        until(lambda: sum(b"Registered to" in docker.logs(each) for each in workers()) == 3)
        yield f"tcp://127.0.0.1:{port}", workers
    finally:
        subprocess.run([*compose, "down", "--volumes", "--timeout", "1"], env=variables)
        subprocess.run(["docker", "rmi", name, f"{name}-base"])


def with_a_worker_killed(repro, workers, *arguments):
    docker = daemon().api

    def in_a_trial():
        """An agent, its supervisor and a launcher all have the agent's command line."""
        return next((each for each in workers() if str(docker.top(each)).count("_repro_agent.py") >= 3), None)

    with repro.start(*arguments, "--json", "--fresh") as process:
        try:
            docker.kill(until(in_a_trial))
            out, err = process.communicate()
        finally:
            process.kill()
    assert "is lost" in err, err
    return Ran(process.returncode, out, err)


def test_three_workers_of_which_one_is_killed_give_the_answers_of_one_machine(real_repro, cluster):
    address, workers = cluster
    everyone = workers()
    found = with_a_worker_killed(real_repro, workers, "bisect", SCENARIO, "--scheduler", address)
    assert found.json["culprit"] == {"subject": "transformers", "point": "4.27.0"}, found
    assert found.json["failure"]["summary"] == "RuntimeError: Invalid scalar type"
    print(found.err)

    for lost in set(everyone) - set(workers()):
        daemon().api.start(lost)
    matrix = "matrix", SCENARIO, "--vary", "transformers=4.25.1,4.26.1,4.27.0,4.27.4"
    spread = with_a_worker_killed(real_repro, workers, *matrix, "--scheduler", address)
    cells = [
        [(cell["values"], cell["status"]) for cell in grid["cells"]] for grid in (spread.json, real_repro.json(*matrix))
    ]
    assert cells[0] == cells[1] and [status for _, status in cells[0]] == ["passed", "passed", "failed", "failed"]
    print(spread.err)
