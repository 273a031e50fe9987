import sys

import pytest

from repro.envs import interpreters
from tests.repositories import Repository, project


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("REPRO_INDEX_ONLY", "1")


@pytest.fixture
def repository(tmp_path):
    made = Repository(tmp_path / "demo")
    made.commit("Start", project("demo", "1.0"), tag="v1.0")
    return made


@pytest.fixture
def python():
    return interpreters.find(f"3.{sys.version_info.minor}")
