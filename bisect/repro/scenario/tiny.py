"""Tells from a script, or from how it failed, that it needs `tiny`."""

import re

_CALLS = re.compile(
    r"\bfrom_pretrained\s*\(|(?<![\w.])(?:transformers\.)?pipeline\s*\(|\.cuda\s*\(|\btorch\.cuda\.|\bdevice_map\b"
    r"""|["']cuda(?::[^"']*)?["']|["']nccl["']|\bDataParallel\s*\("""
)
NO_GPU = re.compile(
    r"not compiled with CUDA|Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device"
    r"|torch\.cuda\.is_available\(\) is False|not linked with support for cuda|CUDA is (?:not available|required)"
    r"|can only be used on CUDA|requires a GPU|No GPU found|doesn't support bf16/gpu|only supported with GPUs"
    r"|doesn't have NCCL built in|dummy base class|from the 'CUDA' backend|Cannot access accelerator device"
    r"|FSDP needs a non-CPU accelerator|is only available on GPU|without ATen_cuda library"
)
_NO_MODEL = re.compile(
    r"couldn't connect to '?https://huggingface|gated repo|is not a valid model identifier|LocalEntryNotFoundError"
    r"|Can't load (?:the )?(?:config|tokenizer|model|weights)|host='huggingface\.co'|Repo id must"
)


def wants_tiny(source: str) -> bool:
    """Whether the code loads a model by its name, or uses CUDA."""
    return _CALLS.search(source) is not None


def lacks_tiny(text: str) -> bool:
    """Whether a failure says that there is no GPU, or that a model is out of reach."""
    return bool(NO_GPU.search(text) or _NO_MODEL.search(text))
