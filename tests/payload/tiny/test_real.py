"""Stand-ins and emulated CUDA on real torch and transformers, mostly with a hub on the loopback address."""

import os
import re
import subprocess
import sys

import pytest

from tests.command_line import CHECKOUT
from tests.loopback_hub import checkpoint
from tests.manual import examples, shows

pytestmark = pytest.mark.index

OLD = ("--python", "3.10", "--with", "torch==1.13.1", "--with", "numpy<2")
NEWER = ("--python", "3.10", "--with", "torch==2.1.2", "--with", "numpy<2")
BERT = {"model_type": "bert", "architectures": ["BertForMaskedLM"], "hidden_size": 768, "vocab_size": 8}
WORDS = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\ngood\nbad\nday\n"
ON_CUDA = """
import torch, transformers

fill = transformers.pipeline("fill-mask", "tests/bert", device=0, torch_dtype=torch.float16)
assert fill("good [MASK]")[0]["token_str"] and fill.model.config.hidden_size == 64
first, second = (transformers.AutoModel.from_pretrained("tests/bert").cuda() for _ in range(2))
assert torch.equal(first.pooler.dense.weight, second.pooler.dense.weight)
assert torch.cuda.is_available() and not transformers.utils.is_torch_cuda_available()
with torch.autocast("cuda", dtype=torch.bfloat16):
    output = first(torch.tensor([[5, 7]], device="cuda"))
assert (output.pooler_output.dtype, output.last_hidden_state.dtype) == (torch.bfloat16, torch.float32)
"""
OWN_CODE = """
import torch, transformers

class Config(transformers.PretrainedConfig):
    model_type = "own"

class Model(transformers.PreTrainedModel):
    config_class = Config

    def __init__(self, config):
        super().__init__(config)
        self.embeddings = torch.nn.Embedding(config.vocab_size, config.hidden_size)

    def forward(self, input_ids):
        states = self.embeddings(input_ids)
        if transformers.__version__ != "4.26.1":
            states = states.view(-1, self.config.width)
        return states
"""


@pytest.fixture
def bert(hub):
    weights = checkpoint("bert.pooler.dense.weight", "bert.pooler.dense.bias")
    hub.add("tests/bert", config_json=BERT, vocab_txt=WORDS, model_safetensors=weights)


@pytest.mark.slow
def test_a_hub_model_runs_on_emulated_cuda_and_the_answer_says_so(real_repro, bert):
    real_repro.write("check.py", ON_CUDA)
    words = ("--script", "check.py", *OLD, "--with", "transformers==4.26.1")
    answer = real_repro.json("run", "--tiny", "--gpus", "none", *words)
    assert answer["status"] == "passed", answer["output"]
    model, *devices = answer["stand_ins"]
    assert model.startswith("tests/bert was replaced by a seeded BertForMaskedLM") and answer["emulated"]
    assert {"The CPU stood in for CUDA.", "CUDA's autocast was emulated on the CPU."} <= set(devices)


@pytest.mark.slow
def test_a_model_cards_example_gets_what_its_tokenizer_and_its_device_map_need(real_repro):
    real_repro.write(
        "check.py",
        """
        from transformers import T5ForConditionalGeneration, T5Tokenizer
        tokenizer = T5Tokenizer.from_pretrained("google/flan-t5-base")
        model = T5ForConditionalGeneration.from_pretrained("google/flan-t5-base", device_map="auto")
        model.generate(tokenizer("How old are you?", return_tensors="pt").input_ids.to("cuda"))
        """,
    )
    words = ("--script", "check.py", *NEWER, "--package", "transformers", "--at", "4.36.2")
    answer = real_repro.json("run", "--tiny", "--gpus", "none", *words)
    installed = " ".join(row["text"] for row in answer["evidence"] if row["label"] == "installed")
    assert answer["status"] == "passed" and "sentencepiece" in installed and "accelerate" in installed, answer


