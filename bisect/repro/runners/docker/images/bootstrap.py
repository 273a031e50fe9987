"""Makes base images without a registry: Debian from its packages, and Python from conda-forge."""

import hashlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from repro import progress
from repro.envs import cache
from repro.errors import MachineTrouble
from repro.runners.docker.daemon import Daemon, refusal
from repro.runners.docker.images.building import archive, build, dockerfile, tree
from repro.runners.docker.images.catalog import REPOSITORIES, Image, labels_for
from repro.secrets import redact

# Debian 13's glibc refuses the executable stack that some builds of torch ask for.
SUITE = "bookworm"
# That of most shipped scenarios.
USUAL_PYTHON = "3.10"
_MIRROR = "http://deb.debian.org/debian"
_PYTHON = Path("/usr/local")
_ARCHITECTURES = {"x86_64": ("amd64", "linux-64"), "aarch64": ("arm64", "linux-aarch64")}
# They are large, or they tell of the machine that made the image: its name, its resolver, its mirror's login.
_LEFT_OUT = (
    *("dev/*", "proc/*", "sys/*", "tmp/*", "var/log/*", "var/cache/apt/*", "var/lib/apt/lists/*"),
    *("etc/hostname", "etc/resolv.conf", "usr/share/locale/*", "usr/share/man/*", "usr/share/info/*"),
)


def system_image(daemon: Daemon) -> Image:
    """Debian's minimal system, which is made unless it is there."""
    with cache.exclusive(Path(REPOSITORIES["system"])):
        if found := daemon.catalog().system:
            return found
        with _workshop() as root, progress.Activity(f"installing Debian {SUITE}"):
            _debootstrap(root, _architecture(daemon)[0])
            content = hashlib.sha256((root / "var/lib/dpkg/status").read_bytes()).hexdigest()
            labels = " ".join(f"{name}={value}" for name, value in labels_for("system").items())
            with daemon.asking("import the system"):
                said = daemon.api.import_image_from_stream(
                    archive(tree(root, "."), as_found=True),
                    repository=REPOSITORIES["system"],
                    tag=f"{SUITE}-{content[:12]}",
                    changes=[f"LABEL {labels}"],
                )
        if found := daemon.catalog().system:
            return found
    raise refusal("import the system", said)


def python_image(daemon: Daemon, system: Image, version: str) -> Image:
    """The system with conda-forge's Python of this minor or full version. It needs no root."""
    from repro.envs.conda import install_python

    with _workshop() as prefix, progress.Activity(f"making the base image for Python {version}"):
        parts = install_python(version, prefix, _architecture(daemon)[1], _PYTHON)
        full = next(part.split("=")[1] for part in parts if part.startswith("python="))
        # The records name the channel, whose address may hold a login.
        _remove(prefix, "conda-meta", "lib/python3*/test", "lib/*.a", "man", "share/man", "share/doc")
        _compile_library(prefix, full)
        recipe = dockerfile("bootstrap")
        tag = f"{REPOSITORIES['base']}:{full}-{cache.digest(system.id, parts, recipe)[:12]}"
        executable = str(_PYTHON / "bin/python3")
        labels = labels_for(
            "base", python=full, executable=executable, glibc="2.36", origin="bootstrap", below=system.id
        )
        return build(daemon, tag, recipe, system.id, tree(prefix, "python"), labels)


def _compile_library(prefix: Path, version: str) -> None:
    """Trials cannot write bytecode, and would compile what conda leaves out at every start."""
    library = f"lib/python{version.rpartition('.')[0]}"
    command = [prefix / "bin/python3", "-IBm", "compileall", "-qqj0", "-d", _PYTHON / library, prefix / library]
    with suppress(OSError):  # A host that cannot run the image's Python only makes its trials slower.
        subprocess.run(list(map(str, command)), capture_output=True)


def obstacle() -> MachineTrouble | None:
    """Why Debian cannot be installed from here, if so."""
    if sys.platform != "linux":
        return MachineTrouble(
            "Debian's installer runs only on Linux.",
            "Bootstrap there, and carry the images over with `docker save` and `docker load`.",
        )
    if not _installer():
        return MachineTrouble(
            "debootstrap is not installed.",
            "Install it, for example with `sudo apt-get install debootstrap debian-archive-keyring`.",
        )
    if os.geteuid():
        command = shlex.join([shutil.which("repro") or "repro", "images", "bootstrap"])
        return MachineTrouble("debootstrap needs root.", f"Run `sudo {command}` once. Nothing else needs root.")
    return None


def _installer() -> str | None:
    return shutil.which("debootstrap") or shutil.which("debootstrap", path="/usr/sbin:/sbin")


def _architecture(daemon: Daemon) -> tuple[str, str]:
    """Debian's name for the daemon's processor, and conda's."""
    if known := _ARCHITECTURES.get(daemon.machine):
        return known
    raise MachineTrouble(f"There is no recipe for a base image on {daemon.machine}.", "Name your own with `image:`.")


def _debootstrap(root: Path, architecture: str) -> None:
    if trouble := obstacle():
        raise trouble
    options = ["--variant=minbase", "--include=ca-certificates,netbase", "--force-check-gpg", f"--arch={architecture}"]
    mirror = os.environ.get("REPRO_DEBIAN_MIRROR") or _MIRROR
    command = [_installer() or "", *options, SUITE, str(root), mirror]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", umask=0o022, start_new_session=True
    ) as process:
        try:
            output = process.communicate()[0]
        except BaseException:
            os.killpg(process.pid, signal.SIGTERM)  # It unmounts what it has mounted, and then ends.
            process.communicate()
            raise
    if process.returncode:
        raise MachineTrouble(
            f"debootstrap failed: {redact(' '.join(output.splitlines()[-2:]))}",
            "Check the network, and that debian-archive-keyring is installed. REPRO_DEBIAN_MIRROR names a mirror.",
        )
    root.chmod(0o755)
    _remove(root, *_LEFT_OUT)
    (root / "etc/apt/sources.list").write_text(f"deb {_MIRROR} {SUITE} main\n")


@contextmanager
def _workshop() -> Iterator[Path]:
    folder = cache.scratch_folder("images")
    try:
        yield folder
    finally:
        if not any(os.path.ismount(folder / name) for name in ("proc", "sys", "dev")):
            shutil.rmtree(folder, ignore_errors=True)


def _remove(root: Path, *patterns: str) -> None:
    for path in [path for pattern in patterns for path in root.glob(pattern)]:
        if os.path.ismount(path.parent):
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
