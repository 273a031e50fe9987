"""The host's side of the conversation with a payload agent, in a process or in a container."""

import itertools
import json
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Protocol

from repro.errors import MachineTrouble
from repro.runners.job import Cancelled


class Channel(Protocol):
    """An agent's stdin and stdout."""

    def send(self, data: bytes) -> None:
        """Raises OSError if the agent is gone."""

    def lines(self) -> Iterator[bytes]:
        """Its replies, until it ends."""

    def last_words(self) -> str:
        """Why it ended, as far as is known."""

    def close(self) -> None:
        """Closes its stdin, and waits until it is gone."""


class Agent:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.alive = True
        self._ids = itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        self._guard = threading.Lock()
        self._sending = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    def ask(self, request: dict[str, Any], cancel: threading.Event | None = None) -> dict[str, Any]:
        identifier = next(self._ids)
        reply: Future[dict[str, Any]] = Future()
        with self._guard:
            self._waiting[identifier] = reply
            if not self.alive:
                reply.set_result({"error": "its agent had ended"})
        self._send({**request, "id": identifier})
        while cancel is not None and not cancel.is_set() and not reply.done():
            with suppress(TimeoutError):
                reply.result(timeout=0.1)
        if cancel is not None and cancel.is_set() and not reply.done():
            self._send({"cancel": identifier})
        body = reply.result()
        if cancel is not None and cancel.is_set() and ("error" in body or body.get("cancelled")):
            raise Cancelled
        if "error" in body or body.get("cancelled"):
            raise MachineTrouble(
                f"A trial could not be run: {body.get('error', 'something outside ended it')}.",
                "Check the machine's free memory and disk. The same command then resumes.",
            )
        return body

    def _send(self, message: dict[str, Any]) -> None:
        with self._sending, suppress(OSError, ValueError):  # The listener reports an agent that is gone.
            self.channel.send(json.dumps(message).encode() + b"\n")

    def _listen(self) -> None:
        with suppress(OSError, ValueError, KeyError):
            for line in self.channel.lines():
                message = json.loads(line)
                with self._guard:
                    self._waiting.pop(message["id"]).set_result(message["body"])
        with self._guard:
            self.alive = False
            for reply in self._waiting.values():
                reply.set_result({"error": f"its agent ended: {self.channel.last_words()}"})
            self._waiting.clear()
