"""A scenario: what to run, in which environment, and what to search."""

import re
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from repro.scenario.comparing import Compare, on_or_keys
from repro.scenario.images import with_image_axis
from repro.scenario.values import (
    Conflict,
    PythonVersion,
    RequirementText,
    Seconds,
    Section,
    Size,
    Text,
    choice,
    one_or_many,
)
from repro.scenario.workload import Workload

VariableName = Annotated[str, Field(pattern=r"^[^=\s\x00]+$")]


class Bisect(Section):
    """The axis and its ends. Flags override these."""

    package: str | None = None
    """The subject: the package whose releases are searched."""
    setting: str | None = None
    """A setting to search in place of a package, such as world_size, shm_size, env.NAME or model.config.KEY."""
    values: tuple[Text, ...] = ()
    """The setting's values in order, where they do not follow from its ends."""
    good: Text | None = None
    """A point that passes. Without one, the search walks back to find it."""
    bad: Text | None = None
    """A point that fails. By default the newest release."""
    repo: str | None = None
    """The subject's git repository, for --commits: a URL or a folder."""


class Expect(Section):
    """The failure to hunt. Any other failure is a skip."""

    type: str | None = None
    """The exception's class, with or without its module."""
    message: Text | None = None
    """Its message, or a part of it."""
    kind: Annotated[Literal["exception", "test", "check", "hang", "signal", "memory", "exit"], choice()] | None = None
    """The kind of failure."""

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.type or self.message or self.kind):
            raise Conflict("type", "`expect` needs a type, a message or a kind")
        return self


class Metric(Section):
    """A number to hunt in place of a failure."""

    name: str
    """step_time, peak_memory, loss, seconds, or a name that the script prints as `name: 1.5` or `name=1.5`."""
    pattern: str | None = None
    """A regular expression whose first group is the number, for other forms of output."""
    threshold: float | None = Field(None, allow_inf_nan=False)
    """The value that divides good from bad. By default it is learned from the two ends."""
    worse: Annotated[Literal["higher", "lower"], choice()] | None = None
    """The bad side of the threshold. By default, the side of the bad end."""

    @field_validator("pattern")
    @classmethod
    def _has_a_group(cls, pattern: str | None) -> str | None:
        try:
            if pattern is not None and not re.compile(pattern).groups:
                raise ValueError("the pattern needs a group around the number, like `took (\\S+) s`")
        except re.error as error:
            raise ValueError(f"the pattern is not a regular expression: {error}") from None
        return pattern


class HubFiles(Section):
    """Files from the model hub, fetched before the trials."""

    name: str
    """The repository on the hub."""
    revision: Text | None = None
    """Its revision."""
    files: Annotated[tuple[str, ...], one_or_many] = ()
    """Patterns of the files to fetch. By default the config, the tokenizer, the model's code and PyTorch's weights."""


