"""What a container may do: nothing that its scenario has not asked for."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from repro.envs.gpus import Gpus, installed_gpus
from repro.runners.docker.daemon import Daemon
from repro.scenario.model import Scenario

NOBODY = 65534
_MOST_PROCESSES = 16384


def trial_user(daemon: Daemon) -> tuple[int, int]:
    """The host's user, who can read the user's files, unless that is root or means someone else in a container."""
    return (NOBODY, NOBODY) if not os.getuid() or daemon.maps_users else (os.getuid(), os.getgid() or NOBODY)


def confined(
    image: str, command: Sequence[str], user: tuple[int, int], variables: Mapping[str, str], mounts: Mapping[str, Path]
) -> dict[str, Any]:
    """A container with no network, capabilities or root, which can write only to its own temporary folders."""
    binds = [
        {"Type": "bind", "Source": str(host), "Target": inside, "ReadOnly": True} for inside, host in mounts.items()
    ]
    return {
        "Image": image,
        "Entrypoint": list(command),
        "Cmd": [],
        "User": "{}:{}".format(*user),
        "Env": [f"{name}={value}" for name, value in variables.items()],
        "WorkingDir": "/",
        # gloo looks its host's name up, and this one resolves without a network.
        "Hostname": "localhost",
        "Healthcheck": {"Test": ["NONE"]},
        "HostConfig": {
            "NetworkMode": "none",
            "CapDrop": ["ALL"],
            "SecurityOpt": ["no-new-privileges"],
            "ReadonlyRootfs": True,
            "PidsLimit": _MOST_PROCESSES,
            # On disk, because a checkpoint in a tmpfs would count against the memory limit.
            "Mounts": [{"Type": "volume", "Target": "/tmp"}, *binds],
            "Tmpfs": {"/var/tmp": "mode=1777"},
            # Or a port that one trial used would be refused to the next for a minute.
            "Sysctls": {"net.ipv4.tcp_max_tw_buckets": "0"},
            "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
        },
    }


def granted(config: dict[str, Any], scenario: Scenario, gpus: Gpus, is_rootless: bool = False) -> dict[str, Any]:
    """The container with the scenario's limits, its network, and these GPUs."""
    host = dict(config["HostConfig"])
    if scenario.network:
        host["NetworkMode"] = "default"
    if scenario.shm_size is not None:
        host["ShmSize"] = max(scenario.shm_size, 1)  # 0 would mean Docker's default.
    if scenario.memory is not None:
        host["Memory"] = host["MemorySwap"] = max(scenario.memory, 1)
    if scenario.cpus is not None:
        host["NanoCpus"] = round(scenario.cpus * 1e9)
    if gpus:
        # The scenario's own list numbers the host's cards, so the container must have them all.
        cards = installed_gpus().cards if "CUDA_VISIBLE_DEVICES" in scenario.env else gpus.cards
        chosen = [card.uuid for card in cards]
        host["DeviceRequests"] = [{"Driver": "", "Capabilities": [["gpu"]], "DeviceIDs": chosen}]
        if not is_rootless:  # NCCL pins memory, and only root may lift the limit on that.
            host["Ulimits"] = [*host["Ulimits"], {"Name": "memlock", "Soft": -1, "Hard": -1}]
    return config | {"HostConfig": host}


def unenforced(scenario: Scenario, daemon: Daemon) -> list[str]:
    """The limits that this daemon would drop with no more than a warning, as a rootless one does on cgroup v1."""
    needs = {"memory": "MemoryLimit", "cpus": "CpuCfsQuota"}
    return [key for key, ability in needs.items() if getattr(scenario, key) and daemon.facts.get(ability) is False]
