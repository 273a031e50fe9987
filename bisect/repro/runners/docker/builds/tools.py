"""Gives a base what builds need: an image with a compiler and git, and a uv that runs there."""

import os
import re
import shlex
import shutil
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import Version

from repro import progress, shipped
from repro.envs import cache, layers, uv
from repro.envs.index_settings import index_settings
from repro.envs.lock import Pin, Target
from repro.envs.pages import File
from repro.envs.releases import Release
from repro.errors import BadInput, MachineTrouble, Untestable
from repro.runners.docker.bases import Base
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.images.catalog import REPOSITORIES, Image, labels_for
from repro.runners.docker.images.deriving import derive
from repro.secrets import redact

PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_UNKNOWN_SYSTEM = "repro: unknown system"


def extra_packages() -> list[str]:
    names = os.environ.get("REPRO_BUILD_PACKAGES", "").replace(",", " ").split()
    if wrong := [name for name in names if not re.fullmatch(r"[A-Za-z0-9][\w.+:=~-]*", name)]:
        raise BadInput(
            f"REPRO_BUILD_PACKAGES: {wrong[0]!r} is not a package's name.", "Write them like `libpq-dev cargo`."
        )
    return sorted(set(names))


def tag_of(base: Base) -> str:
    return f"{REPOSITORIES['builder']}:{base.python}-{cache.digest(base.id, _recipe(), extra_packages())[:12]}"


def builder_image(daemon: Daemon, base: Base) -> Image | None:
    """The base with the tools, made unless it is there. None if its system has no installer that we know."""
    tag = tag_of(base)
    with cache.exclusive(Path(tag)):
        if found := daemon.catalog().tagged(tag):
            return found
        progress.note(f"Adding a compiler and git to {base.name}. That is done once.")
        with progress.Activity("making the image for builds"):
            _install(daemon, base, tag)
        return daemon.catalog().tagged(tag)


def _install(daemon: Daemon, base: Base, tag: str) -> None:
    settings = _settings()
    is_local = any(urlsplit(value).hostname in ("localhost", "127.0.0.1", "::1") for value in settings.values())
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    labels = labels_for("builder", python=base.python, below=base.id)
    said = derive(
        daemon, base.id, exports + _certificates() + _recipe(), tag, labels, "host" if is_local else "default"
    )
    if said and _UNKNOWN_SYSTEM not in said:
        raise MachineTrouble(
            f"A compiler and git could not be added to {base.name}: {redact(' '.join(said[-2:]))}",
            "Check the network, name a mirror in REPRO_DEBIAN_MIRROR, or use --runner local.",
        )


def _recipe() -> str:
    return (shipped.folder("images") / "builder.sh").read_text(encoding="utf-8")


def _settings() -> dict[str, str]:
    given = {name: os.environ.get(name.lower()) or os.environ.get(name.upper()) for name in PROXIES}
    given |= {"MIRROR": os.environ.get("REPRO_DEBIAN_MIRROR"), "EXTRA": " ".join(extra_packages())}
    return {name: value for name, value in given.items() if value}


def _certificates() -> str:
    bundle = index_settings().certificates
    return f"ROOTS={shlex.quote(Path(bundle).read_text(errors='replace'))}\n" if bundle else ""


def uv_for(target: Target) -> Path:
    """A folder with a `uv` of our version. The installed one serves only if its wheel is made for the target too."""
    installed = metadata.distribution("uv")

    def copy(draft: Path) -> None:
        shutil.copyfile(
            uv.binary() if _fits(installed, target) else _from_index(installed.version, target), draft / "uv"
        )
        for path in (draft / "uv", draft):
            path.chmod(0o755)

    return cache.build_once(cache.area("payloads") / cache.digest("uv", installed.version, target.platform), copy)


def _fits(installed: metadata.Distribution, target: Target) -> bool:
    # A wheel with a plain `linux` tag was built for one machine.
    tags = re.findall(r"^Tag: (\S+-(?:many|musl)linux\S+)", installed.read_text("WHEEL") or "", re.M)
    files = tuple(File(f"uv-{installed.version}-{tag}.whl", "") for tag in tags)
    return bool(Release(Version(installed.version), files).wheels(target))


def _from_index(version: str, target: Target) -> Path:
    try:
        return layers.wheel_layer(Pin("uv", version), target) / "bin/uv"
    except Untestable as obstacle:
        raise MachineTrouble(
            f"Builds in a container need uv for {target.platform}, and {obstacle.cause}",
            "Make uv available on the index, or use --runner local.",
        ) from None
