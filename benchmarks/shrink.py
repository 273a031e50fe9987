"""`repro shrink` beside pysource-minimize: lines and trials on the five scripts in shrinking/.

    uv pip install pysource-minimize
    python benchmarks/shrink.py [NAME]...

Both have to keep the good side passing and the bad side failing with the same exception, and a trial is one run of
one side. pysource-minimize is spared the runs of a program that it has tried before, and of the good side once the
bad one has said no. Ours counts its confirmation too. Both results are formatted alike before their lines are counted.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pysource_minimize import minimize_all

import repro
from repro.chains.shrink.code.formatting import formatted
from repro.chains.shrink.code.program import Program, Source
from repro.envs import interpreters
from repro.envs.uv import binary

SCRIPTS = Path(__file__).with_name("shrinking")
PYTHON = "3.10"
# It imports the library once, and forks for each script whose path it reads. That only saves time.
_SERVER = """
import importlib, os, runpy, signal, sys
importlib.import_module(sys.argv[1])
for script in sys.stdin:
    reader, writer = os.pipe()
    if not os.fork():
        for stream in (0, 1, 2):
            os.dup2(os.open(os.devnull, os.O_RDWR), stream)
        signal.alarm(10)
        os.chdir(os.path.dirname(script))
        sys.path.insert(0, os.getcwd())
        sys.argv[:] = [script.strip()]
        try:
            runpy.run_path(sys.argv[0], run_name="__main__")
            os.write(writer, b"passed")
        except BaseException as error:
            os.write(writer, f"{type(error).__name__}: {error}".encode()[:2000])
        os._exit(0)
    os.close(writer)
    os.wait()
    print(os.read(reader, 2000), flush=True)
    os.close(reader)
"""


@dataclass(frozen=True)
class Case:
    script: str
    package: str
    good: str
    bad: str
    module: str
    requirements: tuple[str, ...] = ()


CASES = {
    "training": Case("train.py", "numpy", "1.26.4", "2.0.0", "numpy.random"),
    "evaluation": Case("evaluate.py", "scikit-learn", "1.2.2", "1.3.0", "sklearn.metrics", ("numpy<2",)),
    "report": Case("report.py", "pandas", "1.5.3", "2.0.0", "pandas", ("numpy<2",)),
    "requirements": Case("outdated.py", "packaging", "21.3", "22.0", "packaging.version"),
    "templates": Case("card.py", "pyyaml", "5.4.1", "6.0", "yaml", ("jinja2",)),
}


def ours(case: Case, folder: Path) -> tuple[dict[str, str], int]:
    ends = {"package": case.package, "good": case.good, "bad": case.bad, "packages": case.requirements}
    run = repro.bisect(script=folder / case.script, python=PYTHON, runner="local", **ends)
    result = repro.shrink(run, output=folder.parent / "ours.py", fresh=True)
    assert result.status == "shrunk", result
    return {each["path"]: each["text"] for each in result.to_json()["files"]}, len(result.trials)


def theirs(case: Case, folder: Path) -> tuple[dict[str, str], int]:
    sources = {path: path.read_text() for path in sorted(folder.glob("*.py"))}
    verdicts: dict[str, bool] = {}
    trials = 0
    with ExitStack() as servers:
        good, bad = (servers.enter_context(_server(case, version)) for version in (case.good, case.bad))

        def ending(server: subprocess.Popen[str]) -> str:
            nonlocal trials
            trials += 1
            print(folder / case.script, file=server.stdin, flush=True)
            return server.stdout.readline().strip()

        def holds(files: dict[Path, str | None], _: Path) -> bool:
            if (key := json.dumps(list(files.values()))) not in verdicts:
                for path, text in files.items():
                    path.unlink(missing_ok=True) if text is None else path.write_text(text)
                verdicts[key] = ending(bad) == hunted and ending(good) == "b'passed'"
            return verdicts[key]

        hunted = ending(bad)
        left = minimize_all(sources, holds)
    return {path.name: text for path, text in left.items() if text is not None}, trials


def _server(case: Case, version: str) -> subprocess.Popen[str]:
    packages = [word for each in (f"{case.package}=={version}", *case.requirements) for word in ("--with", each)]
    command = [binary(), "run", "-q", "--no-project", "--isolated", "--python", _python(), *packages, "python", "-B"]
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([*command, "-c", _SERVER, case.module], env=variables, text=True, **pipes)


def _python() -> str:
    return str(interpreters.find(PYTHON).path)


def _lines(files: dict[str, str]) -> int:
    return formatted(Program({name: Source.read(name, text) for name, text in files.items()})).lines


def main(names: list[str]) -> None:
    print(
        "| script | lines | `repro shrink`: lines | trials | pysource-minimize: lines | trials |\n" + "|---" * 6 + "|"
    )
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(shutil.copytree(SCRIPTS / name, Path(scratch) / name))
            before = sum(len(path.read_text().splitlines()) for path in folder.glob("*.py"))
            results = [shrinker(CASES[name], folder) for shrinker in (ours, theirs)]
        print(f"| {name} | {before} |", *(f"{_lines(files)} | {trials} |" for files, trials in results), flush=True)
        print(*(text for files, _ in results for text in files.values()), sep="\n---\n", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
