"""Fetches the repositories that git requirements name. Fetching runs none of their code, so the host does it."""

import re
import shutil
import threading
from pathlib import Path
from urllib.parse import unquote, urlsplit

from repro.envs import cache
from repro.envs.holds import Hold
from repro.envs.indexes import logins
from repro.errors import MachineTrouble, Untestable
from repro.git.calls import Git, GitFailed
from repro.secrets import redact

# uv fetches a requirement under REPRO_INDEX_ONLY too: whoever names one wants it.
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


class Repositories:
    """Each is fetched once, and kept until `close`."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._hold = Hold()
        self._folders: dict[str, Path] = {}

    def fetched(self, requirement: str) -> tuple[str, Path]:
        """For a `git+` URL: its repository's address without a login, and a bare clone that has its revision."""
        parts = urlsplit(requirement.removeprefix("git+"))
        path, _, revision = parts.path.rpartition("@") if "@" in parts.path else (parts.path, "", "")
        address, revision = f"{parts.scheme}://{parts.netloc}{path}", unquote(revision)
        with self._guard:
            try:
                if address not in self._folders:
                    self._folders[address] = self._cloned(address)
                git = Git(self._folders[address], _PROTOCOLS)
                if revision and not git.answer("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"):
                    # A pull request's ref, or a commit that no branch has. If it is neither, uv says so.
                    name = revision if revision.startswith("refs/") else f"refs/heads/asked/{revision}"
                    git.answer("fetch", "--quiet", "--", address, f"+{revision}:{name}")
            except GitFailed as failure:
                raise _refusal(address, failure) from None
            return without_login(address), self._folders[address]

    def close(self) -> None:
        with self._guard:
            while self._folders:
                shutil.rmtree(self._folders.popitem()[1], ignore_errors=True)

    def _cloned(self, address: str) -> Path:
        folder = cache.scratch_folder("builds", self._hold)
        Git(folder, _PROTOCOLS).text("clone", "--quiet", "--bare", "--template=", "--", address, ".")
        (folder / "config").write_text(re.sub(r"(?m)^\s*url = .*\n", "", (folder / "config").read_text()))
        return folder


def without_login(url: str) -> str:
    """The user that ssh takes is no secret."""
    return url if "ssh://" in url else logins.without_login(url)


def _refusal(address: str, failure: GitFailed) -> Exception:
    said = " ".join(failure.output.split())
    if address.startswith("file:"):
        return Untestable(f"{address} cannot be cloned: {said}")
    return MachineTrouble(
        f"{redact(address)} cannot be cloned: {said}",
        "Check the address, the network and git's login. The same command then resumes.",
    )
