"""Reads environment.yml, pixi.lock and conda's lists: the conda packages, and pip's beside them."""

from collections.abc import Iterator
from dataclasses import replace

from repro.envs.channels import files
from repro.envs.channels.wanted import subdir_of
from repro.envs.lockfiles.document import Document
from repro.envs.lockfiles.readers import requirements
from repro.envs.lockfiles.state import Reading


def read(document: Document, reading: Reading) -> None:
    """pixi installs one environment. Each counts as a group, and one for tests is preferred."""
    chosen = reading.choose_groups(files.environments_in(document)) - {"default"}
    name = min(chosen, key=lambda name: (not name.startswith("test"), name), default="default")
    found = files.parse(document, subdir_of(reading.target.platform), name)
    reading.conda = found.wanted
    asked = len(reading.requirements)
    requirements.read(pip_part(document, found), reading, document.path.parent)
    if found.wanted.is_whole:  # Nothing is left to resolve.
        reading.requirements[asked:] = [text for text in reading.requirements[asked:] if "==" not in text]


def pip_part(document: Document, found: files.CondaFile | None = None) -> Document:
    """As a requirements file, in which each entry keeps its line where it can."""
    written, lines = document.text.split("\n"), list[str]()
    for entry in (found or files.parse(document, "linux-64")).pip:
        later = (number for number in range(len(lines), len(written)) if entry in written[number])
        lines += [""] * (next(later, len(lines)) - len(lines)) + [entry]
    return replace(document, text="\n".join(lines))


def python_in(document: Document) -> str | None:
    return files.parse(document, "linux-64").wanted.python


def entries(document: Document) -> Iterator[tuple[str, str]]:
    """What it says of each conda package."""
    return ((spec.name, spec.version) for spec in files.parse(document, "linux-64").wanted.specs)
