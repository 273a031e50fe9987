"""This rank's place among the others: its device, and the process group."""

import ctypes
import json
import os
import re
import time
from typing import Any, List, NamedTuple

import torch
import torch.distributed as dist


class Group(NamedTuple):
    rank: int
    size: int
    device: Any
    # Whether the CPU stands in for GPUs.
    emulated: bool

    def barrier(self) -> None:
        if self.size > 1:
            dist.barrier()

    def leave(self) -> None:
        self.barrier()
        if not (dist.is_available() and dist.is_initialized()):
            return
        if dist.get_backend() == "nccl":
            dist.destroy_process_group()
        else:
            time.sleep(0.005)  # gloo's threads need the GIL to drop their tensors, and abort if Python is ending.

    def gather(self, value: Any) -> List[Any]:
        """Every rank's JSON value, on every rank. Old releases of torch gather only tensors."""
        if self.size == 1:
            return [value]
        data = list(json.dumps(value).encode())
        longest = torch.tensor([len(data)], device=self.device)
        dist.all_reduce(longest, op=dist.ReduceOp.MAX)
        own = torch.tensor(data + [ord(" ")] * (int(longest) - len(data)), dtype=torch.uint8, device=self.device)
        every = [torch.zeros_like(own) for _ in range(self.size)]
        dist.all_gather(every, own)
        return [json.loads(bytes(part.tolist())) for part in every]


def join(backend: str) -> None:
    if "MASTER_PORT" in os.environ:
        if os.environ.get("RANK", "0") != "0":
            _await_listener(int(os.environ["MASTER_PORT"]))
        dist.init_process_group(backend)
    else:
        dist.init_process_group(backend, init_method="file://" + os.path.abspath("store"), rank=0, world_size=1)


def _await_listener(port: int) -> None:
    """torch sleeps for a second if rank 0 does not listen yet. Asking by connecting would show in rank 0's log."""
    listening, deadline = re.compile(r":{:04X} 0+:0000 0A ".format(port)), time.monotonic() + 1
    tables = [path for path in ("/proc/net/tcp6", "/proc/net/tcp") if os.path.exists(path)]
    while tables and time.monotonic() < deadline:
        for path in tables:
            with open(path) as table:
                if any(map(listening.search, table)):
                    return
        time.sleep(0.002)


def keep_group() -> None:
    """gloo's destructor holds the GIL and waits for threads that may want it, so a healthy rank can hang as it ends."""
    if dist.is_available() and dist.is_initialized():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(dist.distributed_c10d._get_default_group()))


def ranks_named(ranks: List[int]) -> str:
    if len(ranks) == 1:
        return "rank {}".format(ranks[0])
    return "ranks {} and {}".format(", ".join(map(str, ranks[:-1])), ranks[-1])
