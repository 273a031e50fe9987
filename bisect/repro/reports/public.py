"""Makes text fit to leave the machine: no secrets, no home folders, and nothing that a terminal would obey."""

import re
from contextlib import suppress
from pathlib import Path

from repro.envs import cache
from repro.secrets import redact
from repro.verdict.tracebacks import plain_text

# A path also starts after a compiler's flag, and after an escape that a repr has spelt out.
_START = r"(?:(?<![\w.~-])|(?<=\\[nrt])|(?<=\dm)|(?<= -[IL]))"
_ANY_HOME = re.compile(
    rf"{_START}(?:(?:/(?:var|usr|mnt/[a-z]))?/(?:home|Users)/[\w.@-]{{1,64}}|/root(?![\w.-])"
    r"|[A-Za-z]:[\\/]{1,2}Users[\\/]{1,2}[\w.@-]{1,64})"
)
_UNSEEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def without_this_machine(text: str) -> str:
    """Names this user's cache and home folder as any user's."""
    with suppress(RuntimeError):
        for folder, name in ((cache.root(), "$REPRO_CACHE_DIR"), (Path.home(), "~")) if "/" in text else ():
            if len(folder.parts) > 1 and str(folder) in text:
                text = re.sub(rf"{_START}{re.escape(str(folder))}(?![\w.-])", name, text)
    return text


def without_private(text: str) -> str:
    """For files that must still work: only secrets and home folders change."""
    return _ANY_HOME.sub("~", without_this_machine(redact(text)))


def public(text: str) -> str:
    # Colour codes go first, since they can split a secret.
    return without_private(_UNSEEN.sub("", plain_text(text)))
