"""Cutting a byte stream into messages: NUL-terminated JSON at first, length-prefixed msgpack once agreed."""

import struct

_LENGTH = struct.Struct("!I")
MAX_FRAME_BYTES = 256 * 2**20


class FrameTooLarge(Exception):
    def __init__(self, size: int, limit: int) -> None:
        super().__init__(f"a message of {size:,} bytes or more is over the limit of {limit:,}; send less at once")


def text_frame(payload: bytes) -> bytes:
    return payload + b"\0"


def binary_frame(payload: bytes) -> bytes:
    return _LENGTH.pack(len(payload)) + payload


class FrameDecoder:
    """Frames are taken one at a time, because the framing may change between two that arrive together."""

    def __init__(self, max_frame_bytes: int) -> None:
        self.max_frame_bytes = max_frame_bytes
        self.binary = False
        self._buffer = bytearray()
        # Where the search for a NUL resumes, so that a frame sent in small pieces is scanned once.
        self._scanned = 0

    @property
    def buffered_bytes(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> bytearray | None:
        buffer = self._buffer
        if self.binary:
            if len(buffer) < _LENGTH.size:
                return None
            start, size = _LENGTH.size, _LENGTH.unpack_from(buffer)[0]
            end = start + size
            whole = len(buffer) >= end
        else:
            nul = buffer.find(0, self._scanned)
            whole = nul >= 0
            start, size, end = 0, nul if whole else len(buffer), nul + 1
            self._scanned = 0 if whole else size
        if size > self.max_frame_bytes:
            raise FrameTooLarge(size, self.max_frame_bytes)
        if not whole:
            return None
        frame = buffer[start : start + size]
        del buffer[:end]
        return frame
