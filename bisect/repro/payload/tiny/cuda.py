"""Lets the user's code name CUDA on a machine without it. Every tensor stays on the CPU.

Only the user's own code is told that CUDA is there. A library would go on to ask for kernels and drivers, each release
in its own way, and fail for want of them.
"""

import contextlib
import importlib
import sys
import time
import types
from typing import Any

import torch

from ..workload import emulation
from . import precision
from .loading import faults_skipped
from .placing import emulated, is_cuda
from .replacing import Function, replace

_FACTORIES = """
    arange as_tensor asarray bartlett_window blackman_window empty empty_like empty_strided eye full full_like
    hamming_window hann_window linspace logspace normal ones ones_like rand rand_like randint randint_like randn
    randn_like randperm scalar_tensor sparse_coo_tensor tensor tril_indices triu_indices zeros zeros_like
""".split()  # noqa: SIM905
_METHODS = ("new_empty", "new_full", "new_ones", "new_tensor", "new_zeros")
_MEMORY = 80 << 30
_CARD = types.SimpleNamespace(name="emulated", major=8, minor=0, total_memory=_MEMORY, multi_processor_count=1)
_COUNTERS = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved")
_CHORES = ("set_device", "synchronize", "init", "reset_peak_memory_stats", "reset_max_memory_allocated")


class _Clock(emulation.Stream):
    """A stream or an event."""

    def __init__(self) -> None:
        super().__init__()
        self.recorded = time.perf_counter()
        self.record = lambda *_: vars(self).update(recorded=time.perf_counter())

    def elapsed_time(self, end: "_Clock") -> float:
        return (end.recorded - self.recorded) * 1000


def emulate(devices: int) -> None:
    with faults_skipped():
        _place_tensors()
        _answer_the_user(devices)
        _spread(max(devices, 2))
        precision.emulate()


def _moved(device: Any) -> Any:
    if not is_cuda(device):
        return device
    emulated("cuda")
    return "cpu"


def _place_tensors() -> None:
    with contextlib.suppress(ImportError, AttributeError):
        modes = importlib.import_module("torch.utils._device")
        modes._device_constructors()  # It remembers the functions, and must know them as torch itself calls them.
        replace(modes.DeviceContext, ["__init__"], _with_devices)
    replace(torch, _FACTORIES, _with_device_keyword)
    replace(torch.Tensor, _METHODS, _with_device_keyword)
    replace(torch.Tensor, ["to"], _with_devices)
    replace(torch.nn.Module, ["to"], _with_devices)
    replace(torch.Tensor, ["cuda"], lambda _: _stays)
    replace(torch.Tensor, ["pin_memory"], lambda _: lambda tensor, *args, **options: tensor)
    replace(torch, ["load"], _loading)
    replace(torch, ["set_default_tensor_type"], lambda set_type: lambda kind: set_type(_cpu_type(kind)))
    for name in ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Byte", "Bool"):
        if hasattr(torch, name + "Tensor"):
            setattr(torch.cuda, name + "Tensor", getattr(torch, name + "Tensor"))
    torch.Generator = _generator_class(torch.Generator)


def _cpu_type(kind: Any) -> Any:
    return kind.replace("torch.cuda.", "torch.") if isinstance(kind, str) else kind


def _stays(tensor: Any, *args: Any, **options: Any) -> Any:
    emulated("cuda")
    return tensor


def _with_device_keyword(original: Function) -> Function:
    def stand_in(*args: Any, **options: Any) -> Any:
        if "device" in options:
            options["device"] = _moved(options["device"])
        if options.get("pin_memory"):
            options["pin_memory"] = False
        return original(*args, **options)

    return stand_in


def _with_devices(original: Function) -> Function:
    def stand_in(self: Any, *args: Any, **options: Any) -> Any:
        if "device" in options:
            options["device"] = _moved(options["device"])
        if args and isinstance(args[0], (str, int, torch.device)):
            args = (_moved(args[0]), *args[1:])
        return original(self, *args, **options)

    return stand_in


def _loading(original: Function) -> Function:
    def stand_in(file: Any, map_location: Any = None, *args: Any, **options: Any) -> Any:
        return original(file, _moved(map_location), *args, **options)

    # A checkpoint that was saved from a GPU names it.
    torch.serialization.register_package(19, lambda _: None, lambda storage, place: storage if is_cuda(place) else None)
    return stand_in


def _generator_class(original: Any) -> Any:
    class Kind(type(original)):  # type: ignore[misc]
        def __call__(cls, device: Any = "cpu") -> Any:
            return original(_moved(device))

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, original)

    return Kind("Generator", (original,), {"__module__": original.__module__})


def _answer_the_user(devices: int) -> None:
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "device_count": devices,
        "current_device": 0,
        "get_device_name": _CARD.name,
        "get_device_capability": (_CARD.major, _CARD.minor),
        "get_device_properties": _CARD,
        "mem_get_info": (_MEMORY, _MEMORY),
        "memory_summary": "",
        "current_stream": _Clock,
        **dict.fromkeys(_COUNTERS, 0),
        **dict.fromkeys(_CHORES),
    }
    for name, answer in answers.items():
        replace(torch.cuda, [name], _answering(answer))
    replace(torch.cuda, ["stream"], _answering(contextlib.ExitStack()))
    for kind in (torch.cuda.Stream, torch.cuda.Event):
        kind.__new__ = _answering(_Clock)(kind.__new__)
    torch.cuda.device.__init__ = lambda *_, **__: None
    torch.cuda.device.__enter__ = torch.cuda.device.__exit__ = lambda *_: None


def _answering(answer: Any) -> Any:
    def wrap(original: Function) -> Function:
        def stand_in(*args: Any, **options: Any) -> Any:
            if _is_a_librarys(sys._getframe(1)):
                return original(*args, **options)
            emulated("cuda")
            return answer() if answer is _Clock else answer

        return stand_in

    return wrap


def _is_a_librarys(frame: types.FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in ("torch", "transformers", "accelerate") or "-packages/" in frame.f_code.co_filename


def _spread(devices: int) -> None:
    def data_parallel(_: Function) -> Function:
        def start(self: Any, module: Any, device_ids: Any = None, *args: Any, **options: Any) -> None:
            emulated("DataParallel")
            with faults_skipped():
                emulation.emulate_transfers(len(device_ids) if device_ids else devices)
            torch.nn.DataParallel.__init__(self, module, device_ids, *args, **options)
            torch.nn.DataParallel.__init__ = start

        return start

    replace(torch.nn.DataParallel, ["__init__"], data_parallel)
    replace(torch.nn.parallel.DistributedDataParallel, ["__init__"], _without_device_ids)
    replace(torch.distributed, ["init_process_group"], _over_gloo)


def _without_device_ids(original: Function) -> Function:
    def stand_in(
        self: Any, module: Any, device_ids: Any = None, output_device: Any = None, *args: Any, **options: Any
    ) -> None:
        original(self, module, None, None, *args, **options)

    return stand_in


def _over_gloo(original: Function) -> Function:
    def stand_in(backend: Any = None, *args: Any, **options: Any) -> Any:
        if "nccl" in str(backend).lower():
            emulated("nccl")
            backend = "gloo"
            options.pop("device_id", None)
        return original(backend, *args, **options)

    return stand_in
