"""The matrix of images, and its lock files."""

from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro import shipped
from repro.errors import BadInput
from repro.runners.docker.rows import load_rows, parse_rows, rows_named
from repro.runners.docker.rows.locks import parse_row_lock
from tests.command_line import OWN_PYTHON

MATRIX = shipped.folder("images") / "matrix.yaml"
LOCK = (
    "# python: 3.10.1\n# platform: x86_64-manylinux_2_36\n# base: b\n# needs: c\na==1 \\\n  --hash=sha256:" + "0" * 64
)


def test_every_shipped_row_is_locked_with_hashes_and_without_addresses():
    rows = load_rows(MATRIX)
    assert {row.device for row in rows} == {"cpu", "cuda"}
    for row in rows:
        lock, text = row.lock(), row.lock_file.read_text()
        assert lock.get("torch") and lock.get("transformers") and all(pin.hashes for pin in lock.pins)
        assert row.stored().text() == text and "://" not in text


def test_a_name_without_its_device_stands_for_both():
    rows = load_rows(MATRIX)
    assert [row.name for row in rows_named(["GPT2_gloo"], rows)] == ["gpt2_gloo-cpu", "gpt2_gloo-cuda"]
    with pytest.raises(BadInput, match="Did you mean latest-cpu"):
        rows_named(["latest-cp"], rows)


def test_a_lock_stays_until_the_row_changes_or_an_upgrade_is_asked_for(index, repro, tmp_path):
    repro.variables |= {
        "DOCKER_HOST": f"unix://{tmp_path}/none",
        "UV_DEFAULT_INDEX": index.url.replace("//", "//me:hunter22@"),
    }
    index.add("widget", "1.0")
    index.add("gadget", "1.0")
    matrix = repro.write("images/matrix.yaml", f"rows:\n  own: {{python: {OWN_PYTHON}, packages: widget}}")
    (row,) = load_rows(matrix)
    assert repro("images", "lock").out == "own-cpu: locked; not pinned yet: base digest\n"
    assert "hunter22" not in row.lock_file.read_text() and "127.0.0.1" not in row.lock_file.read_text()
    index.add("widget", "1.1")
    repro.variables["REPRO_CACHE_DIR"] = str(tmp_path / "a later day")
    repro.variables["UV_CACHE_DIR"] = str(tmp_path / "a later day's uv")
    assert "unchanged" in repro("images", "lock").out and row.lock().get("widget").version == "1.0"
    assert repro("images", "lock", "--upgrade").status == 0 and row.lock().get("widget").version == "1.1"
    matrix.write_text(matrix.read_text().replace("widget", "gadget"))
    assert repro.json("images", "list")["rows"][0]["unpinned"] == ["packages"]
    with pytest.raises(BadInput, match="has changed since it was locked"):
        load_rows(matrix)[0].lock()


def test_a_cpu_row_takes_torchs_cpu_build_where_that_index_is_in_reach(index, repro):
    index.add("nvidia-cublas", "1.0")
    index.add("torch", "2.5.0", requires=["nvidia-cublas"])
    matrix = f"rows:\n  own: {{python: {OWN_PYTHON}, packages: torch==2.5.0, devices: [cpu, cuda]}}"
    cpu, cuda = load_rows(repro.write("images/matrix.yaml", matrix))
    assert repro("images", "lock").status == 0 and "CPU build" in cpu.unpinned()
    index.add("torch", "2.5.0+cpu")
    assert repro("images", "lock", env={"REPRO_TORCH_INDEX": index.root}).status == 0
    assert [(str(pin), pin.index) for pin in cpu.lock().pins] == [("torch==2.5.0+cpu", "cpu")]
    assert cuda.lock().get("torch").needs == ("nvidia-cublas",) and cpu.unpinned() == ["base digest"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rows:\n  a:\n    python: 3.10\n    pakages: x", "m.yaml:4: rows.a.pakages: it is not a key"),
        ("rows:\n  ../a: {python: 3.10, packages: x}", "m.yaml:2: '../a' cannot name a row"),
        ("", "m.yaml:1"),
    ],
)
def test_a_mistake_in_the_matrix_names_its_line(text, words):
    with pytest.raises(BadInput) as error:
        parse_rows(text, Path("m.yaml"))
    assert words in error.value.cause


def damaged(text):
    places, junk = st.integers(0, len(text)), st.text("a1:=#\\\n -[]{}@;\"'.*,", max_size=6) | st.text(max_size=3)
    return st.builds(lambda at, cut, new: text[:at] + new + text[at + cut :], places, st.integers(0, 30), junk)


@given(damaged(MATRIX.read_text()), damaged(LOCK))
def test_a_damaged_file_is_read_or_refused_without_a_traceback(matrix, lock):
    with suppress(BadInput):
        assert all(row.lock_file.parent.name == "locks" for row in parse_rows(matrix, MATRIX))
    with suppress(BadInput):
        stored = parse_row_lock(lock, "lock.txt")
        assert parse_row_lock(stored.text(), "lock.txt") == stored
