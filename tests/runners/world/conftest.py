import pytest

from tests.runners.world.ways import Way


@pytest.fixture(params=["user", "copy"])
def way(request, repro):
    return Way(request.param, repro)


@pytest.fixture
def overlaid(repro):
    return Way("user", repro)


@pytest.fixture
def copied(repro):
    return Way("copy", repro)
