"""Finds the strategy, backend, world size, device and precision of the job that failed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from repro.intake.launch import Launch
from repro.intake.lines import Fact, Line
from repro.intake.wording import Outcome, around, clauses

Patterns = Mapping[str, str]
_IN_CODE: Patterns = {
    "fsdp": r"\b(?:FSDP|FullyShardedDataParallel|fully_shard)\(|\bfsdp ?= ?[\"'T]|strategy ?= ?[\"']fsdp",
    "ddp": r"\b(?:DDP|DistributedDataParallel)\(|strategy ?= ?[\"']ddp",
    "data_parallel": r"\bDataParallel\(",
}
_IN_FRAMES: Patterns = {
    "fsdp": r"torch.distributed.fsdp.\w+\.py",
    "ddp": r"torch.nn.parallel.distributed\.py",
    "data_parallel": r"torch.nn.parallel.data_parallel\.py",
}
_IN_PROSE: Patterns = {
    "fsdp": r"(?i)\bfsdp2?\b|FullyShardedDataParallel",
    "ddp": r"(?i)\bddp\b|\bDistributed ?Data ?Parallel\b|\btorchrun\b|torch\.distributed\.launch",
    "data_parallel": r"\bDataParallel\b",
}
_ACCELERATE_TYPES = {"FSDP": "fsdp", "MULTI_GPU": "ddp", "MULTI_CPU": "ddp", "DEEPSPEED": "deepspeed"}
_BACKEND_GIVEN: Patterns = {
    name: rf"(?:init_process_group\(|backend[ =]{{1,3}})[\"']?{name}\b" for name in ("gloo", "nccl")
}
_BACKEND_NAMED: Patterns = {"gloo": r"(?i)\bgloo\b", "nccl": r"NCCL (?:error|WARN|INFO|timeout|backend)|GroupNCCL"}
_HALF = {"bf16": r"(?:bf16|bfloat16)", "fp16": r"(?:fp16|float16|half)"}
_AUTOCAST: Patterns = {
    name: rf"autocast\([^()]{{0,200}}\b{word}\b|\b{name} ?= ?True|precision ?= ?[\"']{word}"
    for name, word in _HALF.items()
}
_CAST: Patterns = {
    name: rf"\btorch_dtype ?= ?(?:torch\.|[\"']){word}\b|from_\w+\([^()]{{0,300}}\bdtype ?= ?(?:torch\.|[\"']){word}\b"
    rf"|(?:model|from_pretrained)\b.{{0,200}}\.(?:{word}\(\)|to\([^()]{{0,60}}torch\.{word}\b)"
    for name, word in _HALF.items()
}
_HALF_NAMED: Patterns = {"bf16": r"(?i)\b(?:bf16|bfloat16)\b(?!:)", "fp16": r"(?i)\b(?:fp16|float16)\b(?!:)"}
_DEVICE_IN_CODE: Patterns = {"cuda": r"\.cuda\(|[\"']cuda(?::|[\"'])|cuda\.(?:set|current)_device"}
_DEVICE_ANSWERED: Patterns = {
    "cpu": r"(?i)^Using GPU in script\?: (?:no|false|cpu)\b",
    "cuda": r"(?i)^Using GPU in script\?: (?:yes|true|\d)",
}
_NUMBERS = {"single": 1, "one": 1, "two": 2, "three": 3, "four": 4, "eight": 8}
_SIZE_IN_CODE = re.compile(r"\b(?:world_size|nprocs|num_processes|devices)[\"'\]]{0,2} ?= ?[\"']?(\d{1,3})\b", re.I)
_SIZE_IN_PROSE = re.compile(
    r"(?<![\w.-])(\d{1,3}|single|one|two|three|four|eight)(?: ?[x*\u00d7] ?|[ -])"
    r"(?:gpus?|processes|ranks|nvidia|tesla|rtx|[ahlv]\d{2,3}[sg]?|t4s?)\b"
    r"|\b(?:nproc.per.node|world.size|num.processes)[ =:]{1,3}(\d{1,3})\b(?: ?\(?or (?:even )?(\d{1,3})\b)?",
    re.I,
)
_SHARED_MEMORY: Patterns = {
    "shm": r"(?i)creating shared memory segment|out of shared memory|insufficient shared memory"
}
_SPAWNS = re.compile(r"\b(?:spawn|start_processes|notebook_launcher|Process)\(")
Spoken = Sequence[tuple[Fact[int], str | None]]
"""Sizes in the prose, each with whether it is said to work or to fail."""


@dataclass(frozen=True)
class Settings:
    """How the job was spread over devices, and in which precision."""

    strategy: Fact[str] | None
    backend: Fact[str] | None
    world_size: Fact[int] | None
    other_sizes: tuple[Fact[int], ...]
    """Sizes that the report also names, without saying that they work."""
    good_size: Fact[int] | None
    """The largest smaller size that is said to work."""
    device: Fact[str] | None
    precision: Fact[str] | None
    autocast: Fact[str] | None
    half_in_prose: Fact[str] | None
    """A reduced precision that only the prose names, which may be a cast or autocast."""
    shared_memory: Fact[str] | None
    spawns: bool
    """Whether the script starts its own ranks."""


def find_settings(
    code: Sequence[Line],
    frames: Sequence[Line],
    prose: Sequence[Line],
    launch: Launch | None,
    config: Mapping[str, Fact[str]],
) -> Settings:
    """Code and commands say what was run, so they go before what the prose says of it."""
    code = _joined(code)
    strategy = (
        _first(_IN_CODE, code)
        or _launched_strategy(launch, config)
        or _first(_IN_FRAMES, frames)
        or _first({"ddp": r"\binit_process_group\("}, code)
        or _first(_IN_PROSE, prose, unless_it_works=True)
    )
    spoken = list(_spoken_sizes(prose))
    good = _working_sizes(spoken)
    sizes = _failing_sizes([*_given_sizes(code, launch)], config, spoken, good)
    size = sizes[0] if sizes else None
    others, good_size = _beside(size, sizes, good) if size else ((), None)
    backend = _first(_BACKEND_GIVEN, (*code, *prose)) or _first(_BACKEND_NAMED, (*frames, *prose), unless_it_works=True)
    return Settings(
        strategy=strategy,
        backend=backend,
        world_size=size,
        other_sizes=others,
        good_size=good_size,
        device=_configured_device(config) or _first(_DEVICE_ANSWERED, prose) or _first(_DEVICE_IN_CODE, code),
        precision=_first(_CAST, code) or _half(launch.option("torch_dtype", "dtype") if launch else None),
        autocast=_autocast(code, launch, config),
        half_in_prose=_first(_HALF_NAMED, prose, unless_it_works=True),
        shared_memory=_first(_SHARED_MEMORY, (*frames, *prose)),
        spawns=any(_SPAWNS.search(line.text) for line in code),
    )


def _working_sizes(spoken: Spoken) -> dict[int, Fact[int]]:
    """Those that are more often said to work than to fail."""
    votes = Counter((fact.value, outcome) for fact, outcome in spoken)
    praised = (fact for fact, outcome in reversed(spoken) if outcome == "good")
    return {fact.value: fact for fact in praised if votes[fact.value, "good"] > votes[fact.value, "bad"]}


def _failing_sizes(
    given: Sequence[Fact[int]], config: Mapping[str, Fact[str]], spoken: Spoken, good: Mapping[int, Fact[int]]
) -> list[Fact[int]]:
    """The likeliest first. A reporter with one config for each size may paste the one that works."""
    configured = [Fact(_count(fact), fact.line, fact.words) for key, fact in config.items() if key == "num_processes"]
    named = [*configured, *(fact for fact, outcome in sorted(spoken, key=lambda said: said[1] != "bad"))]
    sizes = [*given, *(fact for fact in named if fact.value not in good)]
    return [fact for fact in sizes if 1 <= fact.value <= 512]


def _beside(
    size: Fact[int], sizes: Sequence[Fact[int]], good: Mapping[int, Fact[int]]
) -> tuple[tuple[Fact[int], ...], Fact[int] | None]:
    """The other sizes that may be the failing one, and the largest smaller one that works."""
    others = {fact.value: fact for fact in reversed(sizes) if fact.value not in (size.value, *good)}
    smaller = max((value for value in good if 1 <= value < size.value), default=0)
    return tuple(others.values()), good[smaller] if smaller else None


def _joined(code: Sequence[Line]) -> list[Line]:
    """The code without comments, and with each call that spans lines on its first."""
    joined: list[Line] = []
    for line in code:
        if line.raw.lstrip().startswith("#"):
            continue
        text = line.text.partition(" # ")[0]
        if joined and len(joined[-1].text) < 400 and joined[-1].text.count("(") > joined[-1].text.count(")"):
            joined[-1] = Line(joined[-1].number, "", joined[-1].text + text)
        else:
            joined.append(Line(line.number, "", text))
    return joined


def _first(patterns: Patterns, lines: Iterable[Line], unless_it_works: bool = False) -> Fact[str] | None:
    compiled = [(value, re.compile(pattern)) for value, pattern in patterns.items()]
    for line in lines:
        for value, pattern in compiled:
            if (match := pattern.search(line.text)) and not (unless_it_works and _works(line, pattern)):
                return Fact(value, line, around(line.text, *match.span()))
    return None


def _works(line: Line, pattern: re.Pattern[str]) -> bool:
    found = ((clause, pattern.search(clause.text)) for clause in clauses(line.text))
    return all(clause.outcome_near(match.start()) == "good" for clause, match in found if match)


def _launched_strategy(launch: Launch | None, config: Mapping[str, Fact[str]]) -> Fact[str] | None:
    for strategy, flags in (("fsdp", ("fsdp", "use_fsdp")), ("deepspeed", ("deepspeed", "use_deepspeed"))):
        if launch and (flag := launch.option(*flags)):
            return Fact(strategy, flag.line, flag.words)
    if (kind := config.get("distributed_type")) and kind.value in _ACCELERATE_TYPES:
        return Fact(_ACCELERATE_TYPES[kind.value], kind.line, kind.words)
    if launch and (launch.launcher.startswith("torch") or launch.option("multi_gpu", "num_processes")):
        return Fact("ddp", launch.line, launch.launcher)
    return Fact("deepspeed", launch.line, launch.launcher) if launch and launch.launcher == "deepspeed" else None


def _given_sizes(code: Sequence[Line], launch: Launch | None) -> Iterator[Fact[int]]:
    if launch:
        if (flag := launch.option("nproc_per_node", "nproc", "num_processes", "num_gpus")) and _count(flag):
            machines = launch.option("nnodes", "num_nodes")
            words = f"{machines.words} {flag.words}" if machines else flag.words
            yield Fact(_count(flag) * (_count(machines) or 1), flag.line, words)
        elif devices := dict(launch.variables).get("CUDA_VISIBLE_DEVICES"):
            yield Fact(devices.count(",") + 1, launch.line, f"CUDA_VISIBLE_DEVICES={devices}")
    for line in code:
        if match := _SIZE_IN_CODE.search(line.text):
            yield Fact(int(match[1]), line, match[0])


def _count(fact: Fact[str] | None) -> int:
    return int(fact.value) if fact and re.fullmatch(r"[0-9]{1,3}", fact.value) else 0


def _spoken_sizes(prose: Sequence[Line]) -> Iterator[tuple[Fact[int], Outcome | None]]:
    for line in prose:
        for clause in clauses(line.text) if _SIZE_IN_PROSE.search(line.text) else ():
            for match in list(_SIZE_IN_PROSE.finditer(clause.text))[:8]:
                for word in filter(None, match.groups()):
                    size = Fact(_NUMBERS.get(word.lower()) or int(word), line, around(clause.text, *match.span()))
                    yield size, clause.outcome_near(match.start())


def _configured_device(config: Mapping[str, Fact[str]]) -> Fact[str] | None:
    kind = config.get("distributed_type")
    if not kind or kind.value not in _ACCELERATE_TYPES:
        return None
    return Fact("cpu" if kind.value == "MULTI_CPU" else "cuda", kind.line, kind.words)


def _half(fact: Fact[str] | None) -> Fact[str] | None:
    names = (name for name, word in _HALF.items() if fact and re.fullmatch(word, fact.value))
    return next((Fact(name, fact.line, fact.words) for name in names if fact), None)


def _autocast(code: Sequence[Line], launch: Launch | None, config: Mapping[str, Fact[str]]) -> Fact[str] | None:
    """Trainer's --fp16 and accelerate's mixed_precision keep the weights in fp32."""
    # CUDA's autocast means fp16 unless it is told otherwise.
    if given := _first(_AUTOCAST, code) or _first(
        {"fp16": r"cuda\.amp\.autocast\(\)|autocast\([\"']cuda[\"']\)"}, code
    ):
        return given
    for name in _HALF:
        flag = (launch.option(name) if launch else None) or config.get(name)
        if flag and flag.value.lower() not in ("false", "0", "no"):
            return Fact(name, flag.line, flag.words)
    return _half((launch.option("mixed_precision") if launch else None) or config.get("mixed_precision"))
