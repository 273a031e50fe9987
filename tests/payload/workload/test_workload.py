"""The built-in workload on real torch and transformers. One matrix runs every scenario, so torch is imported once."""

import json
import math
import struct

import pytest

from repro.scenario.workload import Workload
from tests.command_line import CHECKOUT, CommandLine
from tests.conftest import REAL_CACHE

pytestmark = pytest.mark.index

ENVIRONMENT = 'python: "3.10"\npackages: [torch==1.13.1, transformers==4.26.1]\n'
LARGE_T5 = 'model: {type: t5, scale: {"*.wo.weight": 100000}}\nchecks: finite\ndevice: cuda\nemulate_devices: true\n'
UNUSED_WEIGHTS = "model: {type: bert, task: causal-lm, config: {add_cross_attention: true}}\nstrategy: ddp\n"
PASSING = {
    "everything": "model: {type: t5, reload: true}\nstrategy: ddp\nsteps: 2\ngenerate: {num_beams: 2}\n"
    "dataloader: {workers: 1}\nchecks: [finite, ranks_agree]\n",
    "statistics_of_batch_norm": "model: {type: resnet, config: {hidden_sizes: [8, 8, 8, 8]}}\nstrategy: ddp\n"
    "checks: ranks_agree\n",
    "speech": "model: {type: whisper}\nautocast: bf16\nchecks: finite\n",
    "raw_audio": "model: {type: wav2vec2}\n",
    "two_towers": "model: {type: clip}\n",
    "type_with_underscore": "model: {type: gpt_neox}\ngradient_checkpointing: true\noptimizer: adamw\n",
    "trainer": "model: {type: bert, task: classification}\nstrategy: ddp\ntrainer: true\nchecks: ranks_agree\n",
    "one_device": LARGE_T5 + "autocast: bf16\nstrategy: data_parallel\nworld_size: 1\n",
    "one_device_a_rank": LARGE_T5 + "autocast: bf16\nstrategy: ddp\n",
    "unused_weights_found": UNUSED_WEIGHTS + "checks: ranks_agree\nstrategy_options: {find_unused_parameters: true}\n",
}
FAILING = {
    "two_devices": (
        LARGE_T5 + "autocast: bf16\nstrategy: data_parallel\n",
        "the loss is NaN. encoder.block.0.layer.1.DenseReluDense.wo is the first module to give inf: "
        "bf16 was asked for, and it ran in fp16",
    ),
    "unused_weights": (UNUSED_WEIGHTS + "checks: ranks_agree\n", "differs between rank 0 and rank 1 after training"),
    "converted_weights": (
        "model: {name: weights, task: encoder}\nchecks: finite\n",
        "after loading, embeddings.word_embeddings.weight (fp32) holds NaN",
    ),
    "bad_override": ("model: {type: bert, config: {hidden_size: 30}}\n", "ValueError: The hidden size (30)"),
}
SKIPPED = {
    "unknown_type": ("model: {type: robertta}\n", "has no model type robertta (the nearest is roberta)"),
    "no_such_head": ("model: {type: gpt2, task: masked-lm}\n", "has no masked-lm class for gpt2"),
    "too_few_gpus": ("model: {type: gpt2}\nstrategy: data_parallel\nworld_size: 99\n", "it needs 99 GPUs"),
    "nccl": (
        "model: {type: gpt2}\nstrategy: ddp\nbackend: nccl\nemulate_devices: true\nenv: {CUDA_VISIBLE_DEVICES: ''}\n",
        "NCCL cannot be emulated",
    ),
    "no_fp16_kernels": ("model: {type: gpt2}\nprecision: fp16\n", "cannot compute in fp16 on cpu"),
    "other_inputs": ("model: {type: decision_transformer}\n", "sizes or inputs do not fit"),
    "mistyped_pattern": ("model: {type: gpt2, scale: {nothing: 2}}\n", "no weight's name matches nothing"),
}


def write_weights(folder):
    """A checkpoint as a far later release would save it. The environment has no safetensors."""
    folder.mkdir()
    sizes = {"vocab_size": 8, "hidden_size": 4, "num_attention_heads": 1, "num_hidden_layers": 1}
    later = {"dtype": "float32", "use_return_dict": True, "a_key_of_the_future": [1]}
    (folder / "config.json").write_text(json.dumps({"model_type": "bert", **sizes, **later}))
    entry = {"dtype": "F32", "shape": [8, 4], "data_offsets": [0, 128]}
    header = json.dumps({"__metadata__": {"format": "pt"}, "embeddings.word_embeddings.weight": entry}).encode()
    data = struct.pack("<32f", *[0.5] * 31, math.nan)
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + data)


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    variables = {"REPRO_CACHE_DIR": REAL_CACHE, "REPRO_INDEX_ONLY": "1", "REPRO_RUNNER": "local"}
    repro = CommandLine(tmp_path_factory.mktemp("workload"), variables)
    write_weights(repro.folder / "weights")
    texts = PASSING | {name: text for name, (text, _) in (FAILING | SKIPPED).items()}
    files = [repro.write(f"{name}.yaml", text + ENVIRONMENT) for name, text in texts.items()]
    return {cell["scenario"]: cell for cell in repro.json("matrix", *files, "--fresh")["cells"]}


