"""What counts as a difference between two values or two texts."""

import gzip
import io
import json
import pickle
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro.payload.showing.difference import Difference
from repro.payload.showing.edits import edits, tokens
from repro.payload.showing.files import note_files
from repro.payload.showing.items import Item, Shown, masked, shown_in
from repro.payload.showing.values import Describer
from repro.verdict.showing.separating import Sides, separating

LARGE = np.linspace(0, 1, 100_000, dtype="float32")


def run(text, value="", **versions):
    item = Item("script", 0, "check.py", 1, "print(x)", text, value)
    return Shown({item.key: item}, versions)


def showing(value):
    return run(f"{value!r}\n", Describer().text(value))


def weights(good, bad):
    return {each.weight for each in separating(Sides([good], [bad]), 1e-5)}


def changed(array, at, value):
    copy = array.copy()
    copy[at] = value
    return copy


@pytest.mark.parametrize(
    "good, bad, expected",
    [
        (0.3, 0.1 + 0.2, set()),
        (0.0, 1e-17, set()),
        (float("nan"), float("nan"), set()),
        (np.float32([1, 2, 1e-9]), np.float32([1, 2, 1e-6]), set()),
        (1.5, np.float64(1.5), {"repr"}),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"repr"}),
        (1, 1.0, {"value"}),
        (10**9, 10**9 + 1, {"value"}),
        (1.0, float("nan"), {"value"}),
        (7, (7,), {"value"}),
        (np.array(["a"] * 3000), changed(np.array(["a"] * 3000), 2500, "b"), {"value"}),
        ("a b", "a  b", {"value"}),
        (np.zeros(2, "int32"), np.zeros(2, "int64"), {"value"}),
        (np.zeros((2, 1)), np.zeros((1, 2)), {"value"}),
        (LARGE, changed(LARGE, 50_000, 0.6), {"value"}),
        (LARGE, changed(LARGE, 50_000, np.nan), {"value"}),
        (LARGE, changed(LARGE, 50_000, LARGE[50_000] + 1e-7), set()),
        (np.arange(9000), changed(np.arange(9000), [4000, 4001], [4001, 4000]), {"value"}),
    ],
    ids=lambda each: str(each)[:20],
)
def test_values_compare_by_what_they_hold(good, bad, expected):
    assert weights(showing(good), showing(bad)) == expected


def test_a_change_that_the_text_hides_is_shown_by_its_values():
    good, bad = (run("[0 0]\n", Describer().text(np.zeros(2, dtype))) for dtype in ("int32", "int64"))
    (found,) = separating(Sides([good], [bad]), 1e-5)
    assert found.difference.texts() == ("int32 (2,) [0, 0]", "int64 (2,) [0, 0]")


@pytest.mark.parametrize("form", ["{}", "widget-{}", "v{}", "{}+cu121", "version: '{}'"])
def test_a_packages_own_version_is_no_difference(form):
    assert not weights(*(run(form.format(each), widget=each) for each in ("1.9.2", "1.10.0rc1")))


def test_a_value_that_equals_a_version_on_one_side_still_counts():
    assert weights(run("1.0", widget="1.0"), run("0.5", widget="1.8")) == {"value"}
    assert not weights(run("1.0", widget="1.0"), run("1.0", widget="1.8"))


def test_addresses_paths_colours_and_progress_bars_are_masked():
    text = "\x1b[31m<a at 0x7f3a>\x1b[0m in '/x/site-packages/a.py'\n 10%\r100%\nhash 0x7f3a\r\n"
    assert masked(text) == "<a at 0x...> in '<path>'\nhash 0x7f3a\n"


def test_the_same_words_in_a_varying_order_are_compared_without_it():
    good = [run("a b c"), run("c a b")]
    assert not separating(Sides(good, [run("b c a"), run("b c a")]), 0)
    assert separating(Sides(good, [run("b d a"), run("a b d")]), 0)[0].difference.words == ("c", "d")


def test_an_edited_script_is_judged_by_the_same_statement():
    good, bad = (run(text)._replace(script="one") for text in "ab")
    hunted = separating(Sides([good], [bad]), 0)[0].difference
    moved = Item("script", 0, "short.py", 9, "print( x )", "b")
    assert hunted.side(Shown({moved.key: moved}, {}, "two")) == "bad"
    assert hunted.side(Shown({moved.key: moved}, {}, "one")) is None


def npz(number, version):
    np.savez(file := io.BytesIO(), np.float64([1, number]))
    return file.getvalue()


def safetensors(number, version):
    header = {"a": {"dtype": "F64", "shape": [1], "data_offsets": [0, 8]}, "__metadata__": {"by": version}}
    return struct.pack("<Q", len(text := json.dumps(header).encode())) + text + struct.pack("<d", number)


def png(number, version):
    pixels = zlib.compress(bytes([0, round(number * 10)]), len(version) - 4)
    chunks = {b"IHDR": struct.pack(">IIBB3x", 1, 1, 8, 0), b"tEXt": version.encode(), b"IDAT": pixels}
    return b"\x89PNG\r\n\x1a\n" + b"".join(struct.pack(">I4s", len(v), k) + v + bytes(4) for k, v in chunks.items())


@pytest.mark.parametrize(
    "saved",
    [
        npz,
        safetensors,
        png,
        lambda number, version: pickle.dumps({"version": version, "weight": number}),
        lambda number, version: gzip.compress(f"a,{number}".encode(), mtime=len(version)),
        lambda number, version: f"\0{number:.1f} by {version}".encode(),
        lambda number, version: b"a\r\n" if number > 0.35 else b"a\n",
    ],
    ids=["npz", "safetensors", "png", "pickle", "gzip", "binary", "line ends"],
)
def test_a_file_compares_by_what_it_holds_and_not_by_the_release_that_wrote_it(tmp_path, monkeypatch, saved):
    def written(number, version):
        (folder := tmp_path / version).mkdir()
        monkeypatch.setenv("REPRO_NOTES", str(folder))
        (folder / "out").write_bytes(saved(number, version))
        note_files(["out"], str(folder))
        notes = list(map(json.loads, next(folder.glob("*.notes")).read_text().splitlines()))
        return shown_in(notes, [], {"widget": version})

    good = written(0.3, "1.9.0")
    assert not weights(good, written(0.1 + 0.2, "1.10.0"))
    assert weights(good, written(0.4, "1.11.0")) == {"value"}


texts = st.lists(st.sampled_from(["a", "b", " ", "\n", ",", "1", "2.5", "-3", "1.2.3", "é"]), max_size=12).map("".join)


@settings(max_examples=150)
@given(texts, texts, texts)
def test_each_run_is_on_its_own_side_of_every_difference(one, other, third):
    assert "".join(tokens(one)) == one and not edits(one, one, 0)
    good, bad = run(one), run(other)
    for found in separating(Sides([good], [bad]), 1e-5):
        stored = Difference.from_json(found.difference.to_json())
        assert (stored, stored.side(good), stored.side(bad)) == (found.difference, "good", "bad")
        assert stored.side(run(third)) in ("good", "bad", None) and len(stored.texts()) == 2
