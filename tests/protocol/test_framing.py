import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdtbf.protocol.framing import FrameDecoder, FrameTooLarge, binary_frame, text_frame


@given(
    texts=st.lists(st.binary(max_size=20).map(lambda data: data.replace(b"\0", b"")), min_size=1, max_size=5),
    binaries=st.lists(st.binary(max_size=20), max_size=5),
    cuts=st.sets(st.integers(0, 220)),
)
def test_messages_survive_any_split_or_joining_and_the_change_of_framing(texts, binaries, cuts):
    stream = b"".join([*map(text_frame, texts), *map(binary_frame, binaries)])
    decoder, frames = FrameDecoder(20), []
    for start, end in itertools.pairwise(sorted({0, len(stream), *cuts})):
        decoder.feed(stream[start:end])
        while (frame := decoder.take()) is not None:
            frames.append(frame)
            decoder.binary = len(frames) >= len(texts)
    assert (frames, decoder.buffered_bytes) == (texts + binaries, 0)


@pytest.mark.parametrize(("binary", "start"), [(False, b"x" * 11), (True, binary_frame(b"x" * 11)[:4])])
def test_an_oversized_frame_is_refused_before_it_has_all_arrived(binary, start):
    decoder = FrameDecoder(10)
    decoder.binary = binary
    decoder.feed(start)
    with pytest.raises(FrameTooLarge, match="limit of 10"):
        decoder.take()
