"""Counts the model types of one transformers release whose stand-ins load and run, and prints why the others do not.

Usage: python benchmarks/stand_ins.py [--python X.Y] [--with REQUIREMENT]... [--all | TYPE...]

Each type's default config takes the place of a real one. It is shrunk, saved, loaded by `from_pretrained`, and run.
"""

import argparse
import json
import tempfile
from pathlib import Path

from model_types import CHOSEN

import repro

MORE = """
    arcee biogpt bitnet blenderbot cohere2 data2vec-text deepseek_v2 donut-swin dpt ernie exaone4 falcon_mamba fnet
    glm glm4 glm4_moe granitemoe helium lfm2 mamba2 megatron-bert mistral3 mobilevit mvp olmo olmoe owlvit persimmon
    phimoe plbart qwen2_5_vl regnet rembert roformer smollm3 squeezebert swinv2 switch_transformers umt5 xglm yolos
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--all", action="store_true", help="every type that the release knows")
    parser.add_argument("--python", default="3.12")
    parser.add_argument("--with", dest="packages", action="append", default=[])
    parser.add_argument("types", nargs="*")
    arguments = parser.parse_args()
    types = [] if arguments.all else arguments.types or [*CHOSEN.split(), *MORE.split()]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "results.json")
        command = ("python", str(Path(__file__).resolve().with_name("stand_ins_trial.py")), str(output), *types)
        packages = ("torch", "transformers")
        scenario = repro.Scenario(command=command, packages=packages, share=(folder,), folder=Path(folder))
        options = {"python": arguments.python, "packages": arguments.packages, "env": {"OMP_NUM_THREADS": 1}}
        result = repro.run(scenario, runner="local", fresh=True, timeout="4h", **options)
        if result.status != "passed":
            raise SystemExit(result.to_json()["output"])
        found = json.loads(output.read_text())
    for name, reason in found["types"].items():
        if reason:
            print(f"{name}: {reason}")
    running = sum(not reason for reason in found["types"].values())
    print(f"transformers {found['transformers']}, torch {found['torch']}: {running} of {len(found['types'])} types run")


if __name__ == "__main__":
    main()
