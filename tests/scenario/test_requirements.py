"""--with takes what pip takes, and --image takes lists."""

import pytest

from repro.errors import BadInput
from repro.scenario.model import Scenario
from repro.scenario.overrides import with_requirements, with_settings
from repro.scenario.reader import load_scenario

ANY = Scenario(command=["true"])


@pytest.fixture
def taken(tmp_path):
    def taken(text, *more, encoding="utf-8"):
        (tmp_path / "needs.txt").write_bytes(text.encode(encoding))
        (tmp_path / "limits.txt").write_text("c<3\n-r more.txt\n")
        (tmp_path / "more.txt").write_text("d<4\n")
        return with_requirements(ANY, ["-r needs.txt", *more], tmp_path)

    return taken


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(taken, encoding):
    text = "# a comment \\\r\na==1 \\\r\n  --hash=sha256:00\r\n--pre\r\n-i https://pypi.org/simple\r\nb>2  # why\r\n"
    assert taken(text, encoding=encoding).packages == ("a==1", "b>2")


def test_constraints_limit_and_do_not_require(taken):
    scenario = taken("a\n-c limits.txt\n")
    assert (scenario.packages, scenario.constraints) == (("a",), ("c<3", "d<4"))


def test_a_named_requirement_replaces_the_files(taken):
    assert taken("a==1\nb==1\n", "A==2").packages == ("b==1", "A==2")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-r needs.txt", "includes itself"),
        ("-r gone.txt", "gone.txt"),
        ("a 1.0", "needs.txt: 'a 1.0' is not a requirement"),
        ("-e .", "is not a package"),
        ("-r", "needs a path"),
        ("--extra-index-url https://me:hunter2@example.org/simple", "UV_INDEX='https://***@example.org/simple'"),
    ],
)
def test_a_file_that_cannot_be_followed_is_refused(taken, text, words):
    with pytest.raises(BadInput) as refused:
        taken(text)
    assert words in f"{refused.value.cause} {refused.value.next_step}"


def test_a_files_index_is_accepted_once_it_is_configured(taken, monkeypatch):
    monkeypatch.setenv("UV_INDEX", "https://me:hunter2@example.org/simple")
    assert taken("--extra-index-url https://example.org/simple/\na").packages == ("a",)


@pytest.mark.parametrize("typed", ["host:5000/app:1,2, 3", "host:5000/app:1 host:5000/app:2,host:5000/app:3"])
def test_several_images_become_the_axis_and_the_last_one_stands(tmp_path, typed):
    names = tuple(f"host:5000/app:{tag}" for tag in "123")
    (path := tmp_path / "s.yaml").write_text(f"command: 'true'\nimage: {list(names)}")
    for scenario in (with_settings(ANY, {"image": typed}), load_scenario(path)):
        assert (scenario.image, scenario.bisect.setting) == (names[-1], "image")
        assert scenario.bisect.values == scenario.matrix["image"] == names
