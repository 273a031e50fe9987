"""The keys that describe the built-in workload. The payload receives exactly these, as JSON."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from repro.scenario.values import Conflict, Section, Text, choice, one_or_many

Task = Annotated[
    Literal["causal-lm", "masked-lm", "seq2seq", "classification", "encoder"],
    choice({"clm": "causal-lm", "causallm": "causal-lm", "mlm": "masked-lm", "seq2seq-lm": "seq2seq"}, joiner="-"),
]
_PRECISION_ALIASES = {"float32": "fp32", "float": "fp32", "float16": "fp16", "half": "fp16", "bfloat16": "bf16"}
Precision = Annotated[Literal["fp32", "fp16", "bf16"], choice(_PRECISION_ALIASES)]
Strategy = Annotated[
    Literal["single", "ddp", "data_parallel", "fsdp"],
    choice({"dp": "data_parallel", "dataparallel": "data_parallel", "distributeddataparallel": "ddp"}),
]
Check = Annotated[Literal["finite", "ranks_agree", "outputs_match"], choice()]


class Model(Section):
    """A tiny seeded model built from a config, or real weights."""

    type: Annotated[str, choice(joiner="-")] | None = None
    """A transformers model type, such as gpt2. The model is tiny, random and seeded."""
    name: str | None = None
    """Real weights: a hub name, or a folder relative to the scenario."""
    revision: Text | None = None
    """The hub revision of those weights."""
    task: Task | None = None
    """The head to put on the model. By default, the first that the model has."""
    config: dict[str, JsonValue] = {}
    """Config values that override the defaults."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.type is None) == (self.name is None):
            raise Conflict("type", "a model needs either `type` (tiny and random) or `name` (real weights)")
        if self.revision and not self.name:
            raise Conflict("revision", "`revision` pins real weights. Give `name` in place of `type`")
        return self


class Workload(Section):
    model: Model | None = None
    """The model of the built-in workload. A plain string names real weights."""
    strategy: Strategy = "single"
    """How the model is spread over ranks or devices."""
    backend: Annotated[Literal["gloo", "nccl"], choice()] | None = None
    """The process group's backend. By default gloo on the CPU and nccl on CUDA."""
    world_size: int = Field(1, ge=1, le=512)
    """The number of ranks; with data_parallel, of devices. Strategies other than single default to 2."""
    precision: Precision = "fp32"
    """The dtype to which the weights are cast."""
    autocast: Precision | None = None
    """The dtype of autocast around the forward pass. The weights keep `precision`."""
    device: Annotated[Literal["cpu", "cuda"], choice({"gpu": "cuda"})] | None = None
    """Where the model runs. By default cuda for nccl and data_parallel, and otherwise cpu."""
    emulate_devices: bool = False
    """Where there are too few GPUs, emulate them on the CPU. Every such result says so."""
    steps: int = Field(1, ge=0, le=1_000_000)
    """Training steps: forward, backward and the optimiser."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of the weights and the inputs."""
    checks: Annotated[tuple[Check, ...], one_or_many] = ()
    """What must hold, besides not crashing."""

    @field_validator("model", mode="before", json_schema_input_type=Model | str | None)
    @classmethod
    def _named_weights(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @property
    def size(self) -> int:
        """The world size, with the strategy's default."""
        return self.world_size if "world_size" in self.model_fields_set or self.strategy == "single" else 2

    @property
    def ranks(self) -> int:
        """How many processes a trial starts."""
        return 1 if self.model and self.strategy in ("single", "data_parallel") else self.size

    @property
    def wanted_gpus(self) -> int:
        implied = self.device is None and (self.backend == "nccl" or self.strategy == "data_parallel")
        if self.device != "cuda" and not implied:
            return 0
        return self.size if self.strategy == "data_parallel" else self.ranks

    @property
    def workload_packages(self) -> tuple[str, ...]:
        """The packages that the workload imports, which every lock must hold."""
        return ("torch", "transformers") if self.model else ()

    def workload_spec(self) -> dict[str, Any]:
        """These keys with their defaults filled in, for the payload."""
        spec = self.model_dump(mode="json", include=set(Workload.model_fields))
        device = "cuda" if self.wanted_gpus else "cpu"
        backend = self.backend or ("nccl" if self.wanted_gpus else "gloo")
        return spec | {"world_size": self.size, "device": device, "backend": backend}

    @model_validator(mode="after")
    def _possible_workload(self) -> Self:
        if self.backend == "nccl" and self.device == "cpu":
            raise Conflict("backend", "nccl runs only on GPUs. Use `backend: gloo` or `device: cuda`")
        if self.checks and not self.model:
            raise Conflict("checks", "checks look into the built-in workload. Give `model`, or assert in the script")
        return self
