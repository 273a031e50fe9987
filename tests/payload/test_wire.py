"""Streams that share a pair of pipes."""

from itertools import zip_longest

from hypothesis import given, settings
from hypothesis import strategies as st

from repro.payload.wire import Wire


@settings(max_examples=40)
@given(st.lists(st.lists(st.binary(max_size=20), max_size=4), max_size=4), st.integers(1, 30))
def test_each_stream_arrives_whole_however_they_are_mixed_and_cut(writes, size):
    sent = bytearray()
    sender, receiver = (Wire(sent.extend, lambda _: None, is_host=True) for _ in range(2))
    pairs = [(sender.open(), receiver.open()) for _ in writes]
    for pieces in zip_longest(*writes, fillvalue=b""):
        for (stream, _), piece in zip(pairs, pieces, strict=True):
            stream.write(piece)
    receiver.listen(bytes(sent[start : start + size]) for start in range(0, len(sent), size))
    assert [stream.readall() for _, stream in pairs] == [b"".join(pieces) for pieces in writes]


def test_text_in_place_of_frames_ends_every_stream():
    wire = Wire(lambda _: None, lambda _: None, is_host=True)
    stream = wire.open()
    wire.listen(iter(lambda: b"Traceback (most recent call last)", None))
    assert (stream.readall(), wire.open().readall(), wire.is_cut) == (b"", b"", True)
