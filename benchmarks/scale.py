"""Shows how `repro`'s own time and memory grow with the number of commits, cells, pins and files.

python benchmarks/scale.py [commits|cells|pins|files]...
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from timing import Timed, time_repro

_PROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "repro-scale-widget"
version = "1.0"
description = "A package with a long history."
"""


def history(folder: Path, commits: int) -> None:
    """Each commit changes the package, whose number `N` is the commit's."""
    stream = []
    for number in range(commits):
        files = {"repro_scale_widget/__init__.py": f"N = {number}\n", "pyproject.toml": _PROJECT}
        committer = f"Bench <bench@example.org> {1_600_000_000 + number} +0000"
        stream.append(f"commit refs/heads/main\ncommitter {committer}\ndata 4\nstep\n")
        stream += [f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items()]
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch", "main", folder], check=True)
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input="".join(stream), text=True, check=True)


def over_commits(folder: Path, count: int) -> Timed:
    history(folder / "history", count)
    (project := folder / "project").mkdir()
    (project / "check.py").write_text(f"import repro_scale_widget\nassert repro_scale_widget.N < {count * 2 // 3}\n")
    ends = ("--good", f"main~{count - 1}", "--bad", "main", "--repo", folder / "history")
    return time_repro(
        ["bisect", "--script", "check.py", "--package", "repro-scale-widget", *ends, "--runner", "local"],
        folder / "cache",
        project,
    )


def over_cells(folder: Path, count: int) -> Timed:
    (project := folder / "project").mkdir()
    (project / "check.py").write_text("import os\nassert os.environ['B'] != '7'\n")
    varied = [f"env.{name}={','.join(map(str, range(size)))}" for name, size in (("A", count // 10), ("B", 10))]
    return time_repro(
        ["matrix", "--script", "check.py", "--vary", varied[0], "--vary", varied[1], "--runner", "local"],
        folder / "cache",
        project,
    )


def publish(index: Path, name: str, version: str) -> None:
    (page := index / name.replace("_", "-")).mkdir(parents=True, exist_ok=True)
    info, file = f"{name}-{version}.dist-info", f"{name}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(page / file, "w") as wheel:
        wheel.writestr(f"{name}.py", f"VERSION = {version}\n")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", f"{name}.py,,\n")
    with (page / "index.html").open("a") as listing:
        listing.write(f'<a href="{file}">{file}</a>')


def over_pins(folder: Path, count: int) -> Timed:
    """A bump of one pin in twenty, from an index in a folder, with an empty cache."""
    names = [f"repro_scale_{number}" for number in range(count)]
    (project := folder / "project").mkdir()
    for side, moved in (("before", ()), ("after", names[::20])):
        versions = {name: "2.0" if name in moved else "1.0" for name in names}
        (project / f"{side}.txt").write_text("".join(f"{name}=={version}\n" for name, version in versions.items()))
        for name in moved or names:
            publish(folder / "index", name, versions[name])
    (project / "check.py").write_text(f"import {names[60]} as it\nassert it.VERSION < 2\n")
    words = ["bump", "--script", "check.py", "--before", "before.txt", "--after", "after.txt", "--runner", "local"]
    return time_repro(words, folder / "cache", project, UV_DEFAULT_INDEX=(folder / "index").as_uri())


def over_files(folder: Path, count: int) -> Timed:
    """Twenty trials in a project of so many files."""
    for number in range(count):
        (path := folder / "project" / str(number // 100) / f"{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n")
    (folder / "project" / "check.py").write_text("\n")
    varied = f"env.A={','.join(map(str, range(20)))}"
    words = ["matrix", "--script", "check.py", "--vary", varied, "--runner", "local"]
    return time_repro(words, folder / "cache", folder / "project")


MEASURES = {
    "commits": (over_commits, (1000, 10_000)),
    "cells": (over_cells, (100, 1000)),
    "pins": (over_pins, (200, 2000)),
    "files": (over_files, (1, 20_000)),
}


def main() -> None:
    for name in sys.argv[1:] or MEASURES:
        measure, counts = MEASURES[name]
        for count in counts:
            with tempfile.TemporaryDirectory() as folder:
                timed = measure(Path(folder), count)
            each = f"{1000 * timed.seconds / count:.2f} ms a point"
            print(
                f"{count:>6} {name:<8}{timed.seconds:6.1f} s, {each}, {timed.trials} trials, {timed.megabytes:.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main()
