"""Words what stood in for the real thing in a run's trials: tiny models and emulated devices."""

from collections.abc import Iterator

from repro.engine.circumstances import Circumstances, StandIn
from repro.journal.result import Evidence, Result

_EMULATIONS = {
    "cuda": "The CPU stood in for CUDA.",
    "autocast": "CUDA's autocast was emulated on the CPU.",
    "half": "Half-precision operations that this torch lacks on the CPU ran in fp32, and were rounded back.",
    "DataParallel": "DataParallel ran its replicas on the CPU.",
    "nccl": "gloo stood in for NCCL.",
    "flash attention": "The release's default attention stood in for FlashAttention.",
    "quantization": "The model was loaded without quantization, which needs a GPU.",
}


def sentences(circumstances: Circumstances) -> tuple[str, ...]:
    devices = (_EMULATIONS.get(what) or f"The run emulated {what}." for what in circumstances.emulations)
    return tuple(dict.fromkeys((*map(_sentence, circumstances.stand_ins), *devices)))


def rows(result: Result, circumstances: Circumstances) -> Iterator[Evidence]:
    if not circumstances.is_tiny:
        return
    if told := sentences(circumstances):
        yield Evidence("stand-in", "\n".join(told))
    if result.status in ("not_reproduced", "no_good_end") and (advice := " ".join(_advice(result, circumstances))):
        yield Evidence("try", advice)


def _sentence(model: StandIn) -> str:
    tiny = f"a seeded {model.architecture} of {_count(model.parameters)} parameters"
    if model.why:
        return (
            f"{model.name} is {model.why}, so {tiny} stood in for it, shrunk from the default config of "
            f"{model.family}, with a tokenizer of single bytes."
        )
    plain = ", without its quantization" if model.is_quantized else ""
    return f"{model.name} was replaced by {tiny}, shrunk from its real config{plain}."


def _count(number: int) -> str:
    return f"{number / 1e6:.1f} million" if number >= 1e6 else f"{number:,}"


def _advice(result: Result, circumstances: Circumstances) -> Iterator[str]:
    if circumstances.stand_ins and result.status == "no_good_end":
        yield "A check of what the model says, or of its real sizes, fails with a tiny one. Run without --tiny."
    elif circumstances.stand_ins:
        yield "The failure may need the real weights or sizes: run without --tiny, or name a small real model."
    if any(model.why for model in circumstances.stand_ins):
        yield "For a gated or private model's real config, set HF_TOKEN, and with Docker add --env HF_TOKEN."
    if circumstances.emulations and result.status == "not_reproduced":
        yield "A failure of devices, kernels or GPU memory needs a machine with a GPU."
