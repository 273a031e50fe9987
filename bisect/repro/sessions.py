"""nox sessions that run scenarios in the rows of the image matrix. In a noxfile:

from repro.sessions import matrix_sessions

matrix_sessions(["scenarios/my_bug.yaml"])
"""

import sys
from collections.abc import Sequence

import nox

from repro.runners.docker.rows import load_rows


def matrix_sessions(
    scenarios: Sequence[str], rows: Sequence[str] | None = None, name: str = "matrix", arguments: Sequence[str] = ()
) -> None:
    """Adds `nox -s NAME`, with a session for each row. Arguments after `--` go to `repro matrix` too."""
    chosen = [row.name for row in load_rows()] if rows is None else rows

    @nox.session(name=name, python=False, default=False)
    @nox.parametrize("row", chosen, ids=chosen)
    def matrix(session: nox.Session, row: str) -> None:
        """Run the scenarios in one row of the image matrix."""
        session.run(sys.executable, "-m", "repro", "matrix", *scenarios, "--row", row, *arguments, *session.posargs)
