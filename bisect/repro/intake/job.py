"""Chooses what a scenario runs: the built-in workload where it matches the report, or else the reporter's script."""

import re

from repro.intake.entries import Entry, ambiguous, cite, missing, stated
from repro.intake.launch import accelerate_variables
from repro.intake.lines import Fact
from repro.intake.reading import Reading

# What the built-in workload never does, as it shows in a script or in a traceback's frames.
_BEYOND_IN_CODE = re.compile(
    r"\b(?:peft|trl|deepspeed|bitsandbytes|load_in_\dbit|quantization_config|device_map|trust_remote_code"
    r"|gradient_checkpointing\w*|attn_implementation)\b|\.(?:generate|compile|save_pretrained)\(|\bpipeline\("
)
_WORKLOAD_FRAME = re.compile(
    r"torch/(?:nn|distributed|multiprocessing|autograd|optim|amp|cuda|_utils|_tensor|tensor|utils/_contextlib)"
    r"|transformers/(?:models/\w+/)?(?:modeling_|activations|pytorch_utils|utils/generic|masking_utils)"
)
_LOADING_FRAME = re.compile(r" (?:from_pretrained|save_pretrained|load_state_dict|state_dict|<module>)$")


def uses_workload(reading: Reading) -> bool:
    model, settings, script = reading.model, reading.settings, reading.script
    if model.type is None:
        return False
    if script is None:
        return True
    strategy = settings.strategy.value if settings.strategy else None
    if strategy == "deepspeed" or _BEYOND_IN_CODE.search(script.text):
        return False
    if model.others:
        return _loads_bad_weights(reading)
    if not (strategy or settings.precision or settings.autocast):
        # With nothing special about the set-up, the failure lies in the script's own arguments.
        return False
    if reading.failure:
        places = reading.failure.value.places
        return bool(places) and all(_WORKLOAD_FRAME.match(p) and not _LOADING_FRAME.search(p) for p in places)
    return reading.symptom is not None and (".backward(" in script.text or _loads_bad_weights(reading))


def _loads_bad_weights(reading: Reading) -> bool:
    """Whether a script only loads models on several ranks and finds NaNs in their parameters."""
    text = reading.script.text if reading.script else ""
    is_nan = reading.failure is None and reading.symptom is not None and reading.symptom.value == "nan"
    only_looks = "from_pretrained(" in text and "parameters()" in text and ".backward(" not in text
    return is_nan and only_looks and reading.settings.strategy is not None


def workload_entries(reading: Reading, script_name: str) -> list[Entry]:
    spread, strategy, config = _spread(reading, active=True), reading.settings.strategy, dict(reading.accelerate_config)
    entries = [_model(reading), _alternative(reading, script_name), *spread, *_emulation(reading, spread)]
    synced = config.get("fsdp_sync_module_states")
    if synced and synced.value.lower() == "true" and strategy and strategy.value == "fsdp":
        entries.append(Entry("strategy_options", children=(Entry("sync_module_states", True, cite(synced)),)))
    # from_pretrained reads these too.
    variables = accelerate_variables(config) if _loads_bad_weights(reading) else {}
    return [*entries, *_precision(reading), *_variables(reading, variables), *_expectation(reading, uses_script=False)]


def _model(reading: Reading) -> Entry:
    model = reading.model
    assert model.type is not None
    about = "The built-in workload trains a tiny random model of this type for a step."
    if model.weights:
        about += f" For the real weights, put `name: {model.weights.value}` in place of `type`."
    rivals = [ambiguous(f"the script builds another model too ({cite(other)})") for other in model.others[:1]]
    parts = [stated("type", model.type, *rivals)]
    if model.architecture:
        parts.append(stated("architecture", model.architecture))
    else:
        no_task = Entry("", remarks=(missing("the task. The model's first is used."),))
        parts.append(stated("task", model.task) if model.task else no_task)
    if _loads_bad_weights(reading):
        parts.append(Entry("reload", True, remarks=("The script finds the NaNs in what from_pretrained loads.",)))
    return Entry("model", remarks=(about,), children=tuple(parts))


