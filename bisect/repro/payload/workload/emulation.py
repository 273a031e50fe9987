"""Lets the CPU stand in for GPUs. torch's own code still runs, and only what touches a device is replaced."""

import contextlib
import importlib
import types
from typing import Any, Callable, List, Sequence

import torch

# The operations that CUDA autocast runs in the lower precision, as far as transformers uses them.
LOWERED = (
    (torch.nn.functional, ("linear", "conv1d", "conv2d", "conv3d", "scaled_dot_product_attention")),
    (torch, ("matmul", "mm", "bmm", "addmm", "baddbmm", "einsum")),
    (torch.Tensor, ("__matmul__", "matmul", "mm", "bmm", "baddbmm")),
)


class _Replacing:
    """A module with some of its members replaced, for the eyes of one other module."""

    def __init__(self, module: Any, **members: Any) -> None:
        vars(self).update(members, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def nothing(*args: Any, **kwargs: Any) -> Any:
    return contextlib.ExitStack()


def emulate_transfers(devices: int) -> None:
    """Makes DataParallel replicate, scatter, run threads and gather, with clones in place of copies between GPUs."""

    def broadcast(tensors: Sequence[Any], targets: Sequence[int], detach: bool = False) -> List[List[Any]]:
        return [[(tensor.detach() if detach else tensor).clone() for tensor in tensors] for _ in targets]

    def scatter(targets: Sequence[int], sizes: Any, dim: int, tensor: Any) -> Any:
        return tuple(chunk.clone() for chunk in tensor.chunk(len(targets), dim))

    def gather(target: int, dim: int, *tensors: Any) -> Any:
        return torch.cat([tensor.view(1) if tensor.dim() == 0 else tensor for tensor in tensors], dim)

    def start(self: Any, module: Any, device_ids: Any = None, output_device: Any = None, dim: int = 0) -> None:
        torch.nn.Module.__init__(self)
        self.module, self.dim, self.output_device = module, dim, 0
        self.device_ids, self.src_device_obj = list(range(devices)), torch.device("cpu")

    _parallel("replicate")._broadcast_coalesced_reshape = broadcast
    _parallel("scatter_gather").Scatter = types.SimpleNamespace(apply=scatter)
    _parallel("scatter_gather").Gather = types.SimpleNamespace(apply=gather)
    _parallel("parallel_apply").torch = _Replacing(
        torch,
        cuda=_Replacing(torch.cuda, device=nothing, stream=nothing, current_stream=nothing),
        accelerator=types.SimpleNamespace(
            is_available=lambda: True,
            current_accelerator=lambda: torch.device("cuda"),
            current_stream=nothing,
            device_index=nothing,
        ),
    )
    torch.nn.DataParallel.__init__ = start


def _parallel(name: str) -> Any:
    return importlib.import_module("torch.nn.parallel." + name)


class Stream:
    """Work on the CPU is done when its call returns, so there is never anything to wait for."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.wait_stream = self.wait_event = self.record = self.synchronize = self.wait = nothing

    def query(self) -> bool:
        return True


def cpu_has_streams() -> bool:
    return all(hasattr(getattr(torch, "cpu", None), name) for name in ("Stream", "Event", "current_device"))


def emulate_streams() -> None:
    """Completes `torch.cpu` as a device for FSDP, which still shards, gathers and reduces by itself."""
    torch.cpu.Stream = torch.cpu.Event = torch.cpu.current_stream = Stream
    torch.cpu.stream = nothing
    torch.cpu.current_device = lambda: "cpu"
    torch.Tensor.record_stream = nothing
    vars(importlib.import_module("torch.distributed.fsdp._init_utils"))[
        "_check_module_states_for_sync_module_states"
    ] = nothing
    torch.distributed.all_gather_into_tensor = _all_gather
    torch.distributed.reduce_scatter_tensor = _reduce_scatter


def _all_gather(output: Any, part: Any, group: Any = None) -> None:
    torch.distributed.all_gather(list(output.chunk(torch.distributed.get_world_size(group))), part, group=group)


def _reduce_scatter(output: Any, whole: Any, group: Any = None) -> None:
    total = whole.clone()
    torch.distributed.all_reduce(total, group=group)
    output.copy_(total.chunk(torch.distributed.get_world_size(group))[torch.distributed.get_rank(group)])


def cuda_autocast_dtype() -> Any:
    """The dtype of this thread's CUDA autocast as torch itself holds it, or None if that is off."""
    if not getattr(torch, "is_autocast_enabled", bool)():
        return None
    if hasattr(torch, "get_autocast_dtype"):
        return torch.get_autocast_dtype("cuda")
    return torch.get_autocast_gpu_dtype() if hasattr(torch, "get_autocast_gpu_dtype") else torch.float16


def emulate_autocast() -> None:
    """Lets CUDA autocast be switched on, and rounds the operands and results of its operations to its dtype.

    The sums are in fp32, as on a GPU. The rounded results stay in fp32 tensors, since old CPU builds lack fp16 kernels.
    """
    allow_autocast()
    for owner, names in LOWERED:
        for name in names:
            if hasattr(owner, name):
                setattr(owner, name, _lowered(getattr(owner, name)))


def allow_autocast() -> None:
    """Lets CUDA autocast be switched on. From then on, the CPU's autocast is another name for it."""
    if hasattr(torch, "autocast"):
        torch.cuda.amp.common.amp_definitely_not_available = lambda: False
        torch.cuda.is_bf16_supported = lambda *args, **kwargs: True
        torch.autocast.__init__ = _on_cuda(torch.autocast.__init__)
        if hasattr(torch, "get_autocast_dtype"):
            torch.is_autocast_enabled = _asking_cuda(torch.is_autocast_enabled)
            torch.get_autocast_dtype = _asking_cuda(torch.get_autocast_dtype)
        torch.is_autocast_cpu_enabled, torch.get_autocast_cpu_dtype = (
            torch.is_autocast_enabled,
            torch.get_autocast_gpu_dtype,
        )
    elif hasattr(getattr(torch.cuda, "amp", None), "autocast_mode"):
        torch.cuda.amp.autocast_mode.torch = _Replacing(torch, cuda=_Replacing(torch.cuda, is_available=lambda: True))
        torch.cuda.amp.autocast_mode.amp_definitely_not_available = lambda: False


def _asking_cuda(ask: Callable[..., Any]) -> Callable[..., Any]:
    """A model asks whether autocast is on for its tensors' device, before it switches that off."""
    return lambda device_type="cuda": ask("cuda" if device_type == "cpu" else device_type)


def _on_cuda(start: Callable[..., None]) -> Callable[..., None]:
    """A model switches autocast off for the device of its tensors, which here is the CPU."""

    def stand_in(self: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
        start(self, "cuda" if device_type == "cpu" else device_type, *args, **kwargs)

    return stand_in


def _lowered(operation: Callable[..., Any]) -> Callable[..., Any]:
    def stand_in(*args: Any, **kwargs: Any) -> Any:
        dtype = cuda_autocast_dtype()
        if dtype is None:
            return operation(*args, **kwargs)
        result = operation(*_rounded(args, dtype), **{key: _rounded(value, dtype) for key, value in kwargs.items()})
        return _rounded(result, dtype)

    return stand_in


def _rounded(value: Any, dtype: Any) -> Any:
    if type(value) in (list, tuple):
        return [_rounded(member, dtype) for member in value]
    is_lowered = isinstance(value, torch.Tensor) and value.is_floating_point() and value.dtype != torch.float64
    return value.to(dtype).float() if is_lowered else value
