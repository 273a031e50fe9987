"""Finds and removes bytecode that a full disk cut short.

Python before 3.12.8 ignores a short write of a .pyc file. Every later import of that module then fails, which would
look like the package's own failure.
"""

import marshal
import os
import re
import sys
from contextlib import suppress
from importlib.util import MAGIC_NUMBER
from typing import List

SYMPTOM = re.compile(r"marshal data too short|EOF read where|bad marshal data")
_HEADER_BYTES = 12 if sys.version_info < (3, 7) else 16


def remove_under(prefix: str) -> List[str]:
    found = []
    for folder, _, names in os.walk(os.path.join(prefix, "lib"), followlinks=True):
        for path in (os.path.join(folder, name) for name in names if os.path.basename(folder) == "__pycache__"):
            if path.endswith(".pyc") and _is_cut(path):
                found.append(path)
                with suppress(OSError):
                    os.unlink(path)
    return found


def _is_cut(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            data = file.read()
        if data.startswith(MAGIC_NUMBER):
            marshal.loads(data[_HEADER_BYTES:])
    except (EOFError, ValueError, TypeError):
        return True
    except OSError:
        pass
    return False