def _alternative(reading: Reading, script_name: str) -> Entry:
    if not reading.script:
        return Entry("", remarks=(_no_code(reading) + " The built-in workload may not reach the failure.",))
    keys = ["`model`"] if reading.failure else ["`model`", "`checks`"]
    keys += ["`strategy_options`"] if "fsdp_sync_module_states" in reading.accelerate_config else []
    keys += ["`strategy`", "`world_size`"] if _starts_itself(reading) else []
    instead = f"The reporter's own code is the alternative. To run it, remove {', '.join(keys)} and use:"
    return Entry("script", script_name, _script_source(reading), (instead,), active=False)


def _emulation(reading: Reading, spread: list[Entry]) -> list[Entry]:
    if any((entry.key, entry.value) == ("backend", "nccl") for entry in spread):
        how = Entry("", remarks=("NCCL needs real GPUs. To emulate them, remove `backend` and use:",))
        return [how, Entry("emulate_devices", True, active=False)]
    if reading.settings.strategy and _on_cuda(reading):
        why = "The report ran on GPUs. Where there are too few, they are emulated and the result says so."
        return [Entry("emulate_devices", True, remarks=(why,))]
    return []


def script_entries(reading: Reading, script_name: str) -> list[Entry]:
    script, launch, settings = reading.script, reading.launch, reading.settings
    if script is None:
        return [
            Entry("script", script_name, remarks=(f"{_no_code(reading)} Put it in {script_name}.",)),
            *_spread(reading, active=not _starts_itself(reading)),
            *_precision(reading),
            *_expectation(reading, uses_script=True),
        ]
    remarks = ["This is the reporter's code. Read it before you run it."]
    if not script.parses:
        remarks.append(ambiguous(f"{script_name} is not valid Python as it was pasted. Repair it."))
    if script.undefined:
        remarks.append(missing(f"{script_name} uses {', '.join(script.undefined[:8])} without defining them."))
    entries = [Entry("script", script_name, _script_source(reading), tuple(remarks))]
    if launch and launch.args:
        entries.append(Entry("args", launch.args, cite(Fact("", launch.line))))
    entries += _spread(reading, active=not _starts_itself(reading))
    if settings.strategy and settings.strategy.value == "data_parallel" and settings.world_size:
        entries.append(stated("gpus", settings.world_size))
    variables = accelerate_variables(dict(reading.accelerate_config))
    return [*entries, *_precision(reading), *_variables(reading, variables), *_expectation(reading, uses_script=True)]


def _starts_itself(reading: Reading) -> bool:
    strategy = reading.settings.strategy
    return reading.settings.spawns or (strategy is not None and strategy.value == "data_parallel")


def _script_source(reading: Reading) -> str:
    lines = reading.script.lines if reading.script else ()
    return f"lines {lines[0].number} to {lines[-1].number}" if lines else ""


def _no_code(reading: Reading) -> str:
    launch = reading.launch
    named = f" Line {launch.line.number} runs {launch.script[-80:]}." if launch and launch.script else ""
    return missing(f"the report holds no code.{named}")


def _on_cuda(reading: Reading) -> bool:
    settings = reading.settings
    implied = (settings.strategy and settings.strategy.value == "data_parallel") or (
        settings.backend and settings.backend.value == "nccl"
    )
    return settings.device.value == "cuda" or bool(implied) if settings.device else bool(implied)


