"""The Action's modes `upgrade` and `bounds`, on a schedule and on a pull request."""

import json

import pytest

from tests.command_line import OWN_PYTHON
from tests.github.test_action import job_for
from tests.repositories import Repository

PROJECT = f'[project]\nname = "shop"\nversion = "1"\nrequires-python = ">={OWN_PYTHON}"\ndependencies = ["lib{{}}"]\n'
SCHEDULE = "schedule", {"schedule": "41 5 * * 1"}


@pytest.fixture
def job(tmp_path, index, index_variables):
    index.series("lib", ["", "A = 1", "A = 1", ""])
    files = {"pyproject.toml": PROJECT.format(">=1.0,<1.2"), "check.py": "import lib\nlib.A\n"}
    with job_for(tmp_path, files, {"README": "new\n"}, index_variables) as made:
        yield made


def patched(job, run):
    checkout = Repository(job.workspace, exists=True)
    assert checkout.git("status", "--porcelain") == ""
    checkout.git("apply", run.outputs["patch"])
    return (job.workspace / "pyproject.toml").read_text()


@pytest.mark.slow
def test_a_scheduled_upgrade_needs_no_base_and_offers_the_newest_set_as_a_patch(job):
    run = job.run(*SCHEDULE, mode="upgrade", packages="lib", latest="true", script="check.py", fail="false")
    assert (run.failed, run.outputs["status"], job.github.comments) == (None, "found", []), run.log
    assert json.loads(run.outputs["breaks"])[0]["first_bad"] == "1.3" and "1 break ahead: `lib 1.3`" in run.summary
    assert patched(job, run) == PROJECT.format(">=1.0,<1.3")


@pytest.mark.slow
def test_a_false_floor_fails_the_job_and_gets_a_comment_of_its_own(job):
    job.run(script="check.py")
    run = job.run(mode="bounds", script="check.py")
    assert (run.failed, json.loads(run.outputs["bounds"])[0]["lowest_passing"]) == ("conclude", "1.1"), run.log
    assert len(job.github.comments) == 2 and "The floor of `lib` is `1.1`" in job.github.comments[1]["body"]
    assert patched(job, run) == PROJECT.format(">=1.1,<1.2")


@pytest.mark.slow
def test_an_input_of_another_mode_is_refused(job):
    run = job.run(*SCHEDULE, mode="bounds", script="check.py", latest="true")
    assert run.failed == "prepare" and "`latest` means nothing in the mode bounds" in run.summary
