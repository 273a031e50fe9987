"""The project's checks. `nox` runs lint and tests in the environment that `pip install -e '.[dev]'` made."""

import os
import sys

import nox

from repro.sessions import matrix_sessions

PYTHON = (sys.executable, "-m")


@nox.session(python=False)
def lint(session: nox.Session) -> None:
    """ruff on all code, mypy --strict on the source, and the direction of imports."""
    session.run(*PYTHON, "ruff", "check")
    session.run(*PYTHON, "ruff", "format", "--check")
    session.run(*PYTHON, "mypy", "--strict")
    session.run(sys.executable, "-c", "from importlinter.cli import lint_imports_command; lint_imports_command()")


@nox.session(python=False)
def tests(session: nox.Session) -> None:
    """All tests but the slow ones."""
    # The tests start `repro` thousands of times. With PYTHONDONTWRITEBYTECODE set, each start would compile it.
    session.run(*PYTHON, "compileall", "-q", "bisect")
    # One more worker than processors, since many tests wait for a download or a container.
    workers = min((os.cpu_count() or 1) + 1, 4)
    session.run(*PYTHON, "pytest", "--numprocesses", str(workers), "--dist", "worksteal", *session.posargs)


@nox.session(python=False, default=False)
def slow(session: nox.Session) -> None:
    """The real runs that install several torch builds or take minutes."""
    session.run(*PYTHON, "pytest", "-m", "slow", *session.posargs)


@nox.session(python=False, default=False)
def gpu(session: nox.Session) -> None:
    """The GPU paths on this machine's real card. It installs several builds of torch."""
    session.run(*PYTHON, "pytest", "-m", "gpu", *session.posargs)


@nox.session(python=False, default=False)
def faults(session: nox.Session) -> None:
    """1,000 seeded faults over every command. `-- 200-399 FILE` makes those seeds, and keeps a record in FILE."""
    seeds, record = [*session.posargs, "", ""][:2]
    variables = {"REPRO_TEST_FAULTS": seeds or "0-999", "REPRO_TEST_RECORD": record}
    options = ("--numprocesses", "auto", "--maxprocesses", "4", "-m", "slow")
    session.run(*PYTHON, "pytest", *options, "tests/faults/campaign", env=variables)


@nox.session(python=False, default=False)
def benchmarks(session: nox.Session) -> None:
    """`repro` against the other ways to bisect."""
    session.run(sys.executable, "benchmarks/speed.py", *session.posargs)


matrix_sessions(["scenarios/gpt2_gloo.yaml"])
