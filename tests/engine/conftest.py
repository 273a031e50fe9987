import pytest

from tests.engine import memory


@pytest.fixture(autouse=True)
def in_memory(monkeypatch, tmp_path):
    memory.install(monkeypatch, tmp_path)
