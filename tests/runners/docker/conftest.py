import pytest

from tests.command_line import OWN_PYTHON
from tests.docker_base import base_image


@pytest.fixture
def contained(repro):
    """`repro`, with its trials in containers."""
    base_image()
    repro.variables["REPRO_RUNNER"] = "docker"
    return repro


@pytest.fixture
def run(contained):
    """Runs a script once in a container, under these scenario keys, and gives the JSON answer."""

    def run(script, keys="", *flags, **how):
        contained.write("check.py", script)
        contained.write("s.yaml", f"script: check.py\npython: '{OWN_PYTHON}'\n{keys}")
        return contained.json("run", "s.yaml", *flags, **how)

    return run
