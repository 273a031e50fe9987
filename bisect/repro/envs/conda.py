"""Installs a Python from conda-forge."""

import asyncio
import os
import shutil
from pathlib import Path

from repro.envs import cache
from repro.errors import BadInput, MachineTrouble
from repro.secrets import redact


def install_python(version: str, prefix: Path, subdir: str | None = None, runs_at: Path | None = None) -> list[str]:
    """Fills `prefix` for the conda platform `subdir`, to run from `runs_at`. Gives each `name=version=build`."""
    from rattler.exceptions import SolverError

    # The files name their own prefix, so they cannot be made in a draft and renamed.
    unfinished = prefix / ".unfinished"
    with cache.disk_errors():
        shutil.rmtree(prefix, ignore_errors=True)
        prefix.mkdir(parents=True)
        unfinished.touch()
    try:
        # rattler links to what it has unpacked and trusts it, so a damaged Python would be made again as it was.
        with cache.temporary_folder("conda") as unpacked:
            parts = asyncio.run(_install(version, prefix, subdir, runs_at, unpacked))
    except SolverError:
        raise BadInput(f"conda-forge has no Python {version}.", "Name another with --python, such as 3.12.") from None
    except Exception as error:  # rattler's errors have no base class of their own.
        cache.discard(cache.area("conda") / "repodata")
        raise MachineTrouble(
            f"Python {version} is not installed, and conda-forge did not deliver it: {redact(str(error))}",
            f"Install Python {version} and put it on PATH, or set REPRO_CONDA_CHANNEL to a mirror.",
        ) from None
    unfinished.unlink()
    return parts


async def _install(version: str, prefix: Path, subdir: str | None, runs_at: Path | None, unpacked: Path) -> list[str]:
    import rattler

    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(at), rattler.BuildString("0"))
        for name, at in _LINUX
    ]
    records = await rattler.solve(
        [os.environ.get("REPRO_CONDA_CHANNEL") or "conda-forge"],
        [f"python {version}.* *_cp*"],
        gateway=rattler.Gateway(cache_dir=cache.area("conda") / "repodata"),
        platforms=[subdir, "noarch"] if subdir else None,  # type: ignore[list-item]
        virtual_packages=system if subdir else rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=unpacked,
        platform=rattler.Subdir(subdir) if subdir else None,
        alternative_target_prefix=runs_at,
        show_progress=False,
    )
    return sorted(f"{record.name.normalized}={record.version}={record.build}" for record in records)


# What a container offers, whatever the host is.
_LINUX = (("__unix", "0"), ("__linux", "4.18"), ("__glibc", "2.28"))
