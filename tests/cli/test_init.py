import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from repro.scenario.reader import load_scenario

REPORT = "A crash\n\nwidget version: 1.1.0.dev0\n\nimport widget\nwidget.spin()\n\nIt works in widget 1.0.0.\n"


@pytest.fixture
def init(tmp_path):
    """Runs `repro init` in an empty folder, with an index that is another folder."""
    (tmp_path / "index" / "widget").mkdir(parents=True)
    files = [f"widget-{version}-py3-none-any.whl" for version in ("1.0.0", "1.2.0")]
    (tmp_path / "index" / "widget" / "index.html").write_text("".join(f'<a href="{n}">{n}</a>' for n in files))
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("UV_", "PIP_"))}
    variables |= {"UV_DEFAULT_INDEX": (tmp_path / "index").as_uri(), "REPRO_CACHE_DIR": str(tmp_path / "cache")}

    def run(*words, report=b""):
        command = [Path(sys.executable).with_name("repro"), "init", *words]
        done = subprocess.run(command, cwd=tmp_path, env=variables, input=report, capture_output=True)
        return done.returncode, done.stdout.decode() + done.stderr.decode()

    return run


def test_the_starter_loads_and_points_at_a_schema_beside_it(init, tmp_path):
    assert init("-o", "new/mine.yaml")[0] == 0
    assert load_scenario(tmp_path / "new/mine.yaml").bisect.package == "transformers"
    schema = (tmp_path / "new/mine.yaml").read_text().splitlines()[0].partition("$schema=")[2]
    assert "world_size" in json.loads((tmp_path / "new" / schema).read_text())["properties"]


def test_a_report_saved_by_windows_and_piped_in_gives_a_scenario_and_its_script(init, tmp_path):
    status, output = init("--from-report", "-", report=REPORT.replace("\n", "\r\n").encode("utf-16"))
    scenario = load_scenario(tmp_path / "scenario.yaml")
    assert (status, scenario.bisect.good, scenario.bisect.bad) == (0, "1.0.0", "1.2.0")
    assert (tmp_path / scenario.script).read_text() == "import widget\nwidget.spin()\n"
    assert "MISSING: the report names no Python" in output


@pytest.mark.parametrize("name", ["scenario.yaml", "scenario_script.py"])
def test_no_file_is_overwritten_unasked(init, tmp_path, name):
    (tmp_path / name).write_text("mine")
    status, output = init("--from-report", "-", report=REPORT.encode())
    assert (status, f"{name} exists" in output) == (2, True)
    assert [file.read_text() for file in tmp_path.glob("scenario*")] == ["mine"]
    assert init("--from-report", "-", "--force", report=REPORT.encode())[0] == 0
    assert (tmp_path / name).read_text() != "mine"
