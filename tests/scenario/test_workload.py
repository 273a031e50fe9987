import ast

import pytest

from repro.errors import BadInput
from repro.payload.workload import main
from repro.payload.workload.spec import Spec, read_spec
from repro.scenario.reader import load_scenario
from repro.scenario.workload import Workload
from tests.command_line import CHECKOUT


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "scenario.yaml").write_text(text)
        return load_scenario(tmp_path / "scenario.yaml")

    return read


def test_the_payload_reads_every_key(read):
    assert set(Spec._fields) == {*Workload.model_fields, "named"}
    spec = read_spec(read("model: {type: t5, scale: {'*': 1e5}}\ngenerate: yes\ntrainer: False").workload_spec())
    assert (spec.model.scale, spec.generate, spec.trainer) == ({"*": 100000}, {}, None)


def test_accelerate_is_one_process_that_gets_the_world_size(read, tmp_path):
    (tmp_path / "my.yaml").write_text("num_processes: 2")
    scenario = read("model: {type: gpt2}\naccelerate: my.yaml\nworld_size: 3")
    command = " ".join(main.command(scenario.workload_spec(), ["python", "rank.py"]))
    assert (scenario.ranks, scenario.reads_files) == (1, True) and "accelerate" in scenario.requirements
    assert "--config_file my.yaml" in command and command.endswith("--num_processes 3 rank.py")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("model: {type: t5, load_options: {a: 1}}", "reload: true"),
        ("model: {type: t5, task: encoder, architecture: T5Model}", "Keep one"),
        ("model: {type: t5}\nstrategy: ddp\naccelerate: a.yaml", "Remove `strategy`"),
        ("model: {type: t5}\nstrategy_options: {a: 1}", "strategy: ddp"),
        ("model: {type: t5}\ntolerance: 0.1", "outputs_match"),
        ("script: a.py\ntrainer: true", "Give `model`"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(read, text, said):
    with pytest.raises(BadInput, match=said):
        read(text)


def test_the_workload_is_written_in_the_syntax_of_old_pythons():
    files = list((CHECKOUT / "bisect/repro/payload/workload").glob("*.py"))
    assert files and all(ast.parse(path.read_text(), feature_version=(3, 6)) for path in files)
