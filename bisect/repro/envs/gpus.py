"""This machine's NVIDIA driver and cards, and the device that a scenario's trials get."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace

from repro.scenario.model import Scenario

# Drivers before 510 cannot be asked for a card's compute capability. No card that is newer works with them.
_CAPABILITY_BY_NAME = {
    r"\bA(?:100|800|30)\b": (8, 0),
    r"\bA(?:2|10G?|16|40)\b|RTX (?:30\d0|A\d)": (8, 6),
    r"\bT4G?\b|RTX|GTX 16": (7, 5),
    r"V100|TITAN V\b": (7, 0),
    r"\bG?P\d|GTX 10\d0": (6, 0),
    r"\bM\d|GTX 9\d0": (5, 0),
    r"\bK80\b": (3, 7),
}
_LONGEST_SECONDS = 60


@dataclass(frozen=True)
class Card:
    name: str
    uuid: str
    """What CUDA_VISIBLE_DEVICES and Docker know it by."""
    capability: tuple[int, int] | None = None


@dataclass(frozen=True)
class Gpus:
    """False where there are no cards."""

    cards: tuple[Card, ...] = ()
    driver: str = ""
    cuda: tuple[int, int] | None = None
    """The newest CUDA that the driver supports in full."""
    fault: str = ""
    """What nvidia-smi said, where it is installed and does not work."""

    def __len__(self) -> int:
        return len(self.cards)

    def __str__(self) -> str:
        names = [card.name for card in self.cards]
        counted = (f"{names.count(name)} x {name}" for name in dict.fromkeys(names))
        return f"{' and '.join(counted)}, driver {self.driver}" if names else "no GPU"

    def visible(self, listed: str | None) -> "Gpus":
        """Those that a value of CUDA_VISIBLE_DEVICES leaves. CUDA reads it up to the first entry that names none."""
        if listed is None:
            return self
        chosen = []
        for entry in map(str.strip, listed.split(",")):
            if (card := self._named(entry)) is None or card in chosen:
                break
            chosen.append(card)
        return replace(self, cards=tuple(chosen))

    def _named(self, entry: str) -> Card | None:
        if entry.isdecimal():
            return self.cards[int(entry)] if int(entry) < len(self.cards) else None
        if entry.startswith("MIG-") and self.cards:  # A slice of a card, which the list of cards does not show.
            return replace(self.cards[0], uuid=entry)
        return next((card for card in self.cards if entry.startswith("GPU-") and card.uuid.startswith(entry)), None)


@dataclass(frozen=True)
class Device:
    """What torch's build has to run on."""

    is_cuda: bool = False
    gpus: Gpus = Gpus()
    """Empty for CUDA where the cards are not known, as on a cluster or under emulation. Any CUDA build then does."""


CPU, ANY_CUDA = Device(), Device(is_cuda=True)


def device_for(scenario: Scenario, offered: Gpus | None = None) -> Device:
    """`offered` are the runner's GPUs, by default this machine's."""
    given = given_to(scenario, host_gpus() if offered is None else offered)
    return Device(bool(given or scenario.gpu_count), given)


def given_to(scenario: Scenario, offered: Gpus) -> Gpus:
    """The GPUs that a trial gets. They may be fewer than it needs."""
    if offered and (listed := scenario.env.get("CUDA_VISIBLE_DEVICES")) is not None:
        offered = installed_gpus().visible(listed)
    return offered if scenario.takes_every_gpu else replace(offered, cards=offered.cards[: scenario.gpu_count])


def host_gpus() -> Gpus:
    """Those that this process may use."""
    return installed_gpus().visible(os.environ.get("CUDA_VISIBLE_DEVICES"))


def installed_gpus() -> Gpus:
    program = shutil.which("nvidia-smi")
    return _reported(program) if program else Gpus()


@functools.cache
def _reported(program: str) -> Gpus:
    for fields in ("uuid,driver_version,name,compute_cap", "uuid,driver_version,name"):
        said = _ask(program, f"--query-gpu={fields}", "--format=csv,noheader")
        rows = [[cell.strip() for cell in line.split(",")] for line in said.splitlines() if line.startswith("GPU-")]
        if rows := [row for row in rows if len(row) >= 3]:
            cards = tuple(Card(name, uuid, _capability(name, "".join(rest))) for uuid, _, name, *rest in rows)
            # A compatibility package makes this newer than the driver's own number suggests.
            cuda = re.search(r"CUDA (?:UMD )?Version *: *(\d+)\.(\d+)", _ask(program))
            return Gpus(cards, rows[0][1], (int(cuda[1]), int(cuda[2])) if cuda else None)
    listed = re.findall(r"^GPU \d+: (.+) \(UUID: (\S+)\)", _ask(program, "-L"), re.M)
    cards = tuple(Card(name, uuid, _capability(name, "")) for name, uuid in listed)
    return Gpus(cards, "unknown") if cards else Gpus(fault=" ".join(said.split())[:200] or "it printed nothing")


def _ask(*command: str) -> str:
    try:
        asked = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_LONGEST_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return asked.stdout or asked.stderr


def _capability(name: str, reported: str) -> tuple[int, int] | None:
    if found := re.fullmatch(r"(\d+)\.(\d+)", reported):
        return int(found[1]), int(found[2])
    return next((capability for pattern, capability in _CAPABILITY_BY_NAME.items() if re.search(pattern, name)), None)
