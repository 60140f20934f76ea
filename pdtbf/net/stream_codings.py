"""Undoes a Content-Encoding piece by piece, for a body that is never held whole. Nothing cut short is forgiven."""

import zlib
from collections.abc import Iterator
from typing import Any, Protocol

from pdtbf.net.codings import GZIP_MAGIC, ZSTD_SLICE_BYTES, CodingError, check_depth, is_zlib_wrapped, starts_zstd_frame

_PIECE_BYTES = 2**18
# RFC 9659 allows no more in HTTP, and a window is memory that the download holds to its end.
_ZSTD_WINDOW_BYTES = 8 * 2**20
# Enough to tell what a stream is, and no whole stream is shorter.
_MAGIC_BYTES = 4


class _Layer(Protocol):
    @property
    def is_whole(self) -> bool: ...

    def pieces(self, data: bytes) -> Iterator[bytes]:
        """What the next bytes expand to. Each step does little work, so a piece may be empty."""


class _Inflater:
    def __init__(self, is_gzip: bool) -> None:
        self._is_gzip = is_gzip
        self._member: Any = None
        self._held = b""
        self._is_at_junk = False

    @property
    def is_whole(self) -> bool:
        starts_another = self._is_gzip and self._held and not self._is_at_junk
        return self._member is not None and self._member.eof and not starts_another

    def pieces(self, data: bytes) -> Iterator[bytes]:
        data, self._held = self._held + data, b""
        piece = b""
        while (data or len(piece) == _PIECE_BYTES) and not self._is_at_junk:
            if self._member is None or self._member.eof:
                if len(data) < len(GZIP_MAGIC) and (self._member is None or GZIP_MAGIC.startswith(data)):
                    self._held = data
                    return
                if self._member is not None and not (self._is_gzip and data.startswith(GZIP_MAGIC)):
                    self._is_at_junk = True
                    return
                self._is_gzip = self._is_gzip or data.startswith(GZIP_MAGIC)
                self._member = zlib.decompressobj(31 if self._is_gzip else 15 if is_zlib_wrapped(data) else -15)
            try:
                piece = self._member.decompress(data, _PIECE_BYTES)
            except zlib.error as exc:
                raise CodingError(f"the compressed body is corrupt ({exc})") from exc
            data = self._member.unused_data if self._member.eof else self._member.unconsumed_tail
            yield piece


class _GzipFile:
    """Some servers call a .gz file's own compression a Content-Encoding, and others compress the file once more."""

    def __init__(self) -> None:
        self._inflater = _Inflater(is_gzip=True)
        self._start = b""
        self._is_twice: bool | None = None

    @property
    def is_whole(self) -> bool:
        return self._is_twice is False or self._inflater.is_whole

    def pieces(self, data: bytes) -> Iterator[bytes]:
        if self._is_twice is None:
            data = self._start = self._start + data
            probe = _Inflater(is_gzip=True)
            inner = next(filter(None, probe.pieces(data[:_PIECE_BYTES])), b"")
            if len(inner) < len(GZIP_MAGIC) and not probe.is_whole and len(data) < _PIECE_BYTES:
                return
            self._is_twice, self._start = inner.startswith(GZIP_MAGIC), b""
        yield from self._inflater.pieces(data) if self._is_twice else (data,)


class _Brotli:
    def __init__(self) -> None:
        import brotli

        self._decoder, self._error = brotli.Decompressor(), brotli.error

    @property
    def is_whole(self) -> bool:
        return bool(self._decoder.is_finished())

    def pieces(self, data: bytes) -> Iterator[bytes]:
        try:
            while piece := self._decoder.process(data, output_buffer_limit=_PIECE_BYTES):
                yield piece
                data = b""
                if self.is_whole:
                    return
        except self._error as exc:
            raise CodingError("the brotli body is corrupt") from exc


class _Zstd:
    def __init__(self) -> None:
        import zstandard

        self._context = zstandard.ZstdDecompressor(max_window_size=_ZSTD_WINDOW_BYTES)
        self._error = zstandard.ZstdError
        self._frame = self._context.decompressobj()
        self._held = b""
        self._is_at_junk = False

    @property
    def is_whole(self) -> bool:
        return self._frame.eof and not self._held

    def pieces(self, data: bytes) -> Iterator[bytes]:
        data, self._held, at = self._held + data, b"", 0
        while at < len(data) and not self._is_at_junk:
            if self._frame.eof:
                if len(data) - at < _MAGIC_BYTES:
                    self._held = data[at:]
                    return
                if not starts_zstd_frame(data, at):
                    self._is_at_junk = True
                    return
                self._frame = self._context.decompressobj()
            part = data[at : at + ZSTD_SLICE_BYTES]
            try:
                piece = self._frame.decompress(part)
            except self._error as exc:
                raise CodingError(f"the zstd body is corrupt ({exc})") from exc
            at += len(part) - len(self._frame.unused_data)
            yield piece


class TooLargeError(Exception):
    pass


class StreamDecoder:
    def __init__(self, codings: list[str], limit: int, *, is_gzip_file: bool = False) -> None:
        check_depth(codings)
        self._layers: list[_Layer] = [
            _Brotli() if coding == "br" else _Zstd() if coding == "zstd" else _Inflater(coding != "deflate")
            for coding in codings
        ]
        if is_gzip_file and codings in (["gzip"], ["x-gzip"]):
            self._layers = [_GzipFile()]
        # Compression adds a little to what it cannot shrink. Beyond that, a layer is padding without end.
        self._room = [limit * 17 // 16 + 1024] * len(codings) + [limit]

    @property
    def is_whole(self) -> bool:
        return all(layer.is_whole for layer in self._layers)

    def pieces(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        """Raises CodingError, or TooLargeError instead of giving a byte past the limit."""
        self._room[depth] -= len(data)
        if self._room[depth] < 0:
            raise TooLargeError
        if depth == len(self._layers) or not data:
            yield data
            return
        for piece in self._layers[depth].pieces(data):
            yield from self.pieces(piece, depth + 1)
        yield b""
