"""Gives files the upload times that their index leaves out, from another configured source that has the same files."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from repro.envs.indexes import logins
from repro.envs.pages import File, files_at
from repro.errors import MachineTrouble


def with_times(name: str, files: list[File], asked: Mapping[str, list[File]], lenders: Iterable[str]) -> list[File]:
    """`asked` holds what some indexes list of this package. `lenders` are asked in turn while a time is missing."""
    for index, listed in asked.items() if not all(file.uploaded for file in files) else ():
        files = _borrowing(files, listed, index)
    for lender in lenders:
        if all(file.uploaded for file in files):
            break
        with suppress(MachineTrouble):
            files = _borrowing(files, files_at(f"{lender}/{name}/", patient=False), lender)
    return files


def _borrowing(files: list[File], others: Sequence[File], lender: str) -> list[File]:
    dated = [other for other in others if other.uploaded]
    by_name = {other.name: other for other in dated}
    first_of = {other.version: other for other in sorted(dated, key=lambda each: -(each.uploaded or 0))}

    def dated_like(file: File) -> File:
        release, is_a_build, _ = file.version.partition("+")
        twin = first_of.get(release) if is_a_build else by_name.get(file.name)
        # A private package may share its name and a version with a stranger's.
        is_other = twin and not is_a_build and twin.sha256 and file.sha256 and twin.sha256 != file.sha256
        if file.uploaded or not twin or is_other:
            return file
        return file._replace(uploaded=twin.uploaded, dated_by=logins.without_login(lender))

    return list(map(dated_like, files))
