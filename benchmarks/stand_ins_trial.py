"""Plans, saves, loads and runs a stand-in of each model type, all in this process. stand_ins.py starts it."""

import json
import os
import sys
import tempfile

import torch
import transformers
from _repro_payload.tiny import fitness, planning, saving, shelf
from _repro_payload.workload.stops import CannotTest


def attempt(family, folder):
    files = os.path.join(folder, shelf.FILES)
    os.mkdir(files)
    facts = {"name": family, "family": family, "why": "made up", "architectures": [], "weights": None}
    shelf.write(os.path.join(folder, shelf.FACTS), facts | {"trusts_code": False})
    plan = planning.plan(folder)
    saving.save(plan, files)
    model, report = getattr(transformers, plan["architecture"]).from_pretrained(files, output_loading_info=True)
    if missing := set(report["missing_keys"]) & dict(model.named_parameters()).keys():
        raise CannotTest(f"the checkpoint lacks {min(missing)}")
    fitness.use(model.float())


def main(output, *wanted):
    results = {}
    for family in [name for name in list(transformers.CONFIG_MAPPING.keys()) if not wanted or name in wanted]:
        try:
            with tempfile.TemporaryDirectory() as folder:
                attempt(family, folder)
            results[family] = ""
        except (Exception, CannotTest) as error:
            results[family] = fitness.summary(error)
    with open(output, "w") as file:
        json.dump({"transformers": transformers.__version__, "torch": torch.__version__, "types": results}, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
