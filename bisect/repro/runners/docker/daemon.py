"""The connection to the daemon, and what its errors mean to the user."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from requests import RequestException, Response
from urllib3.exceptions import HTTPError

from repro.errors import MachineTrouble
from repro.runners.docker.endpoint import Endpoint, find_endpoint
from repro.runners.docker.images.catalog import KIND, Catalog
from repro.secrets import redact

FAILURES = (DockerException, RequestException, HTTPError, ConnectionError)
_ANSWER_SECONDS = 120
_GREETING_SECONDS = 45


class Daemon:
    def __init__(self) -> None:
        self.endpoint = find_endpoint()
        try:
            self.api: Any = _client(self.endpoint).api
        except (*FAILURES, OSError) as error:
            raise _silent(self.endpoint, error) from None
        self.api.timeout = _ANSWER_SECONDS
        self.is_swept = False
        """Whether the containers of dead runs have been removed. The first container that is made sees to that."""

    @contextmanager
    def asking(self, deed: str) -> Iterator[None]:
        """Turns the SDK's errors into trouble with the machine. `deed` completes "Docker could not ..."."""
        try:
            yield
        except APIError as error:
            raise refusal(deed, str(error.explanation or error)) from None
        except FAILURES as error:
            raise _silent(self.endpoint, error) from None

    def catalog(self) -> Catalog:
        with self.asking("list its images"):
            return Catalog.of(self.api.images(filters={"label": KIND}))

    def inspect(self, image: str) -> dict[str, Any] | None:
        with self.asking(f"look for {image}"):
            try:
                return dict(self.api.inspect_image(image))
            except NotFound:
                return None

    def post(self, path: str, asked: Mapping[str, object], seconds: float | None = None, **request: Any) -> Response:
        """A request that the SDK makes otherwise than we need. The reply is unread, and may be an error."""
        address = f"{self.api.base_url}/v{self.api.api_version}/{path}"
        reply: Response = self.api.post(address, params=asked, timeout=seconds, stream=True, **request)
        return reply

    def commit(self, container: str, tag: str, labels: Mapping[str, str]) -> None:
        """Makes an image of a running container. That copies all that it has written, so no time limit is set."""
        repository, _, version = tag.partition(":")
        changes = [f"LABEL {name}={json.dumps(value)}" for name, value in labels.items()]
        changes += ['ENTRYPOINT ["/usr/bin/env"]', 'CMD ["python3"]']
        asked = {"container": container, "repo": repository, "tag": version, "changes": "\n".join(changes)}
        with self.asking(f"make {tag}"), self.post("commit", asked, json={}) as reply:
            said = reply.text
        if not reply.ok:
            raise refusal(f"make {tag}", said)

    @property
    def machine(self) -> str:
        return machine_named(self.facts["Architecture"])

    @cached_property
    def facts(self) -> dict[str, Any]:
        with self.asking("describe itself"):
            return dict(self.api.info())

    @property
    def maps_users(self) -> bool:
        """Whether a container's user ids are not the host's, as with rootless Docker and Podman."""
        return any(
            word in option for option in self.facts.get("SecurityOptions") or () for word in ("rootless", "userns")
        )


def machine_named(architecture: str) -> str:
    """A processor as wheels spell it. Docker spells it either way."""
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(architecture, architecture)


def refusal(deed: str, explanation: str) -> MachineTrouble:
    reason = redact(" ".join(explanation.split())).rstrip(".")[-600:]
    if "no space left" in reason.lower():
        advice = "Free some space on Docker's disk, for example with `repro images prune`."
    elif "bind source path" in reason or "not shared from the host" in reason.lower():
        advice = (
            "The daemon must see this machine's files. Set REPRO_CACHE_DIR to a shared folder, or use --runner local."
        )
    else:
        advice = "`repro doctor` checks the daemon. Once it is put right, the same command resumes."
    return MachineTrouble(f"Docker could not {deed}: {reason}.", advice)


def _client(endpoint: Endpoint) -> Any:
    sdk: Any = docker.DockerClient
    options = {"timeout": _GREETING_SECONDS, "max_pool_size": 64, "use_ssh_client": True}
    if endpoint.context:
        return sdk.from_context(endpoint.context, **options)
    return sdk.from_env(environment={**os.environ, "DOCKER_HOST": endpoint.address}, **options)


def _silent(endpoint: Endpoint, error: BaseException) -> MachineTrouble:
    address = redact(endpoint.address)
    if "Permission denied" in str(error):
        return MachineTrouble(
            f"You may not use the Docker daemon at {address}.",
            "Join the `docker` group, set up rootless Docker, or use --runner local.",
        )
    return MachineTrouble(
        f"The Docker daemon at {address} does not answer.",
        "Start it, and the same command resumes. Or use --runner local.",
    )
