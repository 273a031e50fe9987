"""The code is read before it is run, and only trials decide."""

import random
import re
from zipfile import ZipFile

import pytest

from repro.envs.indexes.wheels import remote_wheel
from repro.envs.pages import File
from tests.command_line import OWN_PYTHON
from tests.repositories import Repository, project

BISECT = ("bisect", "--script", "check.py", "--package", "widget", "--python", OWN_PYTHON, "--good", "1.0")
HAS, LACKS = "def frobnicate(): pass", "def other(): pass"


def points(result):
    return [trial["point"] for trial in result["trials"]]


def test_a_removed_name_is_read_from_the_wheels_and_each_side_runs_once(index, repro):
    index.series("widget", [HAS] * 11 + [LACKS] * 19)
    repro.write("check.py", "import widget\nwidget.frobnicate()\n")
    result = repro.json(*BISECT)
    assert result["culprit"]["point"] == "1.11"
    assert sorted(points(result)) == ["1.0", "1.10", "1.11", "1.29"]
    assert "widget.frobnicate" in next(row["text"] for row in result["evidence"] if row["label"] == "proved")
    assert points(repro.json(*BISECT, "--confirm", "3")).count("1.10") == 3


def test_a_clue_that_misleads_changes_no_answer_and_proves_nothing(index, repro):
    made_up = "globals()['frob' + 'nicate'] = print"
    index.series("widget", [HAS] * 2 + [made_up] * 7 + [LACKS] * 3)
    repro.write("check.py", "import widget\nwidget.frobnicate()\n")
    result = repro.json(*BISECT)
    assert result["culprit"]["point"] == "1.9"
    assert points(result).count("1.8") == 5


def test_commits_that_touch_nothing_that_ran_are_hardly_tried(repro, tmp_path):
    history = Repository(tmp_path / "widget")
    good = history.commit("Start", project("widget", "1.0", "def answer():\n    return 42\n"))
    for number in range(40):
        history.commit("Work", {f"src/widget/unused{number}.py": "\n"})
        if number == 12:
            culprit = history.commit("Break", {"src/widget/__init__.py": "def answer():\n    return 41\n"})
    repro.write("check.py", "import widget\nassert widget.answer() == 42\n")
    result = repro.json(*BISECT[:-1], good, "--repo", history.path, "--confirm", "2")
    assert result["culprit"]["point"] == culprit
    assert len(set(points(result))) == 4


@pytest.mark.parametrize("serves_ranges", [True, False])
def test_a_large_wheel_is_read_in_parts_or_not_at_all(index, index_variables, monkeypatch, serves_ranges):
    for name, value in index_variables.items():
        monkeypatch.setenv(name, value)
    index.add("widget", "1.0", HAS, files={"widget/weights.bin": random.Random(0).randbytes(3 << 20)})
    upload, sent = index.uploads["widget"][0], []

    def in_part(handler):
        first, last = re.fullmatch(r"bytes=(\d*)-(\d+)", handler.headers["Range"]).groups()
        start, end = (int(first), int(last) + 1) if first else (len(upload.data) - int(last), len(upload.data))
        handler.send_response(206)
        handler.send_header("Content-Range", f"bytes {start}-{end - 1}/{len(upload.data)}")
        handler.end_headers()
        sent.append(handler.wfile.write(upload.data[start:end]))
        return True

    wheel = File(upload.filename, f"{index.root}/files/{upload.filename}")
    if serves_ranges:
        index.meddle = in_part
        assert HAS.encode() in ZipFile(remote_wheel(wheel)).read("widget/__init__.py")
        assert sum(sent) < len(upload.data) / 4
    else:
        with pytest.raises(OSError, match="no ranges"):
            remote_wheel(wheel)