@pytest.mark.slow
def test_releases_years_apart_load_the_same_weights(real_repro, bert):
    real_repro.write(
        "check.py",
        """
        import transformers
        model = transformers.AutoModel.from_pretrained("tests/bert")
        print(sum(each.double().sum().item() for _, each in sorted(model.named_parameters())))
        """,
    )
    ends = ("--package", "transformers", "--good", "4.20.0", "--bad", "4.49.0")
    answer = real_repro.json("bisect", "--tiny", "--compare", "--script", "check.py", *NEWER, *ends)
    assert answer["status"] == "not_reproduced" and {each["verdict"] for each in answer["trials"]} == {"good"}, answer
    assert any("run without --tiny" in row["text"] for row in answer["evidence"])


@pytest.mark.slow
def test_a_gated_model_falls_back_to_its_family(real_repro, hub):
    hub.add("tests/secret", config_json={"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]})
    hub.gated.add("tests/secret")
    real_repro.write(
        "check.py",
        """
        import transformers
        tokenizer = transformers.GPT2Tokenizer.from_pretrained("tests/secret")
        model = transformers.AutoModelForCausalLM.from_pretrained("tests/secret")
        tokens = model.generate(**tokenizer("héllo you", return_tensors="pt"), max_new_tokens=2)
        assert tokenizer.decode(tokens[0]).startswith("héllo you")
        """,
    )
    answer = real_repro.json("run", "--tiny", "--script", "check.py", *OLD, "--with", "transformers==4.26.1")
    assert answer["status"] == "passed" and "is gated" in answer["stand_ins"][0], answer


@pytest.mark.slow
@pytest.mark.parametrize(("width", "statuses"), [(768, ("skipped", "passed")), (769, ("failed",))])
def test_a_release_is_blamed_only_for_what_fails_at_the_real_sizes_too(real_repro, hub, width, statuses):
    """If the newer release comes first, it makes a stand-in of the full width, which then fits both."""
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    config = {"model_type": "own", "hidden_size": 768, "width": width, "vocab_size": 32, "auto_map": classes}
    hub.add("tests/own", config_json=config, own_py=OWN_CODE)
    real_repro.write(
        "check.py",
        """
        import torch, transformers
        transformers.AutoModel.from_pretrained("tests/own", trust_remote_code=True)(torch.tensor([[1]]))
        """,
    )
    releases = ("--vary", "transformers=4.26.1,4.27.4", "--jobs", "1")
    answer = real_repro.json("matrix", "--tiny", "--script", "check.py", *OLD, *releases)
    older, newer = (cell["status"] for cell in answer["cells"])
    assert older == "passed" and newer in statuses, answer


@pytest.mark.slow
def test_what_the_cpu_cannot_stand_in_for_is_a_skip(real_repro):
    real_repro.write("check.py", "import transformers\ntransformers.TrainingArguments('out', fp16=True)")
    words = ("--script", "check.py", *OLD, "--with", "transformers==4.26.1")
    answer = real_repro.json("run", "--tiny", "--gpus", "none", *words)
    assert answer["status"] == "skipped" and "more of a GPU" in answer["trials"][0]["reason"], answer


@pytest.mark.slow
def test_flan_on_cuda_is_bisected_as_in_the_manual_without_its_weights(real_repro, tmp_path):
    example = next(iter(examples(CHECKOUT / "docs/tiny.md").values()))
    real_repro.write("flan.py", example.files["flan.py"])
    ((arguments, printed),) = example.commands
    ran = real_repro(*arguments, "--gpus", "none", env={"HF_HOME": str(tmp_path / "hub")}, timeout=3600)
    print(ran.out)
    assert shows(ran.out, printed), ran
    assert 0 < sum(path.lstat().st_size for path in (tmp_path / "hub").rglob("*")) < 20 << 20


@pytest.mark.slow
def test_stand_ins_load_and_run_for_a_hundred_model_types(real_repro):
    versions = ("--python", "3.10", "--with", "torch==2.6.0", "--with", "transformers==5.20.2")
    command = [sys.executable, CHECKOUT / "benchmarks/stand_ins.py", *versions]
    printed = subprocess.check_output(command, env=os.environ | real_repro.variables, text=True)
    print(printed)
    assert int(re.search(r"(\d+) of \d+ types run", printed)[1]) >= 100
