"""Recognises a trial that failed because of the machine or the network, which is no verdict."""

import os
import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from repro.envs.index_settings import index_settings
from repro.runners.outcome import Outcome
from repro.scenario.model import Scenario
from repro.verdict.failure import Failure

_NO_ROUTE = re.compile(
    r"Name or service not known|Temporary failure in name resolution|Network is unreachable|Connection refused"
    r"|nodename nor servname|Could not resolve host|Failed to establish a new connection|couldn't connect to '?http"
    r"|Couldn't reach server|outgoing traffic has been disabled|[Oo]ffline mode is enabled|Cannot assign requested"
)
_SERVER_DOWN = re.compile(
    r"\b(?:429|50[0234])\b.{0,20}(?:Error|Too Many|Unavailable|Gateway)|HTTP Error (?:429|50[0234])|timed out"
    r"|Max retries exceeded|Connection (?:aborted|reset)|IncompleteRead|Temporary failure"
)
_DISK_FULL = re.compile(r"No space left on device|Disk quota exceeded")
_SHARED_MEMORY = re.compile(r"/dev/shm|shm\.|shared memory|/torch_\d|SemLock|/psm_")
_OLD_DRIVER = re.compile(
    r"NVIDIA driver on your system is too old|driver is too old|CUDA driver version is insufficient"
    r"|cudaErrorInsufficientDriver|PTX was compiled with an unsupported toolchain|requires a newer CUDA driver"
    r"|forward compatibility was attempted on non supported HW|unsupported display driver / cuda driver combination"
)
_NO_KERNEL = re.compile(r"no kernel image is available|cudaErrorNoKernelImageForDevice|CUDA_ERROR_NO_BINARY_FOR_GPU")
# torch only warns of this. What fails later, such as cuBLAS, does not say why.
_UNFIT_CARD = re.compile(r"CUDA capability sm_\d+ is not compatible with the current PyTorch installation")
_EXECUTABLE_STACK = re.compile(r"([\w.+-]+): cannot enable executable stack as shared object requires")
NETWORK_ADVICE = (
    "The trial had no network. Give it one with --network or `network: true`, or list the files under `hub:`."
)


def machine_trouble(outcome: Outcome, failures: Sequence[Failure], scenario: Scenario) -> str | None:
    """What went wrong with the machine during a trial, if anything did."""
    if not failures:
        return None
    text = _said(failures)
    if scenario.memory is None and (failures[0].kind == "memory" or "[Errno 12] Cannot allocate memory" in text):
        return "the machine ran out of memory"
    machine = outcome.machine
    errors = "\n".join(rank.stderr for rank in outcome.ranks)
    shm_was_full = machine.shm_size and machine.shm_peak and machine.shm_peak > 0.9 * machine.shm_size
    if _DISK_FULL.search(text) and not shm_was_full and not _SHARED_MEMORY.search(errors):
        return "the disk is full"
    if machine.disk_free is not None and machine.disk_free < 1 << 20:
        return "the disk is full"
    if not outcome.offline and (_NO_ROUTE.search(text) or _SERVER_DOWN.search(text)):
        for host in _service_hosts(scenario):
            if re.search(host, text):
                return "the model hub or the package index could not be reached"
    return None


def unfit_machine(outcome: Outcome, failures: Sequence[Failure], scenario: Scenario) -> str | None:
    """Why this build cannot run here, if the trial shows that. It is a skip: the release is not to blame."""
    said = _said(failures)
    logs = "\n".join(text for rank in outcome.ranks for text in (rank.stderr, rank.stdout))
    # With a driver that is too old, torch warns and finds no GPU. A script that then passes has not tested one.
    had_gpus = any(note["gpus"] for note in outcome.noted("device"))
    if _OLD_DRIVER.search(said) or (had_gpus and _OLD_DRIVER.search(logs)):
        return "the NVIDIA driver is too old for this build. Update the driver, or use --gpus none"
    if _NO_KERNEL.search(said) or (failures and had_gpus and (_NO_KERNEL.search(logs) or _UNFIT_CARD.search(logs))):
        return "this build has no code for the GPU (no kernel image is available). Use another card, or --gpus none"
    is_hunted = scenario.expect is not None and "executable stack" in (scenario.expect.message or "")
    if not is_hunted and (found := _EXECUTABLE_STACK.search(said)):
        return (
            f"{found[1]} needs an executable stack, which glibc refuses from 2.41 on. "
            "Set GLIBC_TUNABLES=glibc.rtld.execstack=2, or use --runner docker"
        )
    return None


def wants_network(outcome: Outcome, failure: Failure) -> bool:
    return outcome.offline and says_no_route(_said([failure]))


def says_no_route(text: str) -> bool:
    return _NO_ROUTE.search(text) is not None


def _said(failures: Sequence[Failure]) -> str:
    return "\n".join(text for failure in failures for text in failure.texts)


def _service_hosts(scenario: Scenario) -> list[str]:
    """Patterns for the hub and the indexes. A port tells a local mirror from the script's own server."""
    hub = scenario.env.get("HF_ENDPOINT") or os.environ.get("HF_ENDPOINT") or ""
    urls = [urlsplit(url) for url in (hub, *index_settings().indexes) if url.startswith("http")]
    own = [re.escape(url.hostname or "") + (rf"\W+(?:port=)?{url.port}\b" if url.port else "") for url in urls]
    return [r"huggingface\.co|\bhf\.co\b|files\.pythonhosted\.org|download\.pytorch\.org", *own]
