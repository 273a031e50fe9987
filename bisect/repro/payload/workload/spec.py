"""The scenario's workload keys as typed values. `repro.scenario.workload` says what each one means."""

from typing import Any, Dict, List, NamedTuple, Optional


class ModelSpec(NamedTuple):
    type: Optional[str]
    path: Optional[str]
    task: Optional[str]
    architecture: Optional[str]
    config: Dict[str, Any]
    scale: Dict[str, float]
    reload: bool
    load_options: Dict[str, Any]


class Spec(NamedTuple):
    model: ModelSpec
    strategy: str
    strategy_options: Dict[str, Any]
    accelerate: Optional[str]
    backend: str
    world_size: int
    precision: str
    autocast: Optional[str]
    device: str
    emulate_devices: bool
    steps: int
    batch_size: int
    sequence_length: int
    optimizer: str
    gradient_checkpointing: bool
    dataloader: Optional[Dict[str, Any]]
    trainer: Optional[Dict[str, Any]]
    generate: Optional[Dict[str, Any]]
    seed: int
    checks: List[str]
    tolerance: Optional[float]
    # Which of `backend` and `world_size` the scenario gave itself.
    named: List[str]


def read_spec(values: Dict[str, Any]) -> Spec:
    model: Any = {key: values["model"].get(key) for key in ModelSpec._fields}
    fields: Any = {key: values[key] for key in Spec._fields}
    return Spec(**fields)._replace(model=ModelSpec(**model))
