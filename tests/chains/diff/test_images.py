"""`repro diff` between Docker images."""

import pytest

from tests.chains.diff.environments import BROKEN, culprits, diff, said, stored, venv
from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image
from tests.user_images import prefix_of, user_image

pytestmark = [pytest.mark.docker, pytest.mark.slow]
OLD = {"toy-lib": ("1.0", ""), "toy-other": ("1.0", ""), "toy-private": ("1.0", "")}
NEW = OLD | {"toy-other": ("1.1", "")}
PASSWORD = "hunter2hunter2"


@pytest.fixture
def docker_repro(repro):
    base_image()
    repro.variables["REPRO_RUNNER"] = "docker"
    return repro


@pytest.fixture(autouse=True)
def published(index):
    index.series("toy-lib", ["", "", "", BROKEN, BROKEN])
    index.series("toy-other", ["", ""])


def test_a_package_is_found_on_top_of_what_only_the_images_have(docker_repro):
    files = {"/etc/toy.conf": "1"}
    with (
        user_image(files, packages=OLD) as good,
        user_image(files, {"A": "1"}, NEW | {"toy-lib": ("1.4", BROKEN)}) as bad,
    ):
        answer = diff(docker_repro, good, bad, "open('/etc/toy.conf')\nimport toy_private, toy_lib")
    assert culprits(answer) == [("toy-lib", "1.2", "1.3")]


def test_a_variable_is_found_and_no_login_is_kept(docker_repro):
    logins = {"DB_PASSWORD": PASSWORD, "MIRROR": f"https://me:{PASSWORD}x@mirror.invalid/"}
    script = "import os\nprint(dict(os.environ))\nassert os.environ['MODE'] == 'lax'"
    with (
        user_image(env={"MODE": "lax"}, packages=OLD) as good,
        user_image(env={"MODE": "strict", **logins}, packages=NEW) as bad,
    ):
        answer = diff(docker_repro, good, bad, script)
    assert [(each["package"], each["from"], each["to"]) for each in answer["culprits"]] == [("$MODE", "lax", "strict")]
    assert {"$DB_PASSWORD", "$MIRROR"} < {each["package"] for each in answer["moves"]}
    assert PASSWORD not in str(answer) + stored(docker_repro) + docker_repro("report").out


def test_a_variable_that_is_gone_is_found(docker_repro):
    with user_image(env={"MODE": "lax"}, packages=OLD) as good, user_image(packages=NEW) as bad:
        answer = diff(docker_repro, good, bad, "import os\nos.environ['MODE']")
    assert answer["headline"] == "The cause is unsetting $MODE"


def test_a_system_file_is_outside_what_was_rebuilt(docker_repro):
    with (
        user_image({"/etc/toy.conf": "1"}, packages=OLD) as good,
        user_image({"/etc/toy.conf": "2"}, packages=OLD) as bad,
    ):
        answer = diff(docker_repro, good, bad, "assert open('/etc/toy.conf').read() == '1'")
    assert (answer["status"], answer["exit"]) == ("outside", 1) and "outside what was rebuilt" in answer["headline"]
    assert "files: /etc/toy.conf (changed)" in said(answer)


def test_an_edit_among_an_images_packages_is_named(docker_repro):
    edit = {f"{prefix_of()}/lib/python{OWN_PYTHON}/site-packages/toy_patch.py": ""}
    with user_image(edit, packages=OLD) as good, user_image(packages=NEW) as bad:
        answer = diff(docker_repro, good, bad, "import importlib.util as u\nassert u.find_spec('toy_patch')")
    assert (answer["status"], [(each["kind"], each["name"]) for each in answer["outside"]]) == (
        "outside",
        [("edit", "toy_patch.py")],
    )


def test_an_environment_here_is_compared_with_an_image(docker_repro):
    venv(docker_repro, "good", "toy-lib==1.0 toy-other==1.0")
    with user_image(packages=NEW | {"toy-lib": ("1.4", BROKEN)}) as bad:
        answer = diff(docker_repro, "good", bad, "import toy_lib", "--runner", "auto")
    assert culprits(answer) == [("toy-lib", "1.2", "1.3")]
    assert [each["subject"] for each in answer["trials"] if each["point"] == "as it is"] == [bad, "good"]
