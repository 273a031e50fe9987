"""Carries trials to the workers of a Dask cluster, each of which has its own runner and cache."""

from collections.abc import Sequence
from importlib.util import find_spec

from repro.errors import BadInput
from repro.runners.job import Runner
from repro.scenario.model import Scenario


def open_cluster(address: str, runner_name: str, scenarios: Sequence[Scenario], jobs: int | None = None) -> Runner:
    """With `jobs`, the user vouches that trials may share a machine."""
    if find_spec("distributed") is None:
        raise BadInput("--scheduler needs Dask, which is not installed.", "pip install 'repro-bisect[cluster]'")
    from repro.runners.dask.members import Members
    from repro.runners.dask.runner import ClusterRunner
    from repro.runners.dask.scheduler import Scheduler

    members = Members(Scheduler(address), runner_name, tuple(scenarios))
    try:
        return ClusterRunner(members, share_machines=jobs is not None, is_auto=runner_name == "auto")
    except BaseException:
        members.close()
        raise
