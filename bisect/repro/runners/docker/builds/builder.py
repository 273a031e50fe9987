"""Runs build commands in containers, which are started on demand and reused until the run ends."""

import atexit
import contextvars
import os
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

from repro.envs import cache, uv
from repro.envs.builds import Script, platform_options
from repro.envs.index_settings import index_settings
from repro.envs.lock import Target
from repro.errors import MachineTrouble
from repro.payload.builder import WORK
from repro.payload.wire import Stream
from repro.runners.docker import confinement, views
from repro.runners.docker.bases import Base, Bases
from repro.runners.docker.builds import tools
from repro.runners.docker.builds.crossing import Crossing
from repro.runners.docker.builds.repositories import Repositories
from repro.runners.docker.builds.workshop import Ending, Workshop
from repro.runners.docker.daemon import Daemon
from repro.runners.docker.endpoint import find_endpoint

_START = "import sys; sys.path[:0] = [sys.argv[1]]; from payload.builder import main; main()"
_UV = "/repro/uv"
_CERTIFICATES = "/tmp/certificates.pem"
_TRUSTING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO", "PIP_CERT")
_PROXY_LOGIN = re.compile(r"[^/]*@")
_PASSED = re.compile(r"SETUPTOOLS_SCM_PRETEND_\w+|SOURCE_DATE_EPOCH")


class Builder:
    """It is what `envs.builds` calls for a target that has an image. Methods may be called from any thread."""

    def __init__(self) -> None:
        self._bases = Bases(Daemon())
        self._guard = threading.Lock()
        self._idle: dict[object, list[Workshop]] = defaultdict(list)
        self._started: list[Workshop] = []
        self._repositories = Repositories()
        self._equipped: dict[str, str] = {}
        """For each base that has been given the tools: the image to build in."""

    def uv(
        self, target: Target, sources: Sequence[Path], args: Sequence[str], stdin: str, variables: Mapping[str, str]
    ) -> uv.Finished:
        """Most builds need no compiler, so the image with one is made only once a build has called for it."""
        base = self._bases.named_by(target)
        if tools.extra_packages() or self._bases.catalog.tagged(tools.tag_of(base)):
            self._equip(base)
        while True:
            is_equipped = base.id in self._equipped
            with self._workshop(base, target) as workshop:
                crossing = Crossing(workshop, self._repositories)
                command = [f"{_UV}/uv", *crossing.arguments(args), "--python", str(base.executable)]
                command += platform_options(target, args)
                requirements = crossing.requirements(stdin)
                crossing.lend(sources)
                stream = workshop.start(command, _variables(base) | crossing.variables(variables))
                output, ending = _finish(workshop, stream, requirements)
                if is_equipped or not ending.wanted:
                    if ending.status == 0:
                        crossing.collect()
                    return uv.Finished(ending.status, crossing.outward(output), crossing.outward(ending.errors))
                workshop.container.wait_until_gone()
            self._equip(base)

    @contextmanager
    def script(self, target: Target, script: Path) -> Iterator[Script]:
        base = self._bases.named_by(target)
        with self._workshop(base, target) as workshop:
            workshop.put([(f"{WORK}/{script.name}", script)])
            command = [str(base.executable), "-I", "-S", "-B", f"{WORK}/{script.name}"]
            stream = workshop.start(command, _variables(base))
            yield _Script(workshop, stream)
            workshop.kill()
            stream.finish()
            stream.readall()
            if workshop.ending().wanted:
                workshop.container.wait_until_gone()

    def rest(self) -> bool:
        """Removes the containers that are not at work, and says whether those were all."""
        with self._guard:
            idle = [workshop for workshops in self._idle.values() for workshop in workshops]
            self._idle.clear()
        for workshop in idle:
            workshop.container.close()
        for workshop in idle:
            workshop.container.wait_until_gone()
        if is_done := all(workshop.container.is_gone for workshop in self._started):
            self._repositories.close()
        return is_done

    def _equip(self, base: Base) -> None:
        if base.id not in self._equipped:
            image = tools.builder_image(self._bases.daemon, base)
            self._equipped[base.id] = image.id if image else base.id

    @contextmanager
    def _workshop(self, base: Base, target: Target) -> Iterator[Workshop]:
        image = self._equipped.get(base.id)
        key = base.id, image, cache.root(), cache.index_only()
        with self._guard:
            self._idle[key] = [each for each in self._idle[key] if each.is_alive and not each.container.is_gone]
            workshop = self._idle[key].pop() if self._idle[key] else None
        workshop = workshop or self._new(base, target, image)
        try:
            with uv.stoppable(workshop.container.close):
                workshop.gateway.context = contextvars.copy_context()
                workshop.clear()
                yield workshop
        except BaseException:
            workshop.container.wait_until_gone()
            raise
        with self._guard:
            self._idle[key].append(workshop)

    def _new(self, base: Base, target: Target, equipped: str | None) -> Workshop:
        daemon = self._bases.daemon
        command = [str(base.executable), "-ISBc", _START, os.path.dirname(views.OWN_CODE), "" if equipped else "watch"]
        mounts = {views.OWN_CODE: views.own_code(), _UV: tools.uv_for(target)}
        user = confinement.trial_user(daemon)
        config: dict[str, Any] = confinement.confined(equipped or base.id, command, user, {"PATH": base.path}, mounts)
        # Some builds download a library's source. The indexes do not need this: they come through the gateway.
        config["HostConfig"]["NetworkMode"] = "none" if cache.index_only() else "default"
        workshop = Workshop(daemon, config)
        with self._guard:
            self._started.append(workshop)
        if bundle := index_settings().certificates:
            workshop.put([(_CERTIFICATES, Path(bundle).resolve())])
        return workshop


