"""Formats what is left, with ruff."""

import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

from repro.chains.shrink.code.program import WIDTH, Invalid, Program, Source

# The oldest target, so that the formatter brings in no syntax that the run's Python lacks.
_RUFF = (sys.executable, "-I", "-m", "ruff", "format", "--isolated", "--no-cache", "--target-version=py37")


def formatted(program: Program) -> Program:
    return replace(program, sources={file: _formatted(source) for file, source in program.sources.items()})


def _formatted(source: Source) -> Source:
    ran = subprocess.run([*_RUFF, f"--line-length={WIDTH}", "-"], input=source.text.encode(), capture_output=True)
    with suppress(Invalid):
        return source if ran.returncode else Source.of(source.tree, ran.stdout.decode())
    return source
