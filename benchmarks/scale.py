"""Shows how `repro`'s own time and memory grow with ten times the commits, and ten times the cells.

python benchmarks/scale.py
"""

import subprocess
import tempfile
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


def main() -> None:
    for name, measure, counts in (("commits", over_commits, (1000, 10_000)), ("cells", over_cells, (100, 1000))):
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