class _Script:
    def __init__(self, workshop: Workshop, stream: Stream) -> None:
        self._workshop, self._stream, self.kill = workshop, stream, workshop.kill
        self._output = BufferedReader(stream)

    def lines(self) -> Iterator[bytes]:
        yield from self._output
        self._workshop.ending()  # A lost container must not pass for a script that gave up.

    def send(self, data: bytes) -> None:
        with suppress(OSError):
            self._stream.write(data)

    def put(self, path: str, content: bytes | None) -> None:
        self._workshop.put([(f"{WORK}/here/{path}", content)])


def _finish(workshop: Workshop, stream: Stream, stdin: str) -> tuple[str, Ending]:
    deadline = threading.Timer(uv.LONGEST_SECONDS, workshop.kill)
    deadline.daemon = True
    deadline.start()
    try:
        with suppress(OSError):
            stream.write(stdin.encode())
        stream.finish()
        return stream.readall().decode(errors="replace"), workshop.ending()
    finally:
        deadline.cancel()


def _variables(base: Base) -> dict[str, str]:
    """Those that REPRO_BUILD_ENV names are all that a build gets of the user's, beside a few that hold no secret."""
    named = os.environ.get("REPRO_BUILD_ENV", "").replace(",", " ").split()
    proxies = {name: os.environ[name] for name in tools.PROXIES if os.environ.get(name)}
    exempt = ",".join(filter(None, ("127.0.0.1", proxies.get("no_proxy") or proxies.get("NO_PROXY"))))
    return {
        **base.variables,
        "PATH": base.path,
        "HOME": f"{WORK}/home",
        "TMPDIR": f"{WORK}/tmp",
        "USER": "builder",
        "LC_ALL": "C.UTF-8",
        **dict.fromkeys(_TRUSTING if index_settings().certificates else (), _CERTIFICATES),
        **{name: _PROXY_LOGIN.sub("", value) for name, value in proxies.items()},
        **{name: value for name, value in os.environ.items() if name in named or _PASSED.fullmatch(name)},
        **dict.fromkeys(("no_proxy", "NO_PROXY"), exempt),
    }


_builders: dict[object, Builder] = {}
_choosing = threading.Lock()


def builder() -> Builder:
    """The one of this process for the daemon that is configured now."""
    with _choosing:
        if (endpoint := find_endpoint()) not in _builders:
            try:
                _builders[endpoint] = Builder()
            except MachineTrouble as trouble:
                cause = f"A package must be built in a container on this machine. {trouble.cause}"
                raise MachineTrouble(cause, trouble.next_step) from None
        return _builders[endpoint]


@atexit.register
def rest() -> None:
    """At the end of a run. The next build starts afresh, and looks for its images again."""
    with _choosing:
        for endpoint in [endpoint for endpoint, each in _builders.items() if each.rest()]:
            del _builders[endpoint]
