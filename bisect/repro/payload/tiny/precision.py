"""Half precision for the user's code: CUDA's autocast, and the fp16 kernels that older CPU builds lack."""

import inspect
import re
from typing import Any, Dict, Tuple

import torch

from ..workload import emulation
from .placing import emulated
from .replacing import Function, replace

_F = torch.nn.functional
# What CUDA's autocast runs in fp32, as far as transformers uses it.
_WIDENED = (
    (torch._C._nn, ("cross_entropy_loss", "nll_loss_nd", "mse_loss")),
    (_F, ("softplus",)),
    (torch, ("layer_norm", "group_norm", "softmax", "log_softmax", "pow", "exp", "log", "rsqrt", "sum", "cumsum")),
    (torch.Tensor, ("softmax", "log_softmax", "pow", "exp", "log", "rsqrt", "sum", "cumsum")),
)
_WITHOUT_KERNELS = """
    addmm baddbmm bmm clamp conv1d conv2d conv3d cos cumsum einsum erf exp gelu group_norm layer_norm linear log
    log_softmax matmul mm multinomial pow relu rsqrt sigmoid silu sin softmax softplus sqrt tanh topk tril triu
    scaled_dot_product_attention cross_entropy_loss nll_loss_nd mse_loss batch_norm __matmul__ __pow__
""".split()  # noqa: SIM905
_NO_KERNEL = re.compile(r"not implemented for '(Half|BFloat16)'")
_HALVES = (torch.float16, torch.bfloat16)
_started: Dict[str, bool] = {}


def emulate() -> None:
    if hasattr(torch, "autocast"):
        replace(torch.autocast, ["__init__"], _starting_autocast)
    elif hasattr(getattr(torch.cuda, "amp", None), "autocast"):
        emulation.allow_autocast()
        _cast_operations()
    if not _has_half_kernels():
        # TorchScript compiles those of `functional` that are written in Python. They call the others.
        replace(_F, [name for name in _WITHOUT_KERNELS if inspect.isbuiltin(vars(_F).get(name))], _in_fp32_if_need_be)
        for owner in (torch._C._nn, torch, torch.Tensor):
            replace(owner, _WITHOUT_KERNELS, _in_fp32_if_need_be)


def _has_half_kernels() -> bool:
    matrix = torch.ones(2, 2, dtype=torch.float16)
    try:
        _F.layer_norm(_F.linear(matrix, matrix, matrix[0]), (2,)).softmax(0).topk(1)[0].triu()
    except RuntimeError:
        return False
    return True


def _starting_autocast(original: Function) -> Function:
    """Until CUDA's autocast is first asked for, the CPU's own is left as it is."""

    def stand_in(self: Any, device_type: str, dtype: Any = None, enabled: bool = True, *args: Any, **more: Any) -> None:
        if str(device_type).startswith("cuda") and enabled:
            emulated("autocast")
            if not _started:
                _started["autocast"] = True
                emulation.allow_autocast()
                _cast_operations()
        original(self, device_type, enabled=enabled, **dict(more, **_given(dtype, args)))

    return stand_in


def _given(dtype: Any, args: Tuple[Any, ...]) -> Dict[str, Any]:
    return dict(zip(["cache_enabled"], args), **({} if dtype is None else {"dtype": dtype}))


def _cast_operations() -> None:
    for owner, names in emulation.LOWERED:
        replace(owner, names, _lowered)
    for owner, widened in _WIDENED:
        replace(owner, widened, _widened)


def _lowered(original: Function) -> Function:
    """The sums are in fp32, as on a GPU, and the result has autocast's dtype."""

    def stand_in(*args: Any, **options: Any) -> Any:
        dtype = emulation.cuda_autocast_dtype()
        if dtype is None or "out" in options:
            return original(*args, **options)
        args, options = _cast(_cast((args, options), dtype), torch.float32)
        return _cast(original(*args, **options), dtype)

    return stand_in


def _widened(original: Function) -> Function:
    def stand_in(*args: Any, **options: Any) -> Any:
        if emulation.cuda_autocast_dtype() is not None and "out" not in options:
            args, options = _cast((args, options), torch.float32)
        return original(*args, **options)

    return stand_in


def _in_fp32_if_need_be(original: Function) -> Function:
    def stand_in(*args: Any, **options: Any) -> Any:
        try:
            return original(*args, **options)
        except RuntimeError as error:
            lacking = _NO_KERNEL.search(str(error))
            if not lacking:
                raise
        emulated("half")
        dtype = torch.float16 if lacking.group(1) == "Half" else torch.bfloat16
        args, options = _cast((args, options), torch.float32, (dtype,))
        if options.get("dtype") == dtype:
            options["dtype"] = torch.float32
        return _cast(original(*args, **options), dtype)

    return stand_in


def _cast(value: Any, dtype: Any, among: Tuple[Any, ...] = (*_HALVES, torch.float32)) -> Any:
    if isinstance(value, dict):
        return {key: _cast(member, dtype, among) for key, member in value.items()}
    if isinstance(value, (list, tuple)) and not isinstance(value, torch.Size):
        return type(value)([_cast(member, dtype, among) for member in value])
    return value.to(dtype) if isinstance(value, torch.Tensor) and value.dtype in among else value
