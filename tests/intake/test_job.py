import pytest

from tests.intake.drafting import drafted

HEAD = "A crash\n\ntransformers version: 4.31.0\n\n"
WRAPS = """
import torch.distributed as dist
import torch.multiprocessing as mp
from transformers import AutoModelForMaskedLM

def work(rank):
    dist.init_process_group(
        "gloo", rank=rank, world_size=3
    )

    model = AutoModelForMaskedLM.from_pretrained("FacebookAI/roberta-base")
    DistributedDataParallel(model)

mp.spawn(work, nprocs=3)
"""
SPAWNED = """
Traceback (most recent call last):
  File "job.py", line 13, in <module>
    mp.spawn(work, nprocs=3)
torch.multiprocessing.spawn.ProcessRaisedException:

-- Process 2 terminated with the following error:
Traceback (most recent call last):
  File "/env/lib/python3.11/site-packages/{file}", line 7, in {function}
    result = sync(model)
RuntimeError: buffers cannot be shared between ranks at 0x7f12ab
"""
IN_THE_WRAPPER = SPAWNED.format(file="torch/nn/parallel/distributed.py", function="__init__")


def test_a_failure_that_the_built_in_workload_reaches_uses_a_tiny_model_and_offers_the_script():
    result = drafted(f"{HEAD}{WRAPS}\nprints\n{IN_THE_WRAPPER}")
    scenario = result.scenario
    assert (scenario.model.type, scenario.model.task) == ("roberta", "masked-lm")
    assert (scenario.strategy, scenario.backend, scenario.world_size, scenario.python) == ("ddp", "gloo", 3, "3.11")
    assert (scenario.expect.type, scenario.expect.message) == (
        "RuntimeError",
        "buffers cannot be shared between ranks at",
    )
    assert result.draft.script == WRAPS.lstrip()
    assert "\n# script: drafting.py" in result.draft.scenario


def test_a_failure_outside_the_workload_uses_the_script_and_starts_it_once_if_it_spawns():
    log = SPAWNED.format(file="transformers/modeling_utils.py", function="from_pretrained")
    scenario = drafted(f"{HEAD}```python{WRAPS}```\n```{log}```").scenario
    assert (scenario.model, scenario.script, scenario.ranks) == (None, "drafting.py", 1)
    assert "torch" in scenario.packages


CODE = "import torch\nx = torch.ones(2)\nprint(x)\n"


@pytest.mark.parametrize(
    "pasted",
    [
        f"```py\n{CODE}```",
        f"~~~\n{CODE}~~~",
        f"```\n{CODE.rstrip()}```",
        f"Run this:\n\n{CODE}\ngives\n\n[someone]",
        f"{CODE}Python: 3.9",
        "".join(f"> {row}\n" for row in f"```\n{CODE}```".splitlines()),
        "1. Run\n" + "".join(f"    {row}\n" for row in CODE.splitlines()),
        "```\n>>> import torch\n>>> x = torch.ones(2)\n>>> print(x)\ntensor([1., 1.])\n```",
        "In [1]: import torch\n\nIn [2]: x = torch.ones(2)\n\nIn [3]: print(x)\nOut[3]: 1",
        f"```bash\npip install torch\npython <<EOF\n{CODE}EOF\n```",
        f'```python\n{CODE}\nTraceback (most recent call last):\n  File "a", line 1\n    g(x)\nOSError: no\n```',
        "```python\nimport torch\nx = torch.ones(2)\n```\nand then\n```python\nprint(x)\n```",
        f"```python\n{CODE}```\nMy workaround:\n```python\nx = torch.zeros(2)\n```",
    ],
)
def test_the_code_is_saved_however_it_was_pasted(pasted):
    assert drafted(HEAD + pasted).draft.script.replace("\n\n", "\n") == CODE


def test_code_that_cannot_run_as_pasted_is_saved_and_marked():
    flat = drafted(HEAD + "import torch\ndef f():\nreturn torch.ones(2)\nf()\n\nThat is all.")
    assert flat.draft.script.endswith("f()\n")
    assert flat.is_marked("not valid Python")
    assert drafted(HEAD + "```python\nimport torch\ntorch.save(my_model, where)\n```").is_marked("my_model, where")


