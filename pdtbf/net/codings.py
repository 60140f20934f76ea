"""Undoes a Content-Encoding, as forgivingly as a browser and never far past a limit.

Bodies are decoded whole, one at a time, so that a thousand transfers do not hold a thousand windows.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import deflate

MAX_CODINGS = 4
MAX_MEMBERS = 10_000

GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_DEFLATE_RATIO = 1032
# zlib copies whatever input it leaves unused, so it is fed in slices.
_INFLATE_SLICE_BYTES = 2**16
# zstandard cannot limit a call's output, but 4 bytes yield at most 128 KiB, so this yields 8 MiB.
ZSTD_SLICE_BYTES = 256


class CodingError(Exception):
    """The bytes are not what their Content-Encoding says."""


class Decoded(NamedTuple):
    # Longer than the limit if decoding stopped there.
    data: bytes
    # False if the stream stops before its end, or decoding stopped at the limit.
    whole: bool
    flaw: str | None = None


def parse_codings(header: str) -> list[str]:
    """The codings to undo, in that order. Unknown ones, such as "none" or "utf-8", mean nothing."""
    names = (name.strip() for name in reversed(header.lower().split(",")))
    return [name for name in names if name in _DECODERS]


def check_depth(codings: list[str]) -> None:
    if len(codings) > MAX_CODINGS:
        raise CodingError(f"the body is encoded {len(codings)} times; the limit is {MAX_CODINGS}")


def is_zlib_wrapped(data: bytes) -> bool:
    return len(data) >= 2 and data[0] & 0x8F == 8 and int.from_bytes(data[:2]) % 31 == 0


def starts_zstd_frame(data: bytes, at: int) -> bool:
    is_skippable_frame = data.startswith(b"\x2a\x4d\x18", at + 1)
    return is_skippable_frame or data.startswith(_ZSTD_MAGIC, at)


def decode(data: bytes, codings: list[str], limit: int) -> Decoded:
    check_depth(codings)
    whole, flaw = True, None
    for coding in codings:
        data, layer_whole, layer_flaw = _DECODERS[coding](data, limit)
        whole, flaw = whole and layer_whole, flaw or layer_flaw
    return Decoded(data, whole, flaw)


def _inflate(data: bytes, start: int, limit: int) -> tuple[bytes, int | None]:
    """Reads a bare deflate stream. Returns its content and where it ends, if it does."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    parts, room = [], limit + 1
    while start < len(data) and room > 0:
        piece = data[start : start + _INFLATE_SLICE_BYTES]
        start += len(piece)
        try:
            parts.append(inflater.decompress(piece, room))
        except zlib.error as exc:
            raise CodingError(f"the compressed body is corrupt ({exc})") from exc
        room -= len(parts[-1])
        if inflater.eof:
            return b"".join(parts), start - len(inflater.unused_data)
    return b"".join(parts), None


def _skip_gzip_header(data: bytes, start: int) -> int:
    flags = data[start + 3] if start + 3 < len(data) else 0
    at = start + 10
    if flags & 0x04:  # An extra field, led by its length.
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for text_flag in (0x08, 0x10):  # A file name and a comment, each ended by NUL.
        if flags & text_flag:
            at = data.find(b"\0", at) + 1 or len(data)
    return at + (2 if flags & 0x02 else 0)


def _sound_gzip(data: bytes, limit: int) -> bytes | None:
    """The content, if the body is one flawless member. libdeflate is three times as fast as zlib, but forgives nothing.

    It does not say where the stream ended. That was at the trailer if this fits the content and occurs only once.
    """
    trailer = data[-8:]
    checksum, size = int.from_bytes(trailer[:4], "little"), int.from_bytes(trailer[4:], "little")
    if not 0 < size <= min(limit, len(data) * _MAX_DEFLATE_RATIO):
        return None
    try:
        content = deflate.deflate_decompress(memoryview(data)[_skip_gzip_header(data, 0) : -8], size)
    except deflate.DeflateError:
        return None
    is_sound = len(content) == size and deflate.crc32(content) == checksum and data.find(trailer) == len(data) - 8
    return bytes(content) if is_sound else None


def gunzip(data: bytes, limit: int, *, checks_sums: bool = False) -> Decoded:
    if not (GZIP_MAGIC + b"\x08").startswith(data[: 3 if checks_sums else 2]):
        raise CodingError("the body is labelled gzip but is not")
    if (content := _sound_gzip(data, limit)) is not None:
        return Decoded(content, True)
    # The wrapper is read here because zlib cannot tell a cut trailer from cut content. Browsers skip
    # the checksum of a Content-Encoding.
    parts, at = [], 0
    for _ in range(MAX_MEMBERS):
        part, end = _inflate(data, _skip_gzip_header(data, at), limit)
        parts.append(part)
        limit -= len(part)
        if end is None or limit < 0:
            return Decoded(b"".join(parts), False)
        at = end + 8
        if checks_sums and data[end : end + 4] != zlib.crc32(part).to_bytes(4, "little"):
            raise CodingError("its checksum is wrong")
        if not data.startswith(GZIP_MAGIC, at):
            flaw = None if at == len(data) else "gzip_trailer_cut" if at > len(data) else "junk_after_body"
            return Decoded(b"".join(parts), True, flaw)
    raise CodingError(f"the gzip body has over {MAX_MEMBERS} members")


def _deflate(data: bytes, limit: int) -> Decoded:
    if data.startswith(GZIP_MAGIC):
        return gunzip(data, limit)
    content, end = _inflate(data, 2 if is_zlib_wrapped(data) else 0, limit)
    return Decoded(content, end is not None)


def _brotli(data: bytes, limit: int) -> Decoded:
    import brotli

    decoder = brotli.Decompressor()
    parts: list[bytes] = []
    size = 0
    try:
        while size <= limit and not decoder.is_finished():
            part = decoder.process(b"" if parts else data, output_buffer_limit=2**20)
            if not part:
                break
            parts.append(part)
            size += len(part)
    except brotli.error as exc:
        raise CodingError("the brotli body is corrupt") from exc
    return Decoded(b"".join(parts), decoder.is_finished())


def _zstd(data: bytes, limit: int) -> Decoded:
    import zstandard

    context = zstandard.ZstdDecompressor()
    parts: list[bytes] = []
    at = size = 0
    for _ in range(MAX_MEMBERS):
        frame = context.decompressobj()
        while not frame.eof:
            if at >= len(data) or size > limit:
                return Decoded(b"".join(parts), False)
            piece = data[at : at + ZSTD_SLICE_BYTES]
            at += len(piece)
            try:
                parts.append(frame.decompress(piece))
            except zstandard.ZstdError as exc:
                raise CodingError(f"the zstd body is corrupt ({exc})") from exc
            size += len(parts[-1])
        at -= len(frame.unused_data)
        if not starts_zstd_frame(data, at):
            return Decoded(b"".join(parts), True, "junk_after_body" if at < len(data) else None)
    raise CodingError(f"the zstd body has over {MAX_MEMBERS} frames")


_DECODERS: dict[str, Callable[[bytes, int], Decoded]] = {
    "gzip": gunzip,
    "x-gzip": gunzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
