"""The keys that describe the built-in workload. The payload receives exactly these, as JSON."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, JsonValue, field_validator, model_validator

from repro.scenario.values import Conflict, Section, Text, choice, one_or_many

_TASK_ALIASES = {
    **dict.fromkeys(("clm", "causallm", "text-generation"), "causal-lm"),
    **dict.fromkeys(("mlm", "maskedlm", "fill-mask"), "masked-lm"),
    **dict.fromkeys(("seq2seq-lm", "text2text-generation", "speech-seq2seq"), "seq2seq"),
    **{f"{kind}-classification": "classification" for kind in ("sequence", "text", "image", "audio", "video")},
    **dict.fromkeys(("base", "bare", "feature-extraction"), "encoder"),
}
Task = Annotated[
    Literal["causal-lm", "masked-lm", "seq2seq", "classification", "ctc", "encoder"],
    choice(_TASK_ALIASES, joiner="-"),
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
    architecture: str | None = Field(None, pattern=r"^[A-Za-z_]\w*$")
    """A transformers class to use in place of the task's, such as T5EncoderModel."""
    config: dict[str, JsonValue] = {}
    """Config values that override the defaults."""
    scale: dict[str, FiniteFloat] = {}
    """Factors for the weights whose names match each pattern, so that a tiny model has a large one's activations."""
    reload: bool = False
    """Save the model with save_pretrained, and load it on every rank with from_pretrained."""
    load_options: dict[str, JsonValue] = {}
    """Arguments of from_pretrained, such as low_cpu_mem_usage or attn_implementation."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.type is None) == (self.name is None):
            raise Conflict("type", "a model needs either `type` (tiny and random) or `name` (real weights)")
        if self.revision and not self.name:
            raise Conflict("revision", "`revision` pins real weights. Give `name` in place of `type`")
        if self.load_options and not (self.name or self.reload):
            raise Conflict("load_options", "`load_options` go to from_pretrained. Add `reload: true`")
        if self.architecture and self.task:
            raise Conflict("architecture", "`architecture` replaces `task`. Keep one of them")
        return self


class Loader(Section):
    """A DataLoader that brings each rank its batches."""

    workers: int = Field(2, ge=0, le=256)
    """Worker processes for each rank. They hand batches over through /dev/shm."""
    pin_memory: bool = False
    """Whether batches are copied to page-locked memory."""


class Workload(Section):
    model: Model | None = None
    """The model of the built-in workload. A plain string names real weights."""
    strategy: Strategy = "single"
    """How the model is spread over ranks or devices."""
    backend: Annotated[Literal["gloo", "nccl"], choice()] | None = None
    """The process group's backend. By default gloo on the CPU and nccl on CUDA."""
    strategy_options: dict[str, JsonValue] = {}
    """Arguments of the ddp or fsdp wrapper, such as find_unused_parameters or sync_module_states."""
    accelerate: str | None = None
    """A config file for `accelerate launch`, which then starts the ranks and chooses the strategy."""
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
    batch_size: int = Field(2, ge=1, le=1_000_000)
    """Examples in a batch, for each rank or device."""
    sequence_length: int = Field(16, ge=1, le=10_000_000)
    """Tokens in an example."""
    optimizer: str = Field("SGD", pattern=r"^[A-Za-z]\w*$")
    """A class of torch.optim."""
    gradient_checkpointing: bool = False
    """Whether activations are computed again in the backward pass."""
    dataloader: Loader | None = None
    """Read the batches through a DataLoader: its keys, or `true`."""
    trainer: dict[str, JsonValue] | None = None
    """Take the steps through transformers' Trainer: `true`, or values of TrainingArguments."""
    generate: dict[str, JsonValue] | None = None
    """Call `generate` after the steps: `true`, or its arguments. By default it adds 4 tokens, greedily."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of the weights and the inputs."""
    checks: Annotated[tuple[Check, ...], one_or_many] = ()
    """What must hold, besides not crashing."""
    tolerance: float | None = Field(None, gt=0, allow_inf_nan=False)
    """The relative error that outputs_match allows. By default 0.0001 in fp32, 0.01 in fp16 and 0.05 in bf16."""

    @field_validator("model", mode="before", json_schema_input_type=Model | str | None)
    @classmethod
    def _named_weights(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("trainer", "generate", mode="before", json_schema_input_type=dict[str, JsonValue] | bool | None)
    @classmethod
    def _arguments_or_switch(cls, value: Any) -> Any:
        return _switched(value)

    @field_validator("dataloader", mode="before", json_schema_input_type=Loader | bool | None)
    @classmethod
    def _loader_or_switch(cls, value: Any) -> Any:
        return _switched(value)

    @property
    def size(self) -> int:
        """The world size, with the strategy's default."""
        return self.world_size if "world_size" in self.model_fields_set or self.strategy == "single" else 2

    @property
    def ranks(self) -> int:
        """How many processes a trial starts. A launcher counts as one, and starts the ranks itself."""
        if self.accelerate:
            return 1
        return 1 if self.model and self.strategy in ("single", "data_parallel") else self.size

    @property
    def wanted_gpus(self) -> int:
        implied = self.device is None and (self.backend == "nccl" or self.strategy == "data_parallel")
        if self.device != "cuda" and not implied:
            return 0
        return self.size if self.strategy == "data_parallel" or self.accelerate else self.ranks

    @property
    def reads_files(self) -> bool:
        """Whether the workload needs a copy of the scenario's folder."""
        return self.accelerate is not None

    @property
    def workload_packages(self) -> tuple[str, ...]:
        """The packages that the workload imports, which every lock must hold."""
        if not self.model:
            return ()
        accelerated = self.accelerate or self.trainer is not None or self.strategy == "fsdp" or self.model.load_options
        return ("torch", "transformers", "accelerate") if accelerated else ("torch", "transformers")

    def idle_settings(self) -> dict[str, str]:
        """The keys that are set and have no effect, each with a sentence that says so."""
        if not self.model:
            keys = [key for key in _ONLY_DESCRIBE_A_SCRIPT if key in self._changed()]
            return {key: f"`{key}` applies to the built-in workload. A script or command sets its own" for key in keys}
        if self.world_size > 1 and "strategy" not in self.model_fields_set and not self.accelerate:
            return {"world_size": "`world_size` needs a strategy, such as `strategy: ddp`. One process ran"}
        return {}

    def workload_spec(self) -> dict[str, Any]:
        """These keys with their defaults filled in, for the payload."""
        spec = self.model_dump(mode="json", include=set(Workload.model_fields))
        device = "cuda" if self.wanted_gpus else "cpu"
        backend = self.backend or ("nccl" if self.wanted_gpus else "gloo")
        named = [key for key in ("backend", "world_size") if key in self.model_fields_set and getattr(self, key)]
        return spec | {"world_size": self.size, "device": device, "backend": backend, "named": named}

    @model_validator(mode="after")
    def _possible_workload(self) -> Self:
        if self.backend == "nccl" and self.device == "cpu":
            raise Conflict("backend", "nccl runs only on GPUs. Use `backend: gloo` or `device: cuda`")
        if self.checks and not self.model:
            raise Conflict("checks", "checks look into the built-in workload. Give `model`, or assert in the script")
        if not self.model and (key := next((key for key in _NEED_A_MODEL if key in self._changed()), None)):
            raise Conflict(key, f"`{key}` belongs to the built-in workload. Give `model`, or remove it")
        if self.accelerate and self.strategy != "single":
            raise Conflict("strategy", "the accelerate config chooses the strategy. Remove `strategy`")
        if self.strategy_options and (self.strategy not in ("ddp", "fsdp") or self.trainer is not None):
            raise Conflict("strategy_options", "`strategy_options` need `strategy: ddp` or `fsdp`, without `trainer`")
        if self.tolerance and "outputs_match" not in self.checks:
            raise Conflict("tolerance", "`tolerance` belongs to a check. Add `checks: [outputs_match]`")
        return self

    def _changed(self) -> set[str]:
        return {key for key, field in Workload.model_fields.items() if getattr(self, key) != field.default}


_ONLY_DESCRIBE_A_SCRIPT = ("precision", "autocast", "steps", "batch_size", "sequence_length", "optimizer", "seed")
_NEED_A_MODEL = ("accelerate", "dataloader", "trainer", "generate", "gradient_checkpointing", "strategy_options")


def _switched(value: Any) -> Any:
    """Reads `true` as a section with its defaults, and `false` as none."""
    if isinstance(value, bool | str):
        word = str(value).strip().lower()
        if word in ("true", "yes", "on"):
            return {}
        if word in ("false", "no", "off"):
            return None
    return value