def test_curly_quotes_and_notebook_commands_become_python():
    script = drafted("```python\n!pip install torch==2.0.1\nimport torch\nprint(\u201chi\u201d)\n```")
    assert script.draft.script == '# !pip install torch==2.0.1\nimport torch\nprint("hi")\n'
    assert script.scenario.bisect.bad == "2.0.1"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (
            '[rank1]: Traceback (most recent call last):\n[rank1]:   File "a.py", line 1, in f\n[rank1]:     g()\n'
            "[rank1]: KeyError: 'labels'",
            ("KeyError", "'labels'"),
        ),
        (
            'Traceback (most recent call last):\nFile "a.py", line 1, in f\noutput.reraise()\n'
            "StopIteration: Caught StopIteration in replica 1 on device 1.\n"
            "Original Traceback (most recent call last):\n"
            'File "b.py", line 2, in g\nnext(it)\nStopIteration\n\nAny ideas?',
            ("StopIteration", None),
        ),
        (
            "TypeError       Traceback (most recent call last)\nCell In[3], line 1\n----> 1 f(2)\n\n"
            "TypeError: f takes no arguments",
            ("TypeError", "f takes no arguments"),
        ),
        ("It stops with `ValueError: the mask is too short` each time.", ("ValueError", "the mask is too short")),
        (
            "ImportError: cannot import name 'Thing' from 'lib' (/home/ada/lib/__init__.py)",
            ("ImportError", "cannot import name 'Thing' from 'lib'"),
        ),
        (
            'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\n'
            "pkg.version.InvalidVersion: odd\n\n"
            'I get another one:\n\nTraceback (most recent call last):\n  File "b.py", line 1, in f\nOSError: gone',
            ("InvalidVersion", "odd"),
        ),
    ],
)
def test_the_reporters_own_root_cause_becomes_expect(log, expected):
    expect = drafted(HEAD + log).scenario.expect
    assert (expect.type, expect.message) == expected


def test_a_launch_command_gives_the_set_up():
    scenario = drafted(f"""{HEAD}```
NCCL_P2P_DISABLE=1 torchrun --nnodes 2 --nproc-per-node=4 \\
  run_clm.py --model_name_or_path EleutherAI/pythia-70m \\
  --bf16 --fp16 False
```
The job hangs. It is fine on 2 GPUs.""").scenario
    assert (scenario.model.type.replace("-", "_"), scenario.model.task) == ("gpt_neox", "causal-lm")
    assert (scenario.strategy, scenario.world_size, scenario.autocast, scenario.precision) == ("ddp", 8, "bf16", "fp32")
    assert (scenario.env, scenario.expect.kind) == ({"NCCL_P2P_DISABLE": "1"}, "hang")


def test_a_script_under_torchrun_gets_its_ranks_and_arguments():
    scenario = drafted(
        f"{HEAD}```python\n{CODE}```\n\n$ torchrun --nproc_per_node 2 t.py --size '3 4' 2>&1 | tee log"
    ).scenario
    assert (scenario.ranks, scenario.args) == (2, ("--size", "3 4"))


@pytest.mark.parametrize(
    "config",
    [
        "distributed_type: FSDP\nfsdp_config:\n  fsdp_use_orig_params: true\nmixed_precision: 'fp16'\nnum_processes: 1",
        "- Accelerate config: \t- compute_environment: LOCAL_MACHINE\n\t- distributed_type: FSDP\n"
        "\t- mixed_precision: fp16\n\t- num_processes: 1\n\t- fsdp_config: {'fsdp_use_orig_params': True}",
    ],
)
def test_an_accelerate_config_gives_the_set_up_but_not_a_size_that_works(config):
    scenario = drafted(f"{HEAD}{CODE}\nOne GPU is fine, but 4 GPUs crash.\n\n{config}").scenario
    assert (scenario.strategy, scenario.world_size, scenario.autocast) == ("fsdp", 4, "fp16")
    assert scenario.env["ACCELERATE_USE_FSDP"] == scenario.env["FSDP_USE_ORIG_PARAMS"] == "true"


def test_a_nan_in_training_becomes_a_check():
    scenario = drafted(f"""{HEAD}The loss is NaN on two GPUs.
```python
import torch, transformers
model = transformers.BartForConditionalGeneration.from_pretrained(
    "some/bart", torch_dtype=torch.float16
)
torch.nn.DataParallel(model)(ids).loss.backward()
```""").scenario
    assert (scenario.model.type, scenario.strategy, scenario.world_size) == ("bart", "data_parallel", 2)
    assert (scenario.precision, scenario.checks, scenario.emulate_devices) == ("fp16", ("finite",), True)


def test_a_report_without_code_gets_a_script_that_skips_until_it_is_written():
    result = drafted(HEAD)
    assert "sys.exit(125)" in result.draft.script
    assert result.is_marked("MISSING", "no code")


def test_nans_in_freshly_loaded_weights_become_a_reload_under_the_same_config():
    scenario = drafted(f"""{HEAD}Some weights are NaN on 2 GPUs.
```python
from transformers import T5EncoderModel
print([each.isnan().any() for each in T5EncoderModel.from_pretrained(name).parameters()])
```
distributed_type: FSDP
fsdp_cpu_ram_efficient_loading: true
fsdp_sync_module_states: true""").scenario
    assert (scenario.model.architecture, scenario.model.reload, scenario.checks) == (
        "T5EncoderModel",
        True,
        ("finite",),
    )
    assert scenario.env["FSDP_CPU_RAM_EFFICIENT_LOADING"] == "true"
    assert scenario.strategy_options == {"sync_module_states": True}


def test_an_error_that_the_reporter_quotes_goes_before_a_later_comments_traceback():
    later = "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nKeyError: 'other'"
    result = drafted(f"A crash\n\nI get ImportError: no such name\n\nsomeone commented on May 3\n```\n{later}\n```")
    assert result.scenario.expect.type == "ImportError"
