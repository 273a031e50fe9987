import pytest

from tests.verdict.observed import Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
