"""Rewrites the table in docs/models.md: which model types run on the oldest and the newest transformers supported.

Usage: python benchmarks/model_types.py [--all] [FOLDER]

Each release's raw results, with the reason for every skip, stay in FOLDER. One that is there already is not run again.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from repro.scenario.workload import Workload

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "models.md"
MARK = "<!-- benchmarks/model_types.py writes all that follows. -->"
ENVIRONMENTS = {
    "oldest": ("3.8", "torch==1.4.0", "transformers==2.8.0"),
    "newest": ("3.12", "torch", "transformers"),
}
# Every type of the oldest release, and widely used ones of each kind since.
CHOSEN = """
    albert bart bert camembert ctrl distilbert electra flaubert gpt2 openai-gpt roberta t5 transfo-xl xlm xlm-roberta
    xlnet big_bird deberta deberta-v2 esm layoutlm longformer mobilebert modernbert mpnet reformer led longt5 m2m_100
    marian mbart mt5 pegasus bloom codegen cohere dbrx deepseek_v3 falcon gemma gemma2 gemma3 gpt_bigcode gpt_neo
    gpt_neox gpt_oss gptj granite jamba llama llama4 mamba ministral mistral mixtral mpt nemotron olmo2 opt phi phi3
    qwen2 qwen2_moe qwen3 qwen3_moe rwkv stablelm starcoder2 beit convnext deit detr dinov2 mobilenet_v2 resnet
    segformer swin videomae vit vit_mae blip blip-2 clip llava paligemma qwen2_vl siglip audio-spectrogram-transformer
    clap hubert moonshine musicgen speech_to_text wav2vec2 wavlm whisper
"""
RESULTS = ("runs", "needs a package", "needs sizes or inputs", "fails", "too large", "no class", "absent")


def survey(name, folder, wanted):
    output, partial = folder / f"{name}{'' if wanted else '-all'}.json", folder / f"{name}.partial"
    if not output.exists():
        python, *packages = ENVIRONMENTS[name]
        spec = json.dumps(Workload.model_validate({"model": {"type": "bert"}}).workload_spec())
        options = ["--runner", "local", "--fresh", "--timeout", "4h", "--python", python]
        options += ["--env", "OMP_NUM_THREADS=1", "--env", "HF_HUB_OFFLINE=1", *(f"--with={each}" for each in packages)]
        trial = ["python", ROOT / "benchmarks" / "model_types_trial.py", ROOT / "bisect", spec, partial, *wanted]
        with tempfile.TemporaryDirectory() as empty:
            repro = Path(sys.executable).with_name("repro")
            subprocess.run([repro, "run", *options, "--", *trial], cwd=empty, check=True)
        partial.rename(output)
    return json.loads(output.read_text())


def result_of(entry):
    if entry is None:
        return "absent"
    status, reason = entry
    if status is None or "does not shrink" in reason:
        return "too large"
    if status != 125:
        return "fails" if status else "runs"
    if "needs a package" in reason or "with these packages" in reason:
        return "needs a package"
    return "no class" if "class for" in reason else "needs sizes or inputs"


def tables(surveys):
    heads = [f"transformers {each['transformers']}, torch {each['torch'].partition('+')[0]}" for each in surveys]
    counts = [Counter(map(result_of, each["types"].values())) for each in surveys]
    lines = [row("result", *heads), row("---", "---:", "---:")]
    lines += [row(result, *(count[result] for count in counts)) for result in RESULTS[:-1]]
    lines += [row("types tried", *(count.total() for count in counts)), ""]
    groups = defaultdict(list)
    for name in sorted({name for each in surveys for name in each["types"]}):
        groups[tuple(result_of(each["types"].get(name)) for each in surveys)].append(name)
    lines += [row(*(each["transformers"] for each in surveys), "model types"), row("---", "---", "---")]
    for results in sorted(groups, key=lambda results: [RESULTS.index(result) for result in results]):
        lines.append(row(*results, ", ".join(f"`{name}`" for name in groups[results])))
    return "\n".join(lines)


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--all", action="store_true", help="every type that each release knows")
    parser.add_argument("folder", nargs="?")
    arguments = parser.parse_args()
    folder = Path(arguments.folder or tempfile.mkdtemp(prefix="model-types-")).resolve()
    folder.mkdir(exist_ok=True)
    text = tables([survey(name, folder, [] if arguments.all else CHOSEN.split()) for name in ENVIRONMENTS])
    PAGE.write_text(f"{PAGE.read_text().partition(MARK)[0]}{MARK}\n\n{text}\n")
    print(f"Wrote {PAGE}. The raw results are in {folder}.")


if __name__ == "__main__":
    main()
