"""Which releases of Python there are, by conda-forge's list."""

import asyncio
import os
import re

from repro import progress
from repro.envs import cache, scope
from repro.errors import MachineTrouble
from repro.secrets import redact


def newest_patches() -> dict[str, str]:
    """The last full version of each minor one, oldest first. Raises MachineTrouble."""
    return scope.once("releases of Python", _newest)


def _newest() -> dict[str, str]:
    try:
        with progress.Activity("listing the releases of Python"):
            versions = asyncio.run(_versions())
    except Exception as error:  # rattler's errors have no base class of their own.
        raise MachineTrouble(
            f"conda-forge did not list the releases of Python: {redact(str(error))}",
            "Check the network, or set REPRO_CONDA_CHANNEL to a mirror.",
        ) from None
    final = sorted(tuple(map(int, text.split("."))) for text in versions if re.fullmatch(r"3\.\d+\.\d+", text))
    return {f"3.{minor}": f"3.{minor}.{patch}" for _, minor, patch in final}


async def _versions() -> set[str]:
    import rattler

    gateway = rattler.Gateway(cache_dir=cache.area("conda") / "repodata")
    channel = os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge"
    found = await gateway.query([channel], [rattler.Subdir.current()], ["python"], recursive=False)
    return {str(record.version) for records in found for record in records}
