"""Carries any number of streams over one pair of pipes, so that a container needs no network to talk to the host."""

import io
import itertools
import queue
import struct
import threading
from contextlib import suppress
from typing import Any, Callable, Dict, Iterable

# A stream's number, and the length of what follows. No bytes at all mean that the sender is done with the stream.
_HEADER = struct.Struct(">LL")
_LONGEST = 1 << 20


class Stream(io.RawIOBase):
    """What the other side writes waits here without limit, so that a slow reader never holds up another stream."""

    def __init__(self, send: Callable[[bytes], None]) -> None:
        self._send = send
        self._rest = memoryview(b"")
        self._waiting: queue.Queue[bytes] = queue.Queue()

    def readable(self) -> bool:
        return True

    def writable(self) -> bool:
        return True

    def deliver(self, data: bytes) -> None:
        self._waiting.put(data)

    def readinto(self, buffer: Any) -> int:
        if not self._rest:
            self._rest = memoryview(self._waiting.get())
            if not self._rest:
                self._waiting.put(b"")
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size

    def write(self, data: Any) -> int:
        for start in range(0, len(data), _LONGEST):
            self._send(bytes(data[start : start + _LONGEST]))
        return len(data)

    def finish(self) -> None:
        """The other side reads to its end. This side may read on."""
        with suppress(OSError):
            self._send(b"")


class Wire:
    """`answer` is called, in a thread of its own, with each stream that the other side opens."""

    def __init__(self, send: Callable[[bytes], None], answer: Callable[[Stream], None], is_host: bool) -> None:
        self._send, self._answer = send, answer
        self._numbers = itertools.count(int(is_host), 2)
        self._streams: Dict[int, Stream] = {}
        self._sending = threading.Lock()
        self.is_cut = False

    def open(self) -> Stream:
        """The other side learns of it with its first bytes."""
        return self._stream(next(self._numbers))

    def listen(self, chunks: Iterable[bytes]) -> None:
        """Hands out what arrives. Once that ends, or makes no sense, so does every stream."""
        pending = bytearray()
        try:
            for chunk in chunks:
                pending += chunk
                if not self._hand_out(pending):
                    break
        finally:
            self.is_cut = True
            for stream in list(self._streams.values()):
                stream.deliver(b"")

    def _hand_out(self, pending: bytearray) -> bool:
        while len(pending) >= _HEADER.size:
            number, size = _HEADER.unpack_from(pending)
            end = _HEADER.size + size
            if len(pending) < end:
                return bool(size <= _LONGEST)
            if size and number not in self._streams:
                threading.Thread(target=self._answered, args=(self._stream(number),), daemon=True).start()
            stream = self._streams[number] if size else self._streams.pop(number, None)
            if stream is not None:
                stream.deliver(bytes(pending[_HEADER.size : end]))
            del pending[:end]
        return True

    def _answered(self, stream: Stream) -> None:
        try:
            with suppress(OSError):
                self._answer(stream)
        finally:
            stream.finish()

    def _stream(self, number: int) -> Stream:
        def send(data: bytes) -> None:
            with self._sending:
                self._send(_HEADER.pack(number, len(data)) + data)

        stream = self._streams[number] = Stream(send)
        if self.is_cut:
            stream.deliver(b"")
        return stream
