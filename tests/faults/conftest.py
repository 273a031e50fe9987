import sys

import pytest

from tests.command_line import OWN_PYTHON

collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]  # Leftovers are looked for in /proc.


@pytest.fixture(params=["local", pytest.param("docker", marks=[pytest.mark.docker, pytest.mark.slow])])
def runner(request, repro, tmp_path):
    """Makes `repro` use each runner in turn, with its temporary files where the test can see them."""
    if request.param == "docker":
        from tests.docker_base import base_image

        base_image(OWN_PYTHON)
    (tmp_path / "scratch").mkdir()
    repro.variables |= {"REPRO_RUNNER": request.param, "TMPDIR": str(tmp_path / "scratch")}
    return request.param
