"""The declared matrix of images: its rows, their locks and their images."""

from repro.runners.docker.rows.matrix import Row, load_rows, parse_rows, rows_named

__all__ = ["Row", "load_rows", "parse_rows", "rows_named"]
