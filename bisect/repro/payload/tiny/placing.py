"""Moves to the CPU what a call of transformers would place on CUDA."""

from typing import Any, Dict, Set

from ..notes import note
from .imports import emulated_devices

_QUANTIZING = ("load_in_8bit", "load_in_4bit", "quantization_config")
_told: Set[str] = set()


def emulated(what: str) -> None:
    """Notes that the user's code has met the emulation. `describe.stand_ins` has a sentence for each `what`."""
    if what not in _told:
        _told.add(what)
        note("emulated", what=what)


def is_cuda(device: object) -> bool:
    if type(device) is int:
        return device >= 0
    return device.partition(":")[0] == "cuda" if isinstance(device, str) else getattr(device, "type", "") == "cuda"


def on_the_cpu(options: Dict[str, Any]) -> None:
    """Changes the keywords of `from_pretrained` or `pipeline`. A `device_map` of "auto" finds the CPU by itself."""
    places = options.get("device_map")
    if places is not None:
        note("device_map")
    if not emulated_devices():
        return
    if isinstance(places, dict):
        # The real model's map names layers that a tiny one lacks.
        if any(map(is_cuda, places.values())):
            options["device_map"] = {"": "cpu"}
    elif is_cuda(places):
        options["device_map"] = {"": "cpu"}
    if places is not None and (options["device_map"] != places or places in ("auto", "balanced", "sequential")):
        emulated("cuda")
    if is_cuda(options.get("device")):
        options["device"] = -1
        emulated("cuda")
    if isinstance(options.get("max_memory"), dict) and any(map(is_cuda, options["max_memory"])):
        del options["max_memory"]
    _without_gpu_kernels(options)


def _without_gpu_kernels(options: Dict[str, Any]) -> None:
    if str(options.get("attn_implementation")).startswith("flash_attention") or options.get("use_flash_attention_2"):
        options.pop("attn_implementation", None)
        options.pop("use_flash_attention_2", None)
        emulated("flash attention")
    if any(options.get(key) for key in _QUANTIZING):
        for key in [key for key in options if key in _QUANTIZING or key.startswith(("bnb_", "llm_int8_"))]:
            del options[key]
        emulated("quantization")
