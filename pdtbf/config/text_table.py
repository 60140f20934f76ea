"""A text file's lines and cells, whatever saved it."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import islice

from frostwork import encoding as whatwg

from pdtbf.errors import ConfigError

HEAD_BYTES = 2**20
_MAX_LINE_CHARS = 2**20
_MAX_LINES_IN_CELL = 1000
_SAMPLE_LINES = 500

_SAVE_AS_CSV = "save the sheet as CSV and name that file"
_NOT_TEXT = {
    b"PK\x03\x04": f"a spreadsheet (.xlsx, .ods) or a zip archive; {_SAVE_AS_CSV}",
    b"\xd0\xcf\x11\xe0": f"an Excel or Word file; {_SAVE_AS_CSV}",
    b"\x1f\x8b": "compressed; unpack it with gunzip",
    b"{\\rtf": "rich text; save it as plain text",
    b"%PDF": "a PDF; copy its URLs into a text file",
    b"<?xml": "XML; list a sitemap's URL under `sitemaps`, or put the URLs in a text file",
}
# UTF-32 first: its little-endian mark begins with UTF-16's.
_BOMS = {
    b"\xff\xfe\0\0": "utf-32",
    b"\0\0\xfe\xff": "utf-32",
    b"\xff\xfe": "utf-16",
    b"\xfe\xff": "utf-16",
    b"\xef\xbb\xbf": "utf-8-sig",
}


def read_lines(path: str, codec: str) -> Iterator[str]:
    with open(path, encoding=codec, errors="replace") as file:
        yield from iter(partial(file.readline, _MAX_LINE_CHARS), "")


def find_codec(path: str, *, head_only: bool) -> str:
    with open(path, "rb") as file:
        block = file.read(HEAD_BYTES)
        for magic, complaint in _NOT_TEXT.items():
            if block.startswith(magic):
                raise ConfigError(f"{path} is {complaint}")
        for mark, codec in _BOMS.items():
            if block.startswith(mark):
                return codec
        if block.count(0) > len(block) // 8:
            return "utf-16-le" if block[1::2].count(0) > block[::2].count(0) else "utf-16-be"
        # The first letter that tells encodings apart may be a million lines down.
        while block and block.isascii() and not head_only:
            block = file.read(HEAD_BYTES)
        block += file.readline(HEAD_BYTES)
    sample = list(islice((line for line in block.splitlines() if not line.isascii()), _SAMPLE_LINES))
    # One damaged line does not make a UTF-8 file something else.
    if 2 * sum("\ufffd" in line.decode("utf-8", "replace") for line in sample) <= len(sample):
        return "utf-8"
    return whatwg.codec_name(whatwg.autodetect_encoding(b"\n".join(sample) + b"\n")) or "cp1252"


def split_rows(lines: Iterator[str], separator: str | None) -> Iterator[list[str]]:
    """One list of cells a row. Unlike in `csv.reader`, a quote left open spoils no row but its own."""
    if separator is None:
        for line in lines:
            yield [line]
        return
    dialect = csv.reader((), delimiter=separator, skipinitialspace=True, strict=True).dialect
    ahead: deque[str] = deque()

    def lines_from(first: str) -> Iterator[str]:
        yield first
        for position in range(_MAX_LINES_IN_CELL):
            if position == len(ahead):
                if not (following := next(lines, "")):
                    return
                ahead.append(following)
            yield ahead[position]

    while line := (ahead.popleft() if ahead else next(lines, "")):
        if '"' not in line or line.startswith("#"):
            yield line.split(separator)
            continue
        reader = csv.reader(lines_from(line), dialect)
        try:
            cells = next(reader)
        except csv.Error:
            cells = _split_sloppy(line, separator)
        else:
            for _ in range(reader.line_num - 1):
                ahead.popleft()
        yield cells


def _split_sloppy(line: str, separator: str) -> list[str]:
    if line.count('"') % 2 == 0 and len(line) < csv.field_size_limit():
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip().strip('"') for cell in line.split(separator)]
