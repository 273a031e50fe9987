"""`repro run`."""

import typer

from repro.cli import options
from repro.cli.running import answer


@options.with_shared()
def command(
    context: typer.Context,
    scenario: options.ScenarioFile = None,
    package: options.Package = None,
    at: options.At = None,
    repo: options.Repo = None,
    hold: options.HeldTests = None,
    project: options.Project = False,
    **shared: object,
) -> None:
    """Run a scenario, a script or a command once. The status is 0 for a pass, 1 for a failure, 125 for a skip."""
    answer("run", **locals())
