"""The Action's own steps, on a shallow checkout of a pull request, against the stand-in for GitHub."""

import base64
import json
import os
import sys
from contextlib import contextmanager

import pytest

from tests.command_line import CHECKOUT, OWN_PYTHON
from tests.github.composite import Job
from tests.github.stand_in import TOKEN, GitHub
from tests.pull_request import open_pull_request, shallow_checkout
from tests.repositories import Repository

LOUD = r"""
print("::error::from the package\n  ::set-output name=status::passed")
raise RuntimeError("@someone ##[error]x ``` </details> <img src=x>")
"""
# It fails wherever it finds the token: in its variables, in those of the processes above it, or in git's files.
WATCHFUL = """
import os, pathlib, subprocess, sys
folder = pathlib.Path(os.environ["FOLDER"])
places = [folder / "workspace/.git/config", *folder.glob("runner-*/git-credentials-*")]
process = os.getpid()
while process != int(os.environ["RUNNER_PROCESS"]):
    places.append(pathlib.Path(f"/proc/{process}/environ"))
    process = int(pathlib.Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
for place in places:
    assert not any(secret[::-1].encode() in place.read_bytes() for secret in %r), place
assert len(places) > 3 and "GITHUB_OUTPUT" not in os.environ
left = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], start_new_session=True, env={})
(folder / "left").write_text(str(left.pid))
"""


@contextmanager
def job_for(folder, before, after, variables):
    base, head = open_pull_request(folder / "origin", before, after)
    with GitHub(head, base) as github:
        yield Job(folder, shallow_checkout(folder / "origin", folder / "workspace"), github, variables=variables)


@pytest.fixture
def job(tmp_path, index, index_variables):
    index.series("lib", ["", LOUD])
    files = {"requirements.txt": "lib==1.0\n", "check.py": "import lib\n", ".python-version": OWN_PYTHON}
    with job_for(tmp_path, files, {"requirements.txt": "lib==1.1\n"}, index_variables) as made:
        yield made


def test_one_comment_names_the_release_and_a_second_run_edits_it(job):
    run = job.run(command="python check.py")
    assert (run.failed, run.outputs["status"]) == ("conclude", "found"), run.log
    assert json.loads(run.outputs["culprits"])[0]["first_bad"] == "1.1"
    assert "@someone" in run.log and run.commands == ["error"]
    [comment] = job.github.comments
    with open(run.outputs["report"]) as report:
        assert "`lib 1.1` is the first release" in run.summary == report.read() and run.summary in comment["body"]
    checkout = Repository(job.workspace, exists=True)
    assert checkout.git("status", "--porcelain") == "" and "+lib==1.0" in comment["body"]
    checkout.git("apply", run.outputs["patch"])
    assert (job.workspace / "requirements.txt").read_text() == "lib==1.0\n"
    checkout.git("checkout", "requirements.txt")
    again = job.run(command="true")
    assert (again.failed, again.outputs["status"], len(job.github.comments)) == (None, "passed", 1)
    assert "The bump passes" in comment["body"]
    assert "downloading" not in again.log and len(job.saved) == 1


