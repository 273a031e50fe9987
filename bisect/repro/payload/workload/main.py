"""The workload's entry points. Importing this module imports neither torch nor transformers."""

import importlib
import os
import sys
from typing import Any, Dict, List, Optional

from ..notes import SKIP_STATUS, note
from ..snapshot import note_model

_SIZES = {"n_embd": 32, "hidden_size": 32, "n_layer": 2, "num_hidden_layers": 2, "n_head": 2, "num_attention_heads": 2}


def shared_modules(spec: Dict[str, Any]) -> List[str]:
    return ["torch", "torch.distributed", "torch.nn.parallel", "numpy"]


def prepare(spec: Dict[str, Any]) -> None:
    _classes(spec)


def command(spec: Dict[str, Any], rank_command: List[str]) -> Optional[List[str]]:
    return None


def _classes(spec: Dict[str, Any]) -> Any:
    transformers = importlib.import_module("transformers")
    if spec["model"]["type"] not in transformers.CONFIG_MAPPING:
        note("skip", reason="this release has no model type " + spec["model"]["type"])
        sys.exit(SKIP_STATUS)
    config_class = transformers.CONFIG_MAPPING[spec["model"]["type"]]
    return config_class, transformers.MODEL_WITH_LM_HEAD_MAPPING[config_class]


def run_rank(spec: Dict[str, Any]) -> None:
    import torch

    config_class, model_class = _classes(spec)
    sizes = {key: size for key, size in _SIZES.items() if key in vars(config_class())}
    torch.manual_seed(spec["seed"])
    model = model_class(config_class(**dict(sizes, vocab_size=128, **spec["model"]["config"])))
    if os.environ.get("RANK", "0") == "0":
        note_model(model, "model")
    if spec["strategy"] == "ddp":
        torch.distributed.init_process_group(spec["backend"])
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3)
    for _ in range(spec["steps"]):
        ids = torch.randint(3, 128, (2, 16))
        model(ids, labels=ids)[0].backward()
        optimiser.step()
        optimiser.zero_grad()
    if spec["strategy"] == "ddp":
        torch.distributed.barrier()
