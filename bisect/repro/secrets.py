"""Keeps credentials out of everything that is stored or shown."""

import os
import re
from collections.abc import Mapping

HIDDEN = "***"
_SECRET_NAME = re.compile(
    r"(?:^|_)(?:TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?|API_?KEY|ACCESS_KEY|PRIVATE_KEY)(?:_|$)"
)
_URL_USER = re.compile(r"(?<=://)[^/\s@]{1,512}@")
_KNOWN_TOKEN = re.compile(r"\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|pypi-[\w-]{50,})")
# A shorter value is a flag such as "true" or "1", and hiding it would garble every log.
_SHORTEST_SECRET = 8


def is_secret(variable: str) -> bool:
    return _SECRET_NAME.search(variable.upper()) is not None


def redact(text: str, variables: Mapping[str, str] | None = None) -> str:
    """Hides URL credentials, well-known token forms, and the values of this process's and these secret variables."""
    for name, value in (*os.environ.items(), *(variables or {}).items()):
        if len(value) >= _SHORTEST_SECRET and value in text and is_secret(name):
            text = text.replace(value, HIDDEN)
    return _KNOWN_TOKEN.sub(HIDDEN, _URL_USER.sub(f"{HIDDEN}@", text))
