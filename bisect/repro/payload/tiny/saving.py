"""Writes a stand-in's files from its plan. It needs no torch, so a plan is all that has to leave a container."""

import base64
import functools
import hashlib
import json
import operator
import os
import struct
import zlib
from typing import Any, Dict, List

from . import shelf, tokenizer

FORMATS = {"F32": "f", "F16": "e", "BF16": "H", "I64": "q", "U8": "B", "BOOL": "?"}
MOST_VALUES = 200_000_000


def save(plan: Dict[str, Any], folder: str) -> None:
    """Adds the config and the weights to a folder that has the hub's other files."""
    shelf.write(os.path.join(folder, "config.json"), plan["config"])
    save_weights(plan["tensors"], os.path.join(folder, shelf.WEIGHTS))
    if plan["is_default"]:
        tokenizer.save(folder)


def save_weights(tensors: Dict[str, Dict[str, Any]], path: str) -> None:
    """Each tensor has a `dtype`, a `shape`, and either its `values` or the name that is their `seed`."""
    if sum(count_of(tensor["shape"]) for tensor in tensors.values()) > MOST_VALUES:
        raise ValueError("it has over {:,} values".format(MOST_VALUES))
    # Wider types go first, so that every tensor is aligned.
    names = sorted(tensors, key=lambda name: (-_width(tensors[name]), name))
    header: Dict[str, Any] = {"__metadata__": {"format": "pt"}}
    start = 0
    for name in names:
        tensor = tensors[name]
        end = start + count_of(tensor["shape"]) * _width(tensor)
        header[name] = {"dtype": tensor["dtype"], "shape": tensor["shape"], "data_offsets": [start, end]}
        start = end
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with open(path, "wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for name in names:
            file.write(_seeded(tensors[name]) if "seed" in tensors[name] else _unpacked(tensors[name]))


def packed(values: List[Any], dtype: str) -> str:
    return base64.b64encode(zlib.compress(struct.pack("<{}{}".format(len(values), FORMATS[dtype]), *values))).decode()


def count_of(shape: List[int]) -> int:
    return functools.reduce(operator.mul, shape, 1)


def _width(tensor: Dict[str, Any]) -> int:
    return struct.calcsize("<" + FORMATS[tensor["dtype"]])


def _unpacked(tensor: Dict[str, Any]) -> bytes:
    size = count_of(tensor["shape"]) * _width(tensor)
    return zlib.decompressobj().decompress(base64.b64decode(tensor["values"]), size or 1)


def _seeded(tensor: Dict[str, Any]) -> bytearray:
    """Each byte of a hash picks one of 256 levels. They are the same numbers in every dtype."""
    name, shape, width = tensor["seed"], tensor["shape"], _width(tensor)
    count = count_of(shape)
    if len(shape) > 1:  # Each layer keeps its input's size, so that late layers matter as much as early ones.
        middle, spread = 0.0, (3 * shape[0] / max(count, 1)) ** 0.5
    else:
        middle, spread = float("bias" not in name.rpartition(".")[2]), 0.1
    levels = [_encoded(middle + spread * (level - 127.5) / 128, tensor["dtype"]) for level in range(256)]
    noise, data = hashlib.shake_128(name.encode()).digest(count), bytearray(count * width)
    for place in range(width):
        data[place::width] = noise.translate(bytes(level[place] for level in levels))
    return data


def _encoded(value: float, dtype: str) -> bytes:
    upper = struct.pack("<f", value)[2:]
    return upper if dtype == "BF16" else struct.pack("<" + FORMATS[dtype], *struct.unpack("<f", b"\0\0" + upper))
