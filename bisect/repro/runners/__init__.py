"""Where a lock runs."""

from repro.envs import builds


def _docker_builder() -> builds.Builder:
    from repro.runners.docker.builds.builder import builder

    return builder()


# Whatever holds a lock for a container can need this, with or without a runner: a cluster's client does, and an export.
builds.supply(_docker_builder)
