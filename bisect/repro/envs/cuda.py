"""Which CUDA a build of torch was made with, and which drivers and cards can run it."""

import re

from packaging.version import Version

from repro.envs.gpus import Gpus
from repro.envs.lock import Lock

Cuda = tuple[int, int]

# The branch of the driver that came with each CUDA that PyTorch has built for.
_DRIVERS = {
    (9, 2): 396,
    (10, 0): 410,
    (10, 1): 418,
    (10, 2): 440,
    (11, 0): 450,
    (11, 1): 455,
    (11, 3): 465,
    (11, 5): 495,
    (11, 6): 510,
    (11, 7): 515,
    (11, 8): 520,
    (12, 0): 525,
    (12, 1): 530,
    (12, 4): 550,
    (12, 6): 560,
    (12, 8): 570,
    (12, 9): 575,
    (13, 0): 580,
    (13, 2): 595,
}
# From each CUDA on: the oldest card that torch has code for, and the newest generation, unless it ships PTX for more.
_CARDS: dict[Cuda, tuple[Cuda, int | None]] = {
    (9, 0): ((3, 7), 7),
    (11, 0): ((3, 7), 8),
    (11, 8): ((3, 7), 9),
    (12, 0): ((5, 0), 9),
    (12, 8): ((7, 0), 12),
    (13, 0): ((7, 5), None),
}
# From each release on, the CUDA of PyPI's wheels for x86-64. It counts where the lock does not show it.
_PLAIN_BUILDS = {
    (1, 0): (9, 0),
    (1, 2): (10, 0),
    (1, 3): (10, 1),
    (1, 5): (10, 2),
    (1, 13): (11, 7),
    (2, 1): (12, 1),
    (2, 5): (12, 4),
    (2, 7): (12, 6),
    (2, 8): (12, 8),
    (2, 11): (13, 0),
}
KNOWN = tuple(_DRIVERS)


def label(cuda: Cuda) -> str:
    """As in torch's versions, and in the names of the parts of its index."""
    return f"cu{cuda[0]}{cuda[1]}"


def of_label(version: str) -> Cuda | None:
    found = re.search(r"\+cu(\d+)(\d)\b", version)
    return (int(found[1]), int(found[2])) if found else None


def of_lock(lock: Lock) -> Cuda | None:
    """That of its torch. None for a CPU build, for another maker's GPUs, and where it cannot be told."""
    torch = lock.get("torch")
    if not torch or torch.tree or torch.url or "linux" not in lock.target.platform:
        return None
    if "+" in torch.version:
        return of_label(torch.version)
    own = lock.needed_by(["torch"]) if torch.needs else lock
    if runtime := next((pin for pin in own.pins if re.fullmatch(r"nvidia-cuda-runtime(-cu\d+)?", pin.name)), None):
        return _two_parts(runtime.version)
    since = [release for release in _PLAIN_BUILDS if release <= _two_parts(torch.version)]
    return _PLAIN_BUILDS[since[-1]] if since and lock.target.platform.startswith("x86_64") else None


def obstacle(cuda: Cuda, release: str, gpus: Gpus) -> str | None:
    """Why this build of that release of torch cannot run on these GPUs, as a clause."""
    # Within one major version from 11 on, a driver runs what later toolkits built.
    needed = (cuda[0], 0) if cuda[0] >= 11 else cuda
    if (most := supported(gpus)) and most < needed:
        driver = f"driver {_DRIVERS[needed]} or later" if needed in _DRIVERS else "a later driver"
        return f"needs {driver}, and this one is {gpus.driver}"
    oldest, newest = _cards(cuda, _two_parts(release))
    for card in gpus.cards:
        if (has := card.capability) and (has < oldest or (newest and has[0] > newest)):
            return f"has no code for the {card.name} (compute capability {has[0]}.{has[1]})"
    return None


def obstacle_of(lock: Lock, gpus: Gpus) -> str | None:
    """Why the lock's torch cannot run on these GPUs."""
    torch, cuda = lock.get("torch"), of_lock(lock) if gpus else None
    reason = torch and cuda and obstacle(cuda, torch.version, gpus)
    return (
        f"torch {torch.version} is built for CUDA {spelt(cuda)}, which {reason}" if torch and cuda and reason else None
    )


def supported(gpus: Gpus) -> Cuda | None:
    """The newest CUDA that the driver supports in full."""
    branch = gpus.driver.partition(".")[0]
    if gpus.cuda or not branch.isdecimal():
        return gpus.cuda
    return max((cuda for cuda, first in _DRIVERS.items() if first <= int(branch)), default=(9, 0))


def runnable(release: str, gpus: Gpus) -> list[Cuda]:
    """Best first: the newest that the driver supports in full, since the others cannot compile kernels as they run."""
    most = supported(gpus)
    fitting = [cuda for cuda in reversed(KNOWN) if not obstacle(cuda, release, gpus)]
    return sorted(fitting, key=lambda cuda: cuda if most and cuda > most else (0, 0))


def unfit_releases(gpus: Gpus) -> str:
    """The releases whose wheels on PyPI cannot run on these GPUs, such as `torch<2.1 and torch>=2.11`."""
    spans, start = [], None
    for release, cuda in _PLAIN_BUILDS.items():
        is_unfit = obstacle(cuda, spelt(release), gpus) is not None
        if is_unfit and start is None:
            start = f">={spelt(release)}," if release > min(_PLAIN_BUILDS) else ""
        elif not is_unfit and start is not None:
            spans.append(f"torch{start}<{spelt(release)}")
            start = None
    spans += [] if start is None else [f"torch{start.rstrip(',')}"]
    return " and ".join(spans)


def spelt(cuda: Cuda) -> str:
    return f"{cuda[0]}.{cuda[1]}"


def _cards(cuda: Cuda, release: tuple[int, int]) -> tuple[Cuda, int | None]:
    oldest, newest = _CARDS[max((since for since in _CARDS if since <= cuda), default=(9, 0))]
    has_volta = cuda < (12, 8) or (2, 8) <= release <= (2, 10)
    return oldest if has_volta else (7, 5), newest


def _two_parts(version: str) -> tuple[int, int]:
    parsed = Version(version)
    return parsed.major, parsed.minor
