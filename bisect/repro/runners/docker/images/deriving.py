"""Makes an image by running a shell script in a container and committing it.

Unlike a Dockerfile's step, that keeps the script's secrets out of the image's history, and it keeps the platform that
was asked for, which the daemon's own builder loses on containerd's image store.
"""

from collections.abc import Mapping

from repro.runners.docker import owners
from repro.runners.docker.container import Container
from repro.runners.docker.daemon import Daemon

_DONE = b"repro: done"


def derive(
    daemon: Daemon,
    image: str,
    script: str,
    tag: str,
    labels: Mapping[str, str],
    network: str = "none",
    platform: str | None = None,
) -> list[str] | None:
    """The lines that the script printed, if it failed. It runs as root, and sees nothing of the host."""
    host = {"NetworkMode": network, "SecurityOpt": ["no-new-privileges"]}
    config = {"Image": image, "Entrypoint": ["/bin/sh"], "Cmd": [], "User": "0:0", "HostConfig": host}
    container = Container(daemon, config | {"Healthcheck": {"Test": ["NONE"]}}, platform=platform)
    said = []
    try:
        with daemon.asking(f"make {tag}"):
            container.send(f"(\n{script}\n) </dev/null 2>&1 || exit\necho; echo {_DONE.decode()}\n".encode())
        for line in container.lines():
            if line == _DONE:
                # The image's own containers would inherit these, and be taken for a dead run's.
                daemon.commit(container.id, tag, {**labels, owners.MACHINE: "", owners.PROCESS: ""})
                return None
            said.append(line.decode(errors="replace"))
    finally:
        container.wait_until_gone()
    return said or [container.last_words()]
