"""Puts a question to an image's own Python, in a container that has no network and can change nothing."""

import json
import threading
from collections.abc import Mapping
from typing import Any, Literal

from repro.envs import cache
from repro.errors import BadInput, MachineTrouble
from repro.runners.docker.confinement import NOBODY, confined
from repro.runners.docker.container import Container
from repro.runners.docker.daemon import Daemon
from repro.runners.place import PAYLOAD
from repro.secrets import redact

Question = Literal["python", "contents", "edits", "files"]
_MARK = b"repro-answer "
_ASK = 'for name in "python$1" python3 python; do command -v "$name" >/dev/null && exec "$name" -c "$2" "$3" "$4"; done'
_SECONDS = {"python": 120, "contents": 300, "edits": 1200, "files": 1200}


def ask(
    daemon: Daemon, name: str, facts: Mapping[str, Any], question: Question, python: str | None, platform: str | None
) -> Any:
    """`facts` are the daemon's about the image. Of several Pythons, the one of version `python` answers."""
    minor = ".".join((python or "3").split(".")[:2])
    program = (PAYLOAD / "image/questions.py").read_text(encoding="utf-8")
    note = cache.area("images") / f"{cache.digest(facts['Id'], minor, program, question, platform)}.json"
    if (stored := cache.read_note(note)) is None:
        command = ["/bin/sh", "-c", _ASK, "sh", minor, program, question, facts["Config"].get("User") or ""]
        config = confined(facts["Id"], command, (NOBODY, NOBODY), {}, {})
        stored = _answer(Container(daemon, config, platform=platform), name, question, platform)
        if question != "files":  # That one is large, and seldom asked twice.
            cache.write_note(note, stored)
    return stored


def _answer(container: Container, name: str, question: Question, platform: str | None) -> Any:
    watchdog = threading.Timer(_SECONDS[question], container.close)
    watchdog.daemon = True
    watchdog.start()
    try:
        for line in container.lines():
            if line.startswith(_MARK):
                return _without_logins(json.loads(line.removeprefix(_MARK)))
    finally:
        watchdog.cancel()
        container.wait_until_gone()
    if question != "python":
        why = redact(container.last_words())
        raise MachineTrouble(f"The {question} of the image {name} could not be read: {why}.", "Run the command again.")
    if platform:
        raise MachineTrouble(
            f"Docker cannot run {platform} here: {container.last_words()}.",
            "Docker Desktop can. On Linux, install qemu-user-static.",
        )
    raise BadInput(
        f"The image {name} has no Python 3.6 or later that a user other than root can run.",
        "Name one with `python3` on its PATH.",
    )


def _without_logins(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_logins(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_logins(item) for item in value]
    return redact(value).replace("***@", "") if isinstance(value, str) and "://" in value else value
