"""Streams the rows of a `start_urls_file`."""

from collections.abc import Iterator
from itertools import islice

from pdtbf.config.redact import redact_uri
from pdtbf.config.schema import Task, UrlFile
from pdtbf.config.text_table import HEAD_BYTES, find_codec, read_lines, split_rows
from pdtbf.config.url_cells import BLANKS, url_in
from pdtbf.config.url_layout import Layout, find_layout, is_comment
from pdtbf.errors import ConfigError

# Of lines that are neither blank nor comments.
_HEAD_LINES = 1000

# The URL, or the text that is none; whether it is one; and the carried cells.
UrlRow = tuple[str, bool, dict[str, str | None] | None]


def url_file_of(task: Task) -> UrlFile | None:
    spec = task.start_urls_file
    return UrlFile(path=spec) if isinstance(spec, str) else spec


def check_url_file(spec: UrlFile) -> None:
    """Raises ConfigError for what is wrong with the file as a whole. Reads only its head."""
    _inspect(spec, head_only=True)


def read_url_file(spec: UrlFile) -> Iterator[UrlRow]:
    codec, layout = _inspect(spec, head_only=False)
    column, separator, header, carried = layout.column, layout.separator or "", layout.header, layout.carry.items()
    is_last = column == len(header) - 1 > 0
    for row in islice(split_rows(read_lines(spec.path, codec), layout.separator), layout.leading_rows, None):
        cell = row[column] if column < len(row) else ""
        if is_last and len(row) > len(header):
            # No other column can own the extra cells: the URL has the separator in it, unquoted.
            cell = separator.join(row[column:]).rstrip(separator + BLANKS)
        if column and is_comment(row):
            continue
        if url := url_in(cell):
            carry = {name: _value(row, n) for name, n in carried} if carried else None
            yield url, True, carry
            continue
        cells = [each.strip(BLANKS) for each in row]
        if any(each.strip(",;|") for each in cells) and not is_comment(row) and cells != header:
            yield redact_uri(cell.strip(BLANKS) or separator.join(cells)), False, None


def _value(row: list[str], column: int) -> str | None:
    """White space is collapsed, as in a field taken from a page."""
    return (" ".join(row[column].strip(BLANKS).split()) or None) if column < len(row) else None


def _inspect(spec: UrlFile, *, head_only: bool) -> tuple[str, Layout]:
    try:
        codec = find_codec(spec.path, head_only=head_only)
        return codec, find_layout(_head(read_lines(spec.path, codec)), spec)
    except OSError as exc:
        raise ConfigError(f"cannot read {spec.path} ({exc.strerror}); check its path and permissions") from exc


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
