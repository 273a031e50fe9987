"""Writes out a commit as a clone of its own, submodules included, for a backend to build or for tests to run in."""

import os
import posixpath
import shutil
from collections.abc import Callable
from pathlib import Path

from repro.axes.history.addresses import is_url
from repro.axes.history.mirror import Mirror
from repro.axes.history.refs import find, refs_of
from repro.axes.history.tree import SUBMODULE, entries_at
from repro.errors import BadInput, Untestable
from repro.git.calls import Git
from repro.git.clones import start


def check_out(mirror: Mirror, commit: str, folder: Path, needs: Callable[[str], bool] = lambda _: True) -> None:
    """It has the tags, from which many backends compute the version, and the submodules that it `needs`."""
    files = entries_at(mirror, commit)
    mirror.have_blobs(entry.blob for entry in files.values() if entry.mode != SUBMODULE)
    start(folder / ".git", "sha256" if len(commit) == 64 else "sha1", bare=False)
    git = Git(folder, {"GIT_DIR": ".git", "GIT_LFS_SKIP_SMUDGE": "1"}, [("core.autocrlf", "false")])
    (folder / ".git/objects/info/alternates").write_text(f"{mirror.path / 'objects'}\n", encoding="utf-8")
    (folder / ".git/HEAD").write_text(f"{commit}\n")
    tags = "".join(f"{target} refs/tags/{name}\n" for name, target in refs_of(mirror, "tags").items())
    (folder / ".git/packed-refs").write_bytes(os.fsencode(tags))
    if mirror.cut_off:
        shutil.copyfile(mirror.path / "shallow", folder / ".git/shallow")
    git.text("read-tree", "--reset", "-u", commit)
    for path, url in _submodules(git).items():
        if path in files and files[path].mode == SUBMODULE and needs(path):
            check_out(_holding(mirror, path, url, files[path].blob), files[path].blob, folder / path)


def _submodules(git: Git) -> dict[str, str]:
    listed = git.answer("config", "--file", ".gitmodules", "--null", "--list") or ""
    values = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    paths = {key.removesuffix("path"): path for key, path in values.items() if key.endswith(".path")}
    return {path: values.get(f"{section}url", "") for section, path in paths.items()}


def _holding(mirror: Mirror, path: str, url: str, commit: str) -> Mirror:
    """The mirror of a submodule: of the user's own copy if that has the commit, or else of its address."""
    working = mirror.clone.working_folder if mirror.clone else None
    addresses = [str(working / path)] if working and (working / path / ".git").exists() else []
    if url.startswith(("./", "../")):
        scheme, separator, rest = (mirror.url or mirror.name).rpartition("://")
        url = scheme + separator + posixpath.normpath(f"{rest}/{url}")
    # A repository from the network has no business naming folders of this machine.
    is_local = not is_url(url) or url.startswith("file://")
    addresses += [url] if not is_local or mirror.clone or mirror.name.startswith("file://") else []
    reason = f"it lacks {commit[:10]}"
    for address in addresses:
        try:
            if find(submodule := Mirror.open(address), commit):
                return submodule
        except BadInput as error:
            reason = error.cause
    raise Untestable(f"its submodule {path} cannot be checked out: {reason}")