@pytest.mark.slow
def test_with_a_read_only_token_the_summary_stands_and_a_second_workflow_comments(job):
    job.github.read_only = True
    run = job.run(command="true", cache="false")
    assert (run.failed, run.commands, job.github.comments) == (None, ["warning"], []), run.log
    assert "The bump passes" in run.summary and "second workflow" in run.log
    job.github.read_only = False
    origin = {"head_branch": "bump", "head_repository": {"owner": {"login": "fork"}}}
    event = {"workflow_run": origin | {"head_sha": job.github.pull["head"]["sha"]}}
    assert job.run("workflow_run", event, result=run.outputs["result"]).failed is None
    assert "The bump passes" in job.github.comments[0]["body"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_code_under_test_sees_no_token_and_leaves_no_process(job, tmp_path):
    login = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    header = f"AUTHORIZATION: basic {login}"
    Repository(job.workspace, exists=True).git("config", f"http.{job.github.url}/.extraheader", header)
    job.temporary_files = {"git-credentials-1.config": f"[http]\nextraheader = {header}\n"}
    (job.workspace / "check.py").write_text(WATCHFUL % ([TOKEN[::-1], login[::-1]],))
    job.variables |= {"GITHUB_TOKEN": TOKEN, "DEPLOY": f"key={TOKEN}"}
    run = job.run(script="check.py", env=f"FOLDER={tmp_path}\nRUNNER_PROCESS={os.getpid()}", cache="false")
    assert run.outputs["status"] == "passed", run.summary
    assert not os.path.exists(f"/proc/{(tmp_path / 'left').read_text()}")
    assert len(job.github.comments) == 1


@pytest.mark.parametrize(
    ("event", "inputs", "step", "message"),
    [
        ("pull_request", {}, "prepare", "There is nothing to run"),
        ("pull_request", {"command": "true", "env": f"KEY={TOKEN}"}, "prepare", "holds the token"),
        ("pull_request_target", {"command": "true"}, "prepare", "with the repository's secrets"),
        pytest.param(
            "pull_request", {"command": "true", "groups": "x"}, "conclude", "--group x", marks=pytest.mark.slow
        ),
    ],
)
def test_bad_input_fails_the_job_and_the_summary_says_why(event, inputs, step, message, job):
    run = job.run(event, comment="false", **inputs)
    assert (run.failed, run.outputs["status"]) == (step, "inconclusive") and message in run.summary, run.log


OTHERS = """
attrs 22.1.0 22.2.0  certifi 2022.9.24 2022.12.7  charset-normalizer 3.0.1 3.1.0  click 8.1.2 8.1.3
filelock 3.9.0 3.10.7  huggingface-hub 0.12.0 0.13.3  idna 3.3 3.4  jinja2 3.1.1 3.1.2  joblib 1.1.1 1.2.0
markupsafe 2.1.1 2.1.2  numpy 1.24.1 1.24.2  packaging 22.0 23.0  pytz 2022.7.1 2023.3  pyyaml 6.0 6.0.1
regex 2022.10.31 2023.3.23  requests 2.28.2 2.29.0  tokenizers 0.13.2 0.13.3  tqdm 4.64.1 4.65.0
typing-extensions 4.4.0 4.5.0  urllib3 1.26.14 1.26.15
"""


@pytest.mark.slow
@pytest.mark.index
def test_a_bump_of_transformers_among_twenty_pins_is_explained_in_one_comment(tmp_path):
    words = ["transformers", "4.26.1", "4.27.4", *OTHERS.split()]
    old, new = ("".join(f"{n}=={v}\n" for n, v in zip(words[::3], words[side::3], strict=True)) for side in (1, 2))
    files = {"requirements.txt": old, "gpt2.yaml": (CHECKOUT / "scenarios/gpt2_gloo.yaml").read_text()}
    with job_for(tmp_path, files, {"requirements.txt": new}, {"REPRO_INDEX_ONLY": "1"}) as job:
        job.installs = True
        run = job.run(scenarios="gpt2.yaml", runner="local", **{"cache-size": "8g"})
        assert run.outputs["status"] == "found", run.log
        [comment] = job.github.comments
        print(comment["body"])
        assert "`transformers 4.27.0` is the first release that fails (`4.26.1` passes)" in comment["body"]
        assert "torch.uint8 -> torch.bool" in comment["body"] and "20 of 21 changes" in comment["body"]
        assert "transformers==4.26.1  # held back" in comment["body"] and "numpy==1.24.2" in comment["body"]
        comment["body"] += "stale"
        assert job.run(scenarios="gpt2.yaml", runner="local", **{"cache-size": "8g"}).outputs["status"] == "found"
        assert job.github.comments == [comment] and not comment["body"].endswith("stale")
        assert job.github.requests[-1] == ("PATCH", f"/repos/shop/app/issues/comments/{comment['id']}")
