"""Streams the rows of a `start_urls_file`."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from pdtbf.base.errors import ConfigError, require
from pdtbf.base.log import say
from pdtbf.base.secrets import redact_uri
from pdtbf.config.schema import Task, UrlFile
from pdtbf.config.url_layout import (
    BLANKS,
    Layout,
    find_layout,
    has_url,
    is_comment,
    layout_of,
    no_urls,
    split_rows,
    url_in,
)

HEAD_BYTES = 2**20
_MAX_LINE_CHARS = 2**20
_SAVE_AS_CSV = "save the sheet as CSV and name that file"
_ZIP = b"PK\x03\x04"
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file, or a workbook with a password; save it as a plain .xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it with gunzip",
    b"{\\rtf": "rich text; save it as plain text",
    b"%PDF": "a PDF; copy its URLs into a text file",
    b"<?xml": "XML; list a sitemap's URL under `sitemaps`, or put the URLs in a text file",
}
# Of lines that are neither blank nor comments.
_HEAD_LINES = 1000

# The URL, or the text that is none; whether it is one; and the carried cells.
UrlRow = tuple[str, bool, dict[str, str | None] | None]
# What each cell shows, and the same with a hyperlink's target in place of its label.
_Rows = Iterator[tuple[list[str], list[str]]]


class ListRow(NamedTuple):
    # Normalized. None if the row has none.
    url: str | None
    # Its URL's cell, as it was typed.
    written: str
    cells: list[str]


def url_file_of(task: Task) -> UrlFile | None:
    spec = task.start_urls_file
    return UrlFile(path=spec) if isinstance(spec, str) else spec


def check_url_file(spec: UrlFile) -> None:
    """Raises ConfigError for what is wrong with the file as a whole. Reads only its head."""
    UrlList(spec, head_only=True)


def read_url_file(spec: UrlFile) -> Iterator[UrlRow]:
    urls = UrlList(spec)
    return map(urls.as_start, urls)


class UrlList:
    """Its rows are those that are not titles, headers, comments or blank."""

    def __init__(self, spec: UrlFile, *, head_only: bool = False) -> None:
        self._rows: Callable[[], _Rows]
        # Whether the URLs' cells show something else, such as a name.
        self._has_labels = False
        try:
            with open(spec.path, "rb") as file:
                self._is_workbook = file.read(len(_ZIP)) == _ZIP
            self._layout = (self._open_workbook if self._is_workbook else self._open_text)(spec, head_only)
        except OSError as exc:
            raise ConfigError(f"cannot read {spec.path} ({exc.strerror}); check its path and permissions") from exc
        except (LookupError, UnicodeError) as exc:
            raise ConfigError(
                f"cannot read {spec.path} as {spec.encoding!r}; use an encoding such as windows-1252"
            ) from exc
        # A separator at the end of each line makes no column.
        self._width = len(_trimmed(self._layout.header))
        self._columns = self._layout.carry or self._every_column()

    def __iter__(self) -> Iterator[ListRow]:
        layout, is_text = self._layout, not self._is_workbook
        column, separator, header = layout.column, layout.separator or "", layout.header
        is_last = is_text and column == len(header) - 1 > 0
        for shown, row in islice(self._rows(), layout.leading_rows, None):
            cell = row[column] if column < len(row) else ""
            if is_last and len(row) > len(header):
                # No other column can own the extra cells: the URL has the separator in it, unquoted.
                cell, shown = separator.join(row[column:]).rstrip(separator + BLANKS), row[: len(header)]
            if column and is_text and is_comment(row):
                continue
            if url := url_in(cell):
                yield ListRow(url, cell, shown)
                continue
            cells = [each.strip(BLANKS) for each in row]
            is_note = is_comment(row) and (is_text or not any(cells[1:]))
            if any(each.strip(",;|") for each in cells) and not is_note and _trimmed(cells) != _trimmed(header):
                yield ListRow(None, cell, shown)

    def as_start(self, row: ListRow) -> UrlRow:
        if row.url is None:
            cells = (each.strip(BLANKS) for each in row.cells)
            return redact_uri(row.written.strip(BLANKS) or (self._layout.separator or "").join(cells)), False, None
        carried = self._layout.carry
        return row.url, True, {name: _value(row.cells, n) for name, n in carried.items()} if carried else None

    def values(self, row: ListRow) -> dict[str, str | None]:
        """Its carried cells or, if the config names none, all but its URL."""
        values = {name: _value(row.cells, n) for name, n in self._columns.items()}
        if not self._layout.carry:
            for n in chain(range(self._layout.margin), range(self._width, len(row.cells))):
                if (n != self._layout.column or self._has_labels) and (value := _value(row.cells, n)):
                    values[f"column_{n + 1}"] = value
        return values

    def _every_column(self) -> dict[str, int]:
        columns: dict[str, int] = {}
        for n, cell in enumerate(self._layout.header[: self._width]):
            if n >= self._layout.margin and (n != self._layout.column or self._has_labels):
                name = " ".join(cell.split())
                columns[name if name and name not in columns else f"column_{n + 1}"] = n
        return columns

    def _open_text(self, spec: UrlFile, head_only: bool) -> Layout:
        encoding = _encoding_of(spec, head_only=head_only)
        layout = find_layout(_head(_lines(spec.path, encoding)), spec)
        self._rows = lambda: ((row, row) for row in split_rows(_lines(spec.path, encoding), layout.separator))
        return layout

    def _open_workbook(self, spec: UrlFile, head_only: bool) -> Layout:
        if not spec.path.lower().endswith((".xlsx", ".xlsm")):
            raise ConfigError(f"{spec.path} is a zip archive or a spreadsheet that is not named .xlsx; {_SAVE_AS_CSV}")
        require("openpyxl", "xlsx", f"Reading {spec.path}")
        from pdtbf.config.url_workbook import sheet_names, sheet_rows

        heads = ((name, list(islice(sheet_rows(spec.path, name), _HEAD_LINES))) for name in sheet_names(spec.path))
        with_urls = ((name, head) for name, head in heads if any(has_url(row) for _, row in head))
        name, head = next(with_urls, ("", []))
        if not head:
            raise no_urls(spec, "")
        layout = layout_of([_trimmed([cell.strip(BLANKS) for cell in row]) for _, row in head], ",", spec)
        if not head_only and (other := next(with_urls, None)):
            remedy = "To read another, move it to the front."
            say(
                f"Only the sheet {name!r} of {spec.path} is read, though {other[0]!r} has URLs too. {remedy}",
                level="warning",
            )
        at = layout.column
        self._has_labels = any(at < len(row) and shown[at] != row[at] for shown, row in head)
        self._rows = partial(sheet_rows, spec.path, name)
        return layout


def _trimmed(cells: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    return cells[: max((n for n, cell in enumerate(cells, 1) if cell), default=0)]


def _value(row: list[str], column: int) -> str | None:
    """White space is collapsed, as in a field taken from a page."""
    return (" ".join(row[column].strip(BLANKS).split()) or None) if column < len(row) else None


def _encoding_of(spec: UrlFile, *, head_only: bool) -> str:
    import chardet

    with open(spec.path, "rb") as file:
        head = file.read(HEAD_BYTES)
        for magic, complaint in _NOT_TEXT.items():
            if head.startswith(magic):
                raise ConfigError(f"{spec.path} is {complaint}")
        if spec.encoding is not None:
            return spec.encoding
        # The first letter that tells encodings apart may be a million lines down.
        blocks = chain([head], () if head_only else iter(partial(file.read, HEAD_BYTES), b""))
        sample = next((block for block in blocks if not block.isascii()), head) + file.readline(HEAD_BYTES)
    found = chardet.detect(sample, max_bytes=2 * HEAD_BYTES, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    encoding = found if found and found != "ascii" else "utf-8"
    if not head_only and not encoding.lower().startswith("utf"):
        remedy = "If its URLs come out wrong, set start_urls_file.encoding, or save the file as UTF-8."
        say(f"{spec.path} is not UTF-8, and is read as {encoding}, which is a guess. {remedy}", level="warning")
    return encoding


def _lines(path: str, encoding: str) -> Iterator[str]:
    with open(path, encoding=encoding, errors="replace") as file:
        yield from iter(partial(file.readline, _MAX_LINE_CHARS), "")


def _head(lines: Iterator[str]) -> list[str]:
    head: list[str] = []
    chars = counted = 0
    for line in lines:
        head.append(line)
        chars += len(line)
        counted += not line.isspace() and not is_comment([line])
        if counted >= _HEAD_LINES or chars >= HEAD_BYTES:
            break
    return head
