"""Docker's part of `repro doctor`."""

from collections.abc import Iterator

from repro.envs.gpus import host_gpus
from repro.errors import ReproError
from repro.runners.docker.choosing import readiness
from repro.runners.docker.confinement import confined, trial_user
from repro.runners.docker.container import Container
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.gpus import offers_gpus
from repro.runners.docker.images import bootstrap
from repro.runners.docker.images.catalog import Catalog
from repro.runners.docker.images.public import public_base
from repro.runners.docker.images.pulling import pull
from repro.runners.docker.views import OWN_CODE, own_code
from repro.secrets import redact

# A name, what was found, and a remedy if something is missing.
Finding = tuple[str, str, str]


def docker_checks() -> Iterator[Finding]:
    try:
        daemon = Daemon()
        catalog = daemon.catalog()
        yield _daemon(daemon)
        yield _base(daemon, catalog)
        yield _builds(catalog)
        yield _limits(daemon)
        if host_gpus() and not offers_gpus(daemon.facts):
            yield "docker gpu", "containers cannot use the GPUs", "Install the NVIDIA Container Toolkit."
        if bases := catalog.every("base"):
            yield _container(daemon, bases[0].id)
    except ReproError as error:
        yield "docker", error.cause, error.next_step
    try:
        obstacle = readiness.obstacle(())
    except ReproError:  # The check of the cache has said why.
        return
    yield "runner", f"auto runs locally, because {obstacle.reason}" if obstacle else "auto takes Docker", ""


def _daemon(daemon: Daemon) -> Finding:
    facts, endpoint = daemon.facts, daemon.endpoint
    notes = [f"{facts.get('ServerVersion')} at {redact(endpoint.address)}"]
    notes += [f"context {endpoint.context}"] * bool(endpoint.context) + ["rootless"] * daemon.maps_users
    return "docker", ", ".join(notes), ""


def _base(daemon: Daemon, catalog: Catalog) -> Finding:
    if bases := catalog.every("base"):
        return "base image", f"Python {', '.join(sorted({image.label('python') for image in bases}))}", ""
    if catalog.system:
        return "base image", "Debian is there, and Python is added on first use", ""
    public = public_base(bootstrap.USUAL_PYTHON)
    why = None if daemon.inspect(public) else pull(daemon, public, whole=False)
    if why is None:
        return "base image", f"made on first use, from images like {public}", ""
    first = f" But {obstacle.cause} {obstacle.next_step}" if (obstacle := bootstrap.obstacle()) else ""
    return "base image", f"none, and {public} cannot be pulled: {why}", f"`repro images bootstrap` builds one.{first}"


def _builds(catalog: Catalog) -> Finding:
    pythons = ", ".join(sorted({image.label("python") for image in catalog.every("builder")}))
    found = (
        f"a compiler and git are there for Python {pythons}"
        if pythons
        else "a compiler and git are added on first need"
    )
    return "builds", found, ""


def _limits(daemon: Daemon) -> Finding:
    abilities = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota"}
    if lacking := [key for key, ability in abilities.items() if daemon.facts.get(ability) is False]:
        return (
            "limits",
            f"{' and '.join(lacking)} cannot be enforced",
            "Use cgroup v2, with those controllers delegated.",
        )
    return "limits", "shm_size, memory and cpus are enforced", ""


def _container(daemon: Daemon, image: str) -> Finding:
    config = confined(image, ["ls", f"{OWN_CODE}/agent.py"], trial_user(daemon), {}, {OWN_CODE: own_code()})
    container = Container(daemon, config)
    try:
        if any(container.lines()):
            return "container", "one started, and read the cache", ""
    finally:
        container.wait_until_gone()
    remedy = "Set REPRO_CACHE_DIR to a folder that containers may read. With SELinux, label it container_file_t."
    return "container", f"one could not read the cache: {container.last_words()}", remedy
