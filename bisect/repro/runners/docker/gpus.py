"""Whether a daemon can hand the host's GPUs to a container."""

import shutil
from collections.abc import Mapping
from typing import Any


def offers_gpus(facts: Mapping[str, Any]) -> bool:
    """`facts` are the daemon's account of itself. It serves `--gpus` through NVIDIA's hook, registered or not."""
    return "nvidia" in (facts.get("Runtimes") or ()) or any(
        map(shutil.which, ("nvidia-container-runtime-hook", "nvidia-cdi-hook"))
    )