class Scenario(Workload):
    """A scenario for repro. Paths are relative to the scenario file."""

    name: Text = "scenario"
    """The name in reports. By default the file's."""
    description: str | None = None
    """A note for readers."""
    script: str | None = None
    """A Python file to run in place of the built-in workload. Status 0 passes and 125 skips."""
    args: tuple[Text, ...] = ()
    """The script's arguments."""
    command: tuple[Text, ...] | None = Field(None, min_length=1)
    """A command to run in place of the built-in workload, with the environment first on PATH."""
    project: str | None = None
    """The folder whose files a trial reads. By default the enclosing repository, or else this folder."""
    share: Annotated[tuple[Text, ...], one_or_many] = ()
    """Paths of this machine that local trials really write, and so share with you and with each other."""
    leave_out: Annotated[tuple[Text, ...], one_or_many] = ()
    """Files and folders of the project that trials do not see, as paths or patterns from its top."""
    python: PythonVersion | None = None
    """The Python version. By default one for which both ends have wheels."""
    packages: Annotated[tuple[RequirementText, ...], one_or_many] = ()
    """Requirements. The axis overrides any pin of its subject."""
    constraints: Annotated[tuple[RequirementText, ...], one_or_many] = ()
    """Limits on packages that are installed only if something requires them."""
    with_project: bool = False
    """Whether the project's own dependencies and its source are installed too, as with --project."""
    env: dict[VariableName, Text] = {}
    """Environment variables of every rank."""
    pass_env: Annotated[tuple[VariableName, ...], one_or_many] = ()
    """Variables of the host that a container receives too."""
    timeout: Seconds = 600
    """After this long a trial counts as hung."""
    expect: Expect | None = None
    """The failure to hunt, as keys or as the last line of its traceback. By default, that of the bad end."""
    metric: Metric | None = None
    """A number to hunt, as keys or by its name."""
    compare: Annotated[Compare | None, on_or_keys] = None
    """Whether a change in output is the failure: true, or keys that say what to compare."""
    bisect: Bisect = Bisect()
    """What `repro bisect` searches."""
    matrix: dict[str, Annotated[tuple[Text, ...], one_or_many]] = {}
    """Packages and settings that `repro matrix` varies, each with its values."""
    exclude: tuple[dict[str, Text], ...] = ()
    """Combinations of values that `repro matrix` leaves out."""
    image: str | None = None
    """A Docker image with Python, whose packages trials use. Several, oldest first, are bisected."""
    shm_size: Size | None = None
    """The size of a container's /dev/shm."""
    memory: Size | None = None
    """A container's memory limit."""
    cpus: float | None = Field(None, gt=0, allow_inf_nan=False)
    """A container's CPU limit."""
    gpus: Annotated[int, Field(ge=0)] | Literal["all"] | None = None
    """The GPUs that a trial gets: all, none or a number. By default all for your code, and what a `model` needs."""
    network: bool | None = None
    """Whether a trial has the network. By default a container has none."""
    hub: Annotated[tuple[HubFiles, ...], one_or_many] = ()
    """Hub repositories that the script reads. They are fetched beforehand."""
    tiny: bool = False
    """Whether the script's hub models get tiny stand-ins, and the CPU stands in for CUDA where there is no GPU."""
    folder: SkipJsonSchema[Path] = Path()
    """Where relative paths start. It is set by the reader, and is not a key."""

    @model_validator(mode="before")
    @classmethod
    def _several_images(cls, keys: Any) -> Any:
        return with_image_axis(keys)

    @field_validator("image", mode="before", json_schema_input_type=str | tuple[str, ...] | None)
    @classmethod
    def _one_image(cls, value: Any) -> Any:
        """Only tells the schema that a list is welcome."""
        return value

    @field_validator("command", "args", mode="before", json_schema_input_type=tuple[Text, ...] | str | None)
    @classmethod
    def _words(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if re.search(r"[|&;<>$`*\n]|^\w+=", value.strip()):
            return ["sh", "-c", value]
        return shlex.split(value)

    @field_validator("expect", mode="before", json_schema_input_type=Expect | str | None)
    @classmethod
    def _exception_line(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = value.strip()
        if text.lower() in ("hang", "timeout"):
            return {"kind": "hang"}
        if match := re.fullmatch(r"((?:\w+\.)*[A-Z][a-zA-Z0-9]*[A-Z][a-z]+|Exception|Error)(?::\s*(.*))?", text, re.S):
            return {"type": match[1], "message": match[2] or None}
        return {"message": text}

    @field_validator(
        "gpus", mode="before", json_schema_input_type=Annotated[int, Field(ge=0)] | Literal["all", "none"] | None
    )
    @classmethod
    def _all_none_or_a_number(cls, value: Any) -> Any:
        word = str(value).strip().lower()
        if value is None or word == "all":
            return value and word
        if word != "none" and not re.fullmatch(r"\+?[0-9]{1,6}(\.0+)?", word):
            raise ValueError(f"{str(value)!r} is not a number of GPUs. Write all, none or a number such as 2")
        return 0 if word == "none" else int(float(word))

    @field_validator("metric", mode="before", json_schema_input_type=Metric | str | None)
    @classmethod
    def _metric_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value

    @field_validator("hub", mode="before", json_schema_input_type=tuple[HubFiles | str, ...] | str)
    @classmethod
    def _hub_names(cls, value: Any) -> Any:
        value = [value] if isinstance(value, str) else value
        if not isinstance(value, list | tuple):
            return value
        return [{"name": entry} if isinstance(entry, str) else entry for entry in value]

    @model_validator(mode="after")
    def _possible(self) -> Self:
        given = [key for key in ("model", "script", "command") if getattr(self, key) is not None]
        if not given:
            raise Conflict("name", "there is nothing to run. Give `model`, `script` or `command`")
        if len(given) > 1:
            raise Conflict(given[1], f"`{given[1]}` replaces `{given[0]}`. Keep one of them")
        if self.args and not self.script:
            raise Conflict("args", "`args` go to a script. Give `script`, or put them in `command`")
        if self.tiny and self.model:
            raise Conflict("tiny", "`tiny` is for a script or a command. Here, write `model: {type: NAME}`")
        if self.compare and self.metric:
            raise Conflict("compare", "`compare` and `metric` hunt different things. Keep one of them")
        if self.compare and self.model:
            raise Conflict("compare", "`compare` is for a script or a command. Use `checks: [outputs_match]`")
        if self.gpus == 0 and self.wanted_gpus and not self.may_emulate:
            raise Conflict("gpus", "CUDA needs a GPU, and `gpus` gives it none. Remove that, or use `device: cpu`")
        return self

    @classmethod
    def load(cls, path: str | Path) -> "Scenario":
        """The scenario in a file, or the shipped one of that name. Raises BadInput."""
        from repro.scenario.reader import load_scenario

        return load_scenario(Path(path))

    @property
    def gpu_count(self) -> int:
        """The GPUs without which a trial cannot run."""
        if self.gpus == "all":
            return max(self.wanted_gpus, 1)
        return self.wanted_gpus if self.gpus is None else self.gpus

    @property
    def may_emulate(self) -> bool:
        """Whether the CPU stands in for GPUs that are lacking."""
        return self.emulate_devices or self.tiny

    @property
    def takes_every_gpu(self) -> bool:
        return self.gpus == "all" or (self.gpus is None and self.model is None)

    @property
    def requirements(self) -> tuple[str, ...]:
        """`packages`, and whatever else the workload imports."""
        named = {requirement_name(text) for text in self.packages}
        return (*self.packages, *(name for name in self.workload_packages if requirement_name(name) not in named))

    @property
    def container_settings(self) -> tuple[str, ...]:
        """The keys set here that only a container can honour."""
        keys = tuple(key for key in ("image", "shm_size", "memory", "cpus") if getattr(self, key) is not None)
        return (*keys, "network") if self.network is False else keys


def requirement_name(text: str) -> str:
    return canonicalize_name(Requirement(text).name)
