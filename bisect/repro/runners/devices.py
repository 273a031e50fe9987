"""Gives a trial its GPUs, and turns away one that would not really run on them."""

from repro.envs import cuda
from repro.envs.gpus import Gpus, given_to, installed_gpus
from repro.envs.lock import Lock
from repro.errors import Untestable
from repro.scenario.model import Scenario


def check(scenario: Scenario, lock: Lock, offered: Gpus) -> None:
    """Raises Untestable. A build that the driver refuses is not run, since most scripts would go on with the CPU."""
    given, wanted = given_to(scenario, offered), scenario.gpu_count
    if wanted > len(given) and not scenario.may_emulate:
        emulation = " (`emulate_devices: true` emulates them)" if scenario.model else ""
        raise Untestable(f"it needs {wanted} GPU{'s' * (wanted > 1)}, and this machine has {len(given)}{emulation}")
    if misfit := cuda.obstacle_of(lock, given):
        raise Untestable(misfit)


def local_variables(scenario: Scenario, offered: Gpus) -> dict[str, str]:
    """For a trial on this machine, which would otherwise see every GPU."""
    given = given_to(scenario, offered)
    if given == offered or not installed_gpus():
        return {}
    # Some libraries read only numbers. CUDA numbers cards as nvidia-smi does only where they are all alike.
    cards = installed_gpus().cards
    numbers = {card: str(number) for number, card in enumerate(cards)} if len({c.name for c in cards}) == 1 else {}
    return {"CUDA_VISIBLE_DEVICES": ",".join(numbers.get(card, card.uuid) for card in given.cards)}


def emulated(scenario: Scenario, offered: Gpus) -> int:
    """How many CUDA devices the user's code is shown under `tiny`. 0 if it has real ones."""
    return 0 if identity(scenario, offered) else max(scenario.gpu_count, scenario.ranks)


def identity(scenario: Scenario, offered: Gpus) -> str:
    """For the key of a verdict. Another card of the same kind is the same device."""
    given = given_to(scenario, offered)
    is_emulated = len(given) < scenario.gpu_count
    return str(given) if given and not is_emulated else ""


def note(scenario: Scenario, lock: Lock, offered: Gpus) -> dict[str, str]:
    """What a trial ran on, for its outcome. `gpus` is empty for the CPU, and `unused` then has the machine's."""
    given = identity(scenario, offered)
    return {
        "kind": "device",
        "gpus": given,
        "build": _build(lock),
        "unused": "" if given else str(installed_gpus() or ""),
    }


def _build(lock: Lock) -> str:
    """Such as `CUDA 12.1` or `CPU`. Empty if there is no torch, or it was built from source."""
    if (torch := lock.get("torch")) is None or torch.tree or torch.url:
        return ""
    if built_for := cuda.of_lock(lock):
        return f"CUDA {cuda.spelt(built_for)}"
    label = torch.version.partition("+")[2]
    return "CPU" if label in ("", "cpu") else label
