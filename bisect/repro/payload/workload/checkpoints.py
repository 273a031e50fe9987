"""Reads a folder of real weights, and rewrites it for a release that cannot read it as it is."""

import glob
import importlib
import importlib.util
import json
import os
import struct
import zipfile
from typing import Any, Dict, List

import torch

from .stops import CannotTest

_CONVERTED = "converted-weights"
_DTYPES = {
    "F64": ("float64", "Double"),
    "F32": ("float32", "Float"),
    "F16": ("float16", "Half"),
    "BF16": ("bfloat16", "BFloat16"),
    "I64": ("int64", "Long"),
    "I32": ("int32", "Int"),
    "I16": ("int16", "Short"),
    "I8": ("int8", "Char"),
    "U8": ("uint8", "Byte"),
    "BOOL": ("bool", "Bool"),
}


def saved_config(folder: str) -> Dict[str, Any]:
    try:
        with open(os.path.join(folder, "config.json"), "rb") as file:
            values = json.loads(file.read())
    except (OSError, ValueError) as error:
        raise CannotTest("the model's config.json cannot be read: {}".format(error)) from None
    if not isinstance(values, dict) or not isinstance(values.get("model_type"), str):
        raise CannotTest("the model's config.json names no model_type")
    return values


def known_values(config_class: Any, values: Dict[str, Any]) -> Dict[str, Any]:
    """Without the keys that this release computes, and refuses to be given."""
    members = {key: getattr(config_class, key, None) for key in values}
    return {key: values[key] for key, member in members.items() if not isinstance(member, property) or member.fset}


def readable_folder(folder: str, convert: bool) -> str:
    """Where this release can load the weights from. Only the rank that is told to `convert` writes it."""
    modeling = _modeling_names()
    safe, pickled = (sorted(glob.glob(os.path.join(glob.escape(folder), name))) for name in _PATTERNS)
    if not safe and not pickled:
        raise CannotTest("the model has neither model.safetensors nor pytorch_model.bin")
    if safe and reads_safetensors():
        return folder
    if pickled and zipfile.is_zipfile(pickled[0]) and not hasattr(torch.serialization, "_is_zipfile"):
        pickled = []
    if len(pickled) == 1 or (pickled and "WEIGHTS_INDEX_NAME" in modeling):
        return folder
    if not safe and not pickled:
        raise CannotTest("this torch cannot read the model's weights, which a later torch saved")
    if convert:
        state: Dict[str, Any] = {}
        for path in safe or pickled:
            state.update(read_safetensors(path) if safe else torch.load(path, map_location="cpu"))
        os.makedirs(_CONVERTED, exist_ok=True)
        torch.save(state, os.path.join(_CONVERTED, "pytorch_model.bin"))
    return _CONVERTED


_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")


def reads_safetensors() -> bool:
    return "SAFE_WEIGHTS_NAME" in _modeling_names() and importlib.util.find_spec("safetensors") is not None


def _modeling_names() -> List[str]:
    return dir(importlib.import_module("transformers.modeling_utils"))


def read_safetensors(path: str) -> Dict[str, Any]:
    """The format is the header's length in 8 bytes, the header as JSON, and little-endian data."""
    try:
        with open(path, "rb") as file:
            (length,) = struct.unpack("<Q", file.read(8))
            size = os.path.getsize(path)
            header = json.loads(file.read(min(length, size)))
            header.pop("__metadata__", None)
            state = {}
            for name, entry in header.items():
                start, end = entry["data_offsets"]
                file.seek(8 + length + start)
                data = bytearray(file.read(min(end - start, size)))
                state[name] = _tensor(data, entry["dtype"]).view(entry["shape"])
            return state
    except (struct.error, ValueError, LookupError, TypeError, AttributeError, RuntimeError, OverflowError) as error:
        raise CannotTest("{} cannot be converted: {!r}".format(os.path.basename(path), error)) from None


def _tensor(data: bytearray, kind: str) -> Any:
    dtype, legacy = _DTYPES[kind]
    if not data:
        return torch.zeros(0, dtype=getattr(torch, dtype))
    if hasattr(torch, "frombuffer"):
        return torch.frombuffer(data, dtype=getattr(torch, dtype))
    if kind == "BF16":  # It is the upper half of a float32.
        wide = bytearray(2 * len(data))
        wide[2::4], wide[3::4] = data[0::2], data[1::2]
        return _tensor(wide, "F32")
    order = {} if legacy in ("Char", "Byte", "Bool") else {"byte_order": "little"}
    return getattr(torch, legacy + "Tensor")(getattr(torch, legacy + "Storage").from_buffer(data, **order))