def test_each_scenario_passes_fails_or_is_skipped_for_its_own_reason(cells):
    expected = dict.fromkeys(PASSING, ("passed", ""))
    expected |= {name: ("failed", reason) for name, (_, reason) in FAILING.items()}
    expected |= {name: ("skipped", reason) for name, (_, reason) in SKIPPED.items()}
    seen = {name: (cell["status"], cell["reason"]) for name, cell in cells.items()}
    wrong = {
        name: seen[name]
        for name, (status, why) in expected.items()
        if seen[name][0] != status or why not in seen[name][1]
    }
    assert not wrong, json.dumps(wrong, indent=1)


INSIDE = """
    import json, sys
    sys.path.append(sys.argv[1])
    import torch
    from transformers.models.gpt2 import modeling_gpt2 as gpt2
    from repro.payload.workload import main, tensors

    assert tensors.integers("key", (4,), 0, 1000).tolist() == [447, 742, 463, 910], 'as torch 1.4 computes them'
    spec = json.loads(sys.argv[2])

    def ending():
        try:
            main.run_rank(spec)
        except BaseException as error:
            return repr(error)

    forward = gpt2.GPT2MLP.forward
    gpt2.GPT2MLP.forward = lambda self, states: states @ torch.ones(3, 3)
    assert ending().startswith("RuntimeError"), "a library's own bug about shapes is a failure, and no skip"

    gpt2.GPT2MLP.forward = lambda self, states: forward(self, states) + (states * 0).sqrt()
    assert "the gradient of transformer.h.1.ln_2" in ending()

    gpt2.GPT2MLP.forward = forward
    gpt2.GPT2PreTrainedModel._init_weights = lambda *_: None
    torch.nn.init.normal_ = lambda tensor, **_: tensor
    assert all("after loading, transformer.wte.weight (fp32) holds NaN" in ending() for _ in range(3))
"""


@pytest.mark.slow
def test_faults_that_are_put_into_the_library_are_found_and_named(real_repro):
    spec = Workload.model_validate({"model": {"type": "gpt2"}, "checks": ["finite"]}).workload_spec()
    real_repro.write("inside.py", INSIDE)
    arguments = json.dumps([str(CHECKOUT / "bisect"), json.dumps(spec)])
    real_repro.write("inside.yaml", f"script: inside.py\nargs: {arguments}\n{ENVIRONMENT}")
    ran = real_repro("run", "inside.yaml", "--fresh")
    assert ran.status == 0, ran


@pytest.mark.slow
def test_keys_that_do_nothing_are_named(real_repro):
    real_repro.write("idle.yaml", ENVIRONMENT + "model: {type: gpt2, config: {n_haed: 2, n_layer: 1}}\nworld_size: 2\n")
    unused = [row["text"] for row in real_repro.json("run", "idle.yaml")["evidence"] if row["label"] == "unused"]
    assert len(unused) == 2 and "Did you mean n_head?" in unused[0] and "needs a strategy" in unused[1]


@pytest.mark.slow
def test_outputs_match_across_releases_and_a_changed_activation_is_placed(real_repro):
    real_repro.write(
        "drift.yaml", "model: {type: gpt2}\nsteps: 0\ngenerate: true\nchecks: outputs_match\n" + ENVIRONMENT
    )
    ends = ("--good", "gelu_new", "--bad", "relu", "--confirm", "0")
    changed = real_repro.json("bisect", "drift.yaml", "--setting", "model.config.activation_function", *ends)
    assert "transformer.h.0.mlp.act is the first module to differ" in changed["failure"]["summary"]
    real_repro.write(
        "same.yaml",
        (real_repro.folder / "drift.yaml").read_text() + "bisect: {package: transformers, good: 4.26.1, bad: 4.27.4}",
    )
    same = real_repro.json("run", "same.yaml", "--at", "4.27.4")
    assert (same["status"], [trial["point"] for trial in same["trials"]]) == ("passed", ["4.26.1", "4.27.4"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("config", "status", "reason"),
    [
        ("distributed_type: 'NO'\nuse_cpu: true\nmixed_precision: bf16\nnum_processes: 1", "passed", ""),
        (
            "distributed_type: FSDP\nuse_cpu: false\nmixed_precision: bf16\nnum_processes: 2\nfsdp_config:\n"
            "  fsdp_cpu_ram_efficient_loading: true\n  fsdp_sync_module_states: true",
            "failed",
            "the weights of rank 0 are finite",
        ),
    ],
)
def test_accelerate_launches_the_ranks_with_the_users_config(real_repro, config, status, reason):
    real_repro.write("launch.yaml", f"compute_environment: LOCAL_MACHINE\nnum_machines: 1\nmachine_rank: 0\n{config}\n")
    real_repro.write(
        "scenario.yaml",
        """
        model: {type: gpt2, reload: true}
        accelerate: launch.yaml
        emulate_devices: true
        checks: finite
        python: "3.10"
        packages: [torch==2.1.2, transformers==4.37.2]
        """,
    )
    result = real_repro.json("run", "scenario.yaml")
    assert result["status"] == status and reason in result["trials"][-1]["reason"], result
    assert not reason or result["failure"]["ranks"] == [1]
