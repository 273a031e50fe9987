"""Reads how the job was started: launch commands and an accelerate config."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from repro.intake.lines import Fact, Line
from repro.intake.wording import clauses

_LAUNCHER = re.compile(
    r"(?<![\w/.-])(?:(torchrun|accelerate launch|deepspeed)(?= -| \S{1,200}\.py\b)"
    r"|python[\d.]* (?:-u )?-m (torch\.distributed\.(?:launch|run))|(python)[\d.]*(?= (?:-u )?\S{1,200}\.py\b))"
)
_VARIABLE = re.compile(r"\b((?:NCCL|GLOO|TORCH|PYTORCH|CUDA|OMP)_[A-Z0-9_]{1,60})=[\"']?([\w,.:^-]{1,200})")
_CONFIG_KEY = re.compile(
    r"[\"']?\b(distributed_type|mixed_precision|num_processes|num_machines|use_cpu|fp16|fsdp_(?!config)\w{1,60})"
    r"[\"']?: [\"']?([\w,]{0,200}\w)"
)
_MOST_COMMANDS = 50


@dataclass(frozen=True, slots=True)
class Launch:
    launcher: str
    """torchrun, torch.distributed.launch, torch.distributed.run, accelerate launch, deepspeed or python."""
    text: str
    """The command as it was typed."""
    script: str
    args: tuple[str, ...]
    variables: tuple[tuple[str, str], ...]
    line: Line

    def option(self, *names: str) -> Fact[str] | None:
        """The value of the first of these flags. A flag without one is `true`."""
        spelled = "|".join(name.replace("_", "[-_]") for name in names)
        match = re.search(rf"(?<!\S)--(?:{spelled})(?:[= ](?!-|\S*\.py\b)[\"']?([^\s\"']+)|(?!\S))", self.text)
        return Fact(match[1] or "true", self.line, match[0]) if match else None


def find_launch(lines: Sequence[Line]) -> Launch | None:
    """The first command that is not said to work. One with a launcher goes before plain `python`."""
    launches = islice(_launches(lines), _MOST_COMMANDS)
    return min(launches, key=lambda launch: launch.launcher == "python", default=None)


def _launches(lines: Sequence[Line]) -> Iterator[Launch]:
    for index, line in enumerate(lines):
        is_continuation = index > 0 and lines[index - 1].text.endswith("\\")
        if is_continuation or not (line.text.endswith("\\") or _LAUNCHER.search(line.text)):
            continue
        text = line.text
        for below in lines[index + 1 : index + 100]:
            if not text.endswith("\\"):
                break
            text = f"{text[:-1].rstrip()} {below.text}"
        for clause in clauses(text):
            start = _LAUNCHER.search(clause.text)
            lead = clause.text[: start.start()] if start else ""
            if not start or clause.outcome_near(start.start()) == "good":
                continue
            command = clause.text[start.start() :]
            script = re.search(r"(?<!\S)\S{1,200}\.py\b", command)
            # In a sentence, there is no telling where the arguments stop.
            alone = line.block or re.fullmatch(r"[$!%> ]*(?:\w+=\S+ )*", lead)
            args = _words(command[script.end() :]) if script and alone else ()
            launcher = start[1] or start[2] or start[3]
            yield Launch(launcher, command, script[0] if script else "", args, tuple(_VARIABLE.findall(lead)), line)


def _words(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(re.split(r" (?:[|&]|\d?>)", text)[0], comments=True))
    except ValueError:
        return ()


def find_accelerate_config(lines: Sequence[Line]) -> dict[str, Fact[str]]:
    """The keys of the first config, whether pasted as YAML or printed by `accelerate env` or `transformers env`."""
    config: dict[str, Fact[str]] = {}
    for line in lines:
        if _CONFIG_KEY.match(line.text) or line.text.startswith("fsdp_config"):
            for key in _CONFIG_KEY.finditer(line.text):
                config.setdefault(key[1], Fact(key[2], line, f"{key[1]}: {key[2]}"))
    return config if "distributed_type" in config else {}


def accelerate_variables(config: dict[str, Fact[str]]) -> dict[str, Fact[str]]:
    """What `accelerate launch` would put in each rank's environment for this config."""
    variables = {}
    kind = config.get("distributed_type")
    if mixed := config.get("mixed_precision"):
        variables["ACCELERATE_MIXED_PRECISION"] = mixed
    if kind and kind.value == "MULTI_CPU":
        variables["ACCELERATE_USE_CPU"] = Fact("true", kind.line, kind.words)
    if kind and kind.value == "FSDP":
        variables["ACCELERATE_USE_FSDP"] = Fact("true", kind.line, kind.words)
        for key, fact in config.items():
            if key.startswith("fsdp_") and fact.value not in ("null", "None"):
                name = key.upper().replace("_LAYER_CLS", "_CLS").removesuffix("_POLICY" if "prefetch" in key else "")
                value = fact.value.lower() if fact.value in ("True", "False") else fact.value
                variables[name] = Fact(value, fact.line, fact.words)
    return variables
