import pytest

from tests.loopback_hub import Hub


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = Hub()
    for name, value in server.variables(tmp_path / "hf").items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_TOKEN", raising=False)
    yield server
    server.stop()
