"""How a trial gets the hub's files. A module of the project plays transformers, so nothing is installed."""

import subprocess
import sys

import pytest

from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image
from tests.loopback_hub import checkpoint

TOKENIZER = """
import os

class Tokenizer:
    @classmethod
    def from_pretrained(cls, name, **options):
        return {file: open(os.path.join(name, file), "rb").read() for file in os.listdir(name)}
"""
SCRIPT = """
from transformers.tokenizing import Tokenizer

try:
    files = Tokenizer.from_pretrained("/".join(["tests", "model"]), revision="main")
except BaseException:
    raise SystemExit("the request for the files reached the script")
assert files["vocab.txt"] == b"real words" and len(files["model.safetensors"]) < 100, files
"""


@pytest.fixture
def run(repro, hub):
    repro.write("transformers/__init__.py", "")
    repro.write("transformers/tokenizing.py", TOKENIZER)
    repro.write("check.py", SCRIPT)
    weights = checkpoint("embeddings.weight", megabytes=32)
    hub.add("tests/model", config_json={}, vocab_txt="real words", model_safetensors=weights, pytorch_model_bin=weights)
    return lambda *words, **how: repro.json("run", "--tiny", "--python", OWN_PYTHON, *words, **how)


@pytest.mark.slow
def test_a_name_that_is_computed_gets_its_files_and_not_its_weights(run, hub):
    answer = run("--", "python", "check.py")
    assert (answer["status"], len(answer["trials"])) == ("passed", 1), answer
    assert "pytorch_model.bin" not in hub.sent and hub.sent["model.safetensors"] < 16 << 20


@pytest.mark.slow
def test_a_verdict_is_reused_while_the_hub_is_unchanged_or_down(run, hub):
    run("--script", "check.py")
    hub.is_down = True
    assert run("--script", "check.py")["trials"][0]["cached"]
    hub.is_down = False
    hub.add("tests/model", config_json={}, vocab_txt="other words")
    assert run("--script", "check.py")["status"] == "failed"


def test_a_folder_that_the_script_should_have_made_gets_no_stand_in(run, repro):
    repro.write("tests/saved.txt", "")
    answer = run("--script", "check.py")
    assert answer["status"] == "failed" and answer["stand_ins"] == []


def test_the_built_in_workload_refuses_it(repro):
    ran = repro("run", "gpt2_gloo", "--tiny")
    assert ran.status == 2 and "`tiny` is for a script or a command" in ran.err, ran


@pytest.mark.slow
@pytest.mark.docker
def test_a_container_without_a_network_gets_a_private_model_only_with_the_token(run, hub):
    base_image()
    hub.private.add("tests/model")
    words, token = ("--script", "check.py", "--runner", "docker"), {"HF_TOKEN": "hf_" + "t" * 30}
    assert run(*words, env=token)["status"] == "failed" and "vocab.txt" not in hub.sent
    assert run(*words, "--env", "HF_TOKEN", env=token)["status"] == "passed"


@pytest.mark.slow
def test_a_reproducer_holds_the_stand_ins(run, repro, hub):
    repro.write("check.py", SCRIPT + "raise KeyError('after the load')")
    run("--script", "check.py")
    assert repro("export", "-o", "out").status == 0
    hub.stop()
    ran = subprocess.run([sys.executable, repro.folder / "out/run.py", "bad"], capture_output=True, text=True)
    assert ran.returncode == 1 and "after the load" in ran.stderr, ran
