"""What `hub:` fetches, from a stand-in for the hub that its real client talks to."""

import hashlib
import json
import re
from urllib.parse import unquote

import pytest

from tests.loopback_index import Index

REVISION = "a" * 40
NEEDED = [
    *("config.json", "chat_template.jinja", "source.spm", "modeling_own.py", "model.safetensors", "pytorch_model.bin"),
    *("1_Pooling/config.json", "2_Dense/pytorch_model.bin", "unet/diffusion_pytorch_model.safetensors"),
]
SPARE = ["tf_model.h5", "onnx/config.json", "checkpoint-500/pytorch_model.bin", "unet/model.fp16.safetensors"]


def _answer(request):
    path = unquote(request.path).partition("?")[0]
    status, headers, body = 200, {"X-Repo-Commit": REVISION}, b"{}"
    if "/resolve/" in path:
        headers["ETag"] = f'"{hashlib.sha1(path.encode()).hexdigest()}"'
        if "/gated/" in path:
            status, headers = 401, {"X-Error-Code": "GatedRepo"}
    elif re.search(r"/tree/\w+$", path):
        body = json.dumps(
            [{"type": "file", "path": name, "size": 2, "oid": "b" * 40} for name in NEEDED + SPARE]
        ).encode()
    else:
        size = 8 << 30 if "/large" in path else 2
        siblings = [{"rfilename": name, "size": size} for name in NEEDED + SPARE]
        body = json.dumps({"id": "tests/model", "sha": REVISION, "siblings": siblings}).encode()
    request.send_response(status)
    for name, value in {**headers, "Content-Length": str(len(body))}.items():
        request.send_header(name, value)
    request.end_headers()
    request.wfile.write(body * (request.command == "GET"))
    return True


@pytest.fixture
def fetched(repro, tmp_path):
    server = Index()
    server.meddle = _answer
    repro.write("check.py", "")

    def run(name):
        repro.write("hub.yaml", f"script: check.py\nhub: [tests/{name}]\n")
        variables = {"HF_ENDPOINT": server.root, "HF_HOME": str(tmp_path / "hf"), "HF_HUB_CACHE": str(tmp_path / "hub")}
        ran = repro("run", "hub.yaml", env=variables)
        snapshot = tmp_path / f"hub/models--tests--{name}/snapshots/{REVISION}"
        return ran, {str(path.relative_to(snapshot)) for path in snapshot.rglob("*") if path.is_file()}

    yield run
    server.stop()


def test_all_that_old_and_new_releases_load_is_fetched_and_no_more(fetched):
    ran, files = fetched("model")
    assert (ran.status, files) == (0, set(NEEDED)), ran


@pytest.mark.slow
def test_a_large_model_is_not_fetched_twice(fetched):
    ran, files = fetched("large")
    assert files == set(NEEDED) - {"pytorch_model.bin"} and "list them in `files`" in ran.err, ran


def test_a_gated_model_is_called_that(fetched):
    ran, _ = fetched("gated")
    assert ran.status == 2 and "is a gated model" in ran.err, ran
