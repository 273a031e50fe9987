"""Builds an image from a shipped Dockerfile and a context that is streamed, never stored."""

import io
import json
import os
import re
import stat
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from repro import shipped
from repro.envs import cache
from repro.runners.docker.daemon import FAILURES, Daemon, refusal
from repro.runners.docker.images.catalog import Image

# A name in the archive, and its file, its content, or None for an empty folder.
Entry = tuple[str, Path | str | bytes | None]
_CHUNK = 1 << 20


def dockerfile(name: str) -> str:
    return (shipped.folder("images") / f"{name}.Dockerfile").read_text(encoding="utf-8")


def build(daemon: Daemon, tag: str, recipe: str, base: str, files: Iterable[Entry], labels: Mapping[str, str]) -> Image:
    """The image `tag`, which is built unless it is there. `recipe` is the Dockerfile's text."""
    with cache.exclusive(Path(tag)), daemon.asking(f"build {tag}"):
        if found := daemon.catalog().tagged(tag):
            return found
        # One instruction for all labels: the builder would make a step of each that is passed as an option.
        text = f"{recipe}LABEL {' '.join(f'{name}={_quoted(value)}' for name, value in labels.items())}\n"
        # The SDK's own call would unlock every stored login, and fail with a store that does not work.
        asked = {"t": tag, "buildargs": json.dumps({"BASE": base}), "networkmode": "none", "rm": 1, "forcerm": 1}
        context, headers = archive(_with_dockerfile(text, files)), {"Content-Type": "application/x-tar"}
        with daemon.post("build", asked, data=context, headers=headers) as reply:
            if not reply.ok:
                raise refusal(f"build {tag}", reply.text)
            _follow(daemon, tag, (json.loads(line) for line in reply.iter_lines() if line))
        if found := daemon.catalog().tagged(tag):
            return found
    raise refusal(f"build {tag}", "the build ended without an image")


def _follow(daemon: Daemon, tag: str, steps: Iterable[Mapping[str, str]]) -> None:
    """A build that fails or is interrupted leaves a nameless image of its last step, which may be gigabytes."""
    said, reached = "", []
    try:
        for step in steps:
            said = (said + step.get("stream", ""))[-300:]
            reached += re.findall(r"^ ---> ([0-9a-f]{12})$", step.get("stream", ""), re.M)
            if "error" in step:
                raise refusal(f"build {tag}", f"{said} {step['error']}")
    except BaseException:
        with suppress(*FAILURES):
            if len(reached) > 1 and not daemon.api.inspect_image(reached[-1])["RepoTags"]:
                daemon.api.remove_image(reached[-1])
        raise


def tree(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    """A folder and all in it, in a fixed order. Links stay links."""
    yield name, folder
    if folder.is_dir() and not folder.is_symlink():
        for child in sorted(os.listdir(folder)):
            yield from tree(folder / child, f"{name}/{child}")


def archive(entries: Iterable[Entry], as_found: bool = False) -> Iterator[bytes]:
    """A tar stream. Unless `as_found`, its files belong to root and everyone may read them."""
    pending = io.BytesIO()
    for part in _parts(entries, as_found):
        pending.write(part)
        if pending.tell() >= _CHUNK:
            yield pending.getvalue()
            pending = io.BytesIO()
    yield pending.getvalue() + bytes(2 * tarfile.BLOCKSIZE)


def _parts(entries: Iterable[Entry], as_found: bool) -> Iterator[bytes]:
    for name, source in entries:
        header = tarfile.TarInfo(name)
        if isinstance(source, Path):
            yield from _found(header, source, as_found)
        elif source is None:
            header.type, header.mode = tarfile.DIRTYPE, 0o755
            yield header.tobuf()
        else:
            data = source.encode() if isinstance(source, str) else source
            header.size, header.mode = len(data), 0o755 if data.startswith(b"#!") else 0o644
            yield header.tobuf() + data + bytes(-header.size % tarfile.BLOCKSIZE)


def _found(header: tarfile.TarInfo, source: Path, as_found: bool) -> Iterator[bytes]:
    facts = source.lstat()
    header.mtime, header.mode = int(facts.st_mtime), 0o755 if facts.st_mode & stat.S_IXUSR else 0o644
    if as_found:
        header.mode, header.uid, header.gid = stat.S_IMODE(facts.st_mode), facts.st_uid, facts.st_gid
    if stat.S_ISDIR(facts.st_mode):
        header.type = tarfile.DIRTYPE
        yield header.tobuf()
    elif stat.S_ISLNK(facts.st_mode):
        header.type, header.linkname = tarfile.SYMTYPE, os.readlink(source)
        yield header.tobuf()
    elif stat.S_ISREG(facts.st_mode):
        with source.open("rb") as file:
            header.size = os.fstat(file.fileno()).st_size
            yield header.tobuf()
            while chunk := file.read(_CHUNK):
                yield chunk
        yield bytes(-header.size % tarfile.BLOCKSIZE)


def _with_dockerfile(text: str, files: Iterable[Entry]) -> Iterator[Entry]:
    yield "Dockerfile", text
    yield from files


def _quoted(value: str) -> str:
    return '"' + "".join(f"\\{letter}" if letter in '"\\$' else letter for letter in " ".join(value.split())) + '"'
