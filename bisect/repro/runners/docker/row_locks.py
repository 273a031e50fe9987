"""The former name of `rows.locks`."""

from repro.runners.docker.rows.locks import parse_row_lock

__all__ = ["parse_row_lock"]
