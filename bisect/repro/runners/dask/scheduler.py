"""The connection to a Dask scheduler. Whatever goes wrong in it is a lost worker or trouble, never a verdict."""

import logging
import os
import re
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import Client

from repro.errors import BadInput, MachineTrouble
from repro.runners.dask.messages import Lost

_ADDRESS = re.compile(r"(?:(?:tcp|tls|wss?)://)?(?:[\w.-]{1,253}|\[[0-9a-fA-F:.]{2,45}\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORT = 8786
_POLL_SECONDS = 0.1


class Scheduler:
    def __init__(self, address: str) -> None:
        self.address = address.strip()
        # Dask logs tracebacks of what is reported here in a sentence.
        for name in ("distributed", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module="distributed")
        place = client_options(self.address)
        try:
            self._client: Any = Client(**place, set_as_default=False, name="repro", direct_to_workers=False)  # type: ignore[no-untyped-call]
        except (TypeError, RuntimeError, ValueError, FileNotFoundError) as error:
            raise BadInput(
                f"The scheduler {self.address} cannot be used: {error}",
                "Check the address, and Dask's settings under distributed.comm.tls.",
            ) from None
        except Exception as error:
            raise MachineTrouble(
                f"The scheduler at {self.address} cannot be reached: {error.__cause__ or error}",
                "Check that it runs, and that the address and the TLS settings are its own.",
            ) from None

    def tasks(self) -> dict[str, list[str]]:
        """Each worker's address, with the tasks that it has been given by anyone."""
        try:
            if self._client.status == "running":
                return {address: list(keys) for address, keys in self._client.processing().items()}
        except Exception:  # Dask passes on the errors of whichever transport it uses.
            pass
        raise MachineTrouble(
            f"The scheduler at {self.address} is gone.", "Once it runs again, the same command resumes."
        )

    def call(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Runs a function on a worker at once, beside its tasks."""
        try:
            return self._client.run(function, *arguments, workers=[worker])[worker]
        except Exception as error:
            raise Lost(f"{type(error).__name__}: {error}") from None

    def leave_token(self, worker: str, token: str) -> object:
        """The worker has the key `token` until the returned value is dropped, or this client is gone."""
        try:
            return self._client.scatter({token: b""}, workers=[worker], direct=False, timeout=2)
        except Exception as error:
            raise Lost(f"{type(error).__name__}: {error}") from None

    def task(
        self, worker: str, key: str, function: Callable[..., Any], *arguments: Any, give_up: Callable[[], bool]
    ) -> Any | None:
        """The task's result, or None after `give_up` said so. A task for a worker that has left would wait for ever."""
        try:
            future = self._client.submit(function, *arguments, key=key, pure=False, workers=[worker])
            done = threading.Event()
            future.add_done_callback(lambda _: done.set())
            try:
                while not done.wait(_POLL_SECONDS):
                    if give_up():
                        return None
                return future.result(timeout=10)
            finally:
                future.release()
        except BaseException as error:  # A future that Dask cancels raises asyncio's error, which is no Exception.
            if isinstance(error, KeyboardInterrupt | SystemExit):
                raise
            raise Lost(f"{type(error).__name__}: {error}") from None

    def close(self) -> None:
        with suppress(Exception):
            self._client.close(timeout=2)


def client_options(address: str) -> dict[str, str]:
    if address.endswith(".json"):
        if not os.path.isfile(address):
            raise BadInput(f"There is no scheduler file {address}.", "Start the scheduler with --scheduler-file.")
        return {"scheduler_file": address}
    if not (match := _ADDRESS.fullmatch(address)) or int(match[1] or 1) not in range(1, 1 << 16):
        raise BadInput(
            f"{address!r} is not a scheduler's address.",
            "Write one like tcp://HOST:8786 or tls://HOST:8786, or name a scheduler file that ends in .json.",
        )
    return {"address": address.rstrip("/") + ("" if match[1] else f":{_DEFAULT_PORT}")}
