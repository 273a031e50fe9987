"""torch's nightly builds between two releases."""

import os
import re
from datetime import UTC, datetime

from repro.axes.axis import PackageAxis
from repro.envs import cuda, torch_index
from repro.envs.anchor import Anchor, Candidate
from repro.envs.gpus import Device
from repro.envs.layers import layer_of, layers_like
from repro.envs.lock import Pin
from repro.envs.releases import Release
from repro.scenario.model import Scenario

_DOWNLOAD_SECONDS = 60
_USUAL_CUDA = "cu130"


def _labels(device: Device, after: Release) -> list[str]:
    """The builds that the device can run, best first."""
    if not device.is_cuda:
        return ["cpu"]
    if named := os.environ.get("REPRO_TORCH_CUDA"):
        return [named]
    fitting = cuda.runnable(str(after.version), device.gpus) if device.gpus else []
    return list(map(cuda.label, fitting)) or [_USUAL_CUDA]


class NightlyAxis(PackageAxis):
    name = "nightly"

    def __init__(self, scenario: Scenario, anchor: Anchor, before: Release, after: Release) -> None:
        super().__init__(scenario, anchor)
        for label in _labels(anchor.device, after):
            self.part = f"nightly/{label}"
            # main moves on to the next minor version when a release branches off, so patch releases have no nightlies.
            self.builds = [
                build
                for build in torch_index.builds(self.subject, self.part)
                if build.version.is_devrelease and build.wheels(anchor.target)
                if before.version.release[:2] < build.version.release[:2] <= after.version.release[:2]
            ]
            if len(self.builds) > 1:
                break
        self.labels = [build.version.public for build in self.builds]

    def candidate(self, position: int) -> Candidate:
        build = self.builds[position]
        hashes = tuple(f"sha256:{file.sha256}" for file in build.wheels(self.anchor.target) if file.sha256)
        day = re.fullmatch(r"(20\d\d)([01]\d)([0-3]\d)", str(build.version.dev))
        date = datetime(int(day[1]), int(day[2]), int(day[3]), tzinfo=UTC) if day else None
        return Candidate(str(build.version), date, pin=Pin(self.subject, str(build.version), hashes, index=self.part))

    def cost(self, position: int) -> float:
        return 0 if layers_like(self.subject, self.labels[position], self.anchor.target) else _DOWNLOAD_SECONDS

    def commit(self, position: int) -> str | None:
        """The commit that the build says it was made from."""
        pin = self.candidate(position).pin
        assert pin is not None
        path = layer_of(pin, self.anchor.target) / self.subject / "version.py"
        found = re.search(r"git_version\b[^=\n]*= *['\"]([0-9a-f]{40})", path.read_text()) if path.is_file() else None
        return found[1] if found else None
