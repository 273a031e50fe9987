"""The names of the public Python images."""

import os

_TEMPLATE = "python:{python}-slim-{suite}"
_GLIBC = {"bullseye": 31, "bookworm": 36}


def public_base(python: str) -> str:
    """REPRO_BASE_IMAGE replaces the template, for a mirror."""
    template = os.environ.get("REPRO_BASE_IMAGE", "").strip() or _TEMPLATE
    return template.replace("{python}", python).replace("{suite}", suite_of(python))


def suite_of(python: str) -> str:
    """Python 3.6 ended before Debian 12 came out."""
    return "bullseye" if python.split(".")[:2] == ["3", "6"] else "bookworm"


def glibc_of(python: str) -> int:
    """The minor version of glibc in that Python's image."""
    return _GLIBC[suite_of(python)]