def _spread(reading: Reading, active: bool) -> list[Entry]:
    """The strategy, backend, world size and device. They are only offered for a script that sets itself up."""
    settings = reading.settings
    strategy, size = settings.strategy, settings.world_size
    if strategy is None:
        several = size is not None and size.value > 1
        remark = ambiguous(f"several devices are named, but no strategy ({cite(size)})") if size and several else ""
        offered = [stated("device", settings.device, active=False)] if settings.device else []
        return [Entry("", remarks=(remark,)), *offered]
    why = () if active else ("The script sets itself up, so it is started once:",)
    if strategy.value == "deepspeed":
        entries = [Entry("", remarks=(f"The job uses DeepSpeed, which the script has to set up ({cite(strategy)})",))]
    else:
        entries = [stated("strategy", strategy, *why, active=active)]
    if settings.backend and strategy.value != "data_parallel":
        entries.append(stated("backend", settings.backend, active=active))
    elif strategy.value != "data_parallel":
        entries.append(Entry("", remarks=(missing("the backend. The default is nccl on GPUs and gloo on the CPU."),)))
    if size:
        rivals = [
            ambiguous(f"the report also names {other.value} ({cite(other)})") for other in settings.other_sizes[:1]
        ]
        if good := settings.good_size:
            flags = f"--setting world_size --good {good.value} --bad {size.value}"
            rivals.append(f"{good.value} is said to work ({cite(good)}). To search that: {flags}")
        entries.append(stated("world_size", size, *rivals, active=active))
    else:
        entries.append(Entry("", remarks=(missing("the world size. The default is 2."),)))
    if settings.device and (settings.device.value == "cuda") == _on_cuda(reading):
        entries.append(stated("device", settings.device, active=active))
    if shared := settings.shared_memory:
        hint = f"Shared memory ran out ({cite(shared)}). To search that: --setting shm_size --good 1g --bad 64m"
        entries.append(Entry("", remarks=(hint,)))
    return entries


def _precision(reading: Reading) -> list[Entry]:
    settings = reading.settings
    entries = [stated("precision", settings.precision)] if settings.precision else []
    if settings.autocast:
        entries.append(stated("autocast", settings.autocast, "Mixed precision: the weights keep their own dtype."))
    if not entries and (named := settings.half_in_prose):
        doubt = ambiguous(f"{named.value} may be the weights' dtype, or only `autocast`.")
        entries.append(stated("precision", named, doubt, active=False))
    return entries or [Entry("", remarks=("The report names no precision. The default is fp32.",))]


def _variables(reading: Reading, given: dict[str, Fact[str]]) -> list[Entry]:
    remarks = ("These stand for the accelerate config, as `accelerate launch` sets them.",) if given else ()
    if launch := reading.launch:
        typed = ((name, value) for name, value in launch.variables if name != "CUDA_VISIBLE_DEVICES")
        given = given | {name: Fact(value, launch.line, f"{name}={value}") for name, value in typed}
    children = tuple(stated(name, fact) for name, fact in given.items())
    return [Entry("env", remarks=remarks, children=children)] if children else []


def _expectation(reading: Reading, uses_script: bool) -> list[Entry]:
    if failure := reading.failure:
        message = (Entry("message", failure.value.message),) if failure.value.message else ()
        return [Entry("expect", None, cite(failure), children=(Entry("type", failure.value.type), *message))]
    symptom = reading.symptom
    if symptom and symptom.value != "nan":
        return [Entry("expect", None, cite(symptom), children=(Entry("kind", symptom.value),))]
    if symptom and not uses_script:
        remarks = ["There is no traceback, so this check fails on a NaN."]
        if not _loads_bad_weights(reading):
            remarks.append(
                ambiguous("a tiny model may not overflow. If it passes, use the real weights or `model.scale`.")
            )
        return [Entry("checks", ("finite",), cite(symptom), tuple(remarks))]
    if reading.script and re.search(r"\bassert|\braise\b|exit\(", reading.script.text):
        return [Entry("", remarks=(missing("a traceback. Whatever the bad end fails with is hunted."),))]
    advice = " Make the script fail where the bug shows, with an assert." if uses_script else ""
    return [Entry("", remarks=(missing(f"a traceback.{advice}"),))]
