"""Reads a URL list as people type and save them: its cells, the URL in a cell, its separator, header and columns."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from pdtbf.base.errors import ConfigError
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import normalize, route_of
from pdtbf.base.wording import suggest
from pdtbf.config.schema import UrlFile

# Also the marks that come along unseen when text is pasted or files are joined.
BLANKS = " \t\r\n\x0b\x0c\0\x1a\xa0\u2007\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"

_SCHEME = re.compile(r"https?:", re.I)
_BARE_HOST = re.compile(
    r"(?:(?P<local>localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]+\])|(?:[\w-]+\.)+(?P<top>[^\W\d_]{2,}|xn--[\w-]+)\.?)"
    r"(?::\d+)?(?:[/?#]|$)",
    re.I,
)
# These end file names, and no domain.
_EXTENSION = re.compile(r"csv|tsv|txt|xlsx?|s?html?|php|aspx?|jsp|xml|json|pdf|docx?|jpe?g|png|gif|webp|svg", re.I)
_WRAPPED = re.compile(
    r"""=HYPERLINK\("([^"]*)".*|=?"(.*)",?|'(.*)',?|<(.*)>|\u201c(.*)\u201d|[-*\u2022]\s+(.*)""", re.I
)
_COMMENT = re.compile(r"\s+#.*")
# An order's number and a spreadsheet's error are values, though they start as a comment does.
_HASH_VALUE = re.compile(r"#(?:\d[\w-]*|N/A|NAME\?|[A-Z/0]+!)")
_SECOND_URL = re.compile(r"\s(?:https?://|www\.)", re.I)
_MAX_LINES_IN_CELL = 1000
_SEPARATORS = "\t;,|"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\s]*', re.I)
_URL_HEADER = re.compile(
    r"(?:(?:start|page|product)[ _-]?)?(?:url|uri|link)s?|href|loc|(?:web)?sites?|domains?|address|网址|链接", re.I
)
_WORD = re.compile(r"[^\W\d_][\w-]*")
_REST_OF_URL = re.compile(r"[=&?%]|/\D|/$|\.[a-z]{3,4}$|^_")
_NUMBERS_IN_QUERY = re.compile(r"\?.*=-?[\d.]+(?:[,;|]-?[\d.]+)+$")
Rows = list[list[str]]


def url_in(cell: str) -> str | None:
    """Normalized. None if the cell holds no URL, or several."""
    address = _address_in(cell)
    return address and normalize(address)


def route_in(cell: str) -> str:
    """What `url_in` leaves out, if it names a page of a single-page app."""
    return route_of(_address_in(cell) or "") if "#" in cell else ""


def _address_in(cell: str) -> str | None:
    text = cell.strip(BLANKS)
    if "\ufffd" in text:  # A byte that could not be decoded: this would be some other page's URL.
        return None
    if " " in text or not text.isprintable():
        text = _COMMENT.sub("", text)
        if not text.startswith(("-", "*", "\u2022", "=")) and _SECOND_URL.search(text):
            return None
    if text.startswith(("https://", "http://")):
        return text
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[wrapped.lastindex or 0].strip(BLANKS)
    if _SCHEME.match(text):
        return text
    text = text.removeprefix("//")
    bare = _BARE_HOST.match(text)
    if bare is None or _EXTENSION.fullmatch(bare["top"] or ""):
        return None
    # Certificates are seldom issued for an address or for localhost.
    return ("http://" if bare["local"] else "https://") + text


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
        if '"' not in line or (line.startswith("#") and is_comment(line.split(separator, 1))):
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


@dataclass(frozen=True, slots=True)
class Layout:
    # None: each line is one URL.
    separator: str | None
    # The rows above the first URL: titles and the header.
    leading_rows: int
    header: list[str]
    column: int
    carry: dict[str, int]
    # The empty columns to the left of the table.
    margin: int


def find_layout(lines: list[str], spec: UrlFile) -> Layout:
    separator = _separator(lines, spec)
    return layout_of(_rows(lines, separator), separator, spec)


def layout_of(rows: Rows, separator: str | None, spec: UrlFile) -> Layout:
    """`rows` are the first of the file, with their cells stripped."""
    column = _column(rows, spec)
    first = next((n for n, row in enumerate(rows) if not is_comment(row) and url_in(_cell(row, column))), None)
    if first is None:
        where = "" if spec.column is None else f" in column {spec.column!r}"
        raise no_urls(spec, where)
    header_at = _header_position(rows[:first], column, spec)
    header = [] if header_at is None else rows[header_at]
    # A row between a sure header and the first URL is data, and so is a URL gone wrong.
    if header_at is not None and (separator or _URL_HEADER.fullmatch(_name(header[column]))):
        first = header_at + 1
    while first and re.match(r"\S*(?::/|//)", _cell(rows[first - 1], column)):
        first -= 1
    if header_at is not None and header_at >= first:
        header = []
    carry = {name: _named(name, header, spec) for name in spec.carry}
    margin = next(n for n in range(column + 1) if any(_cell(row, n) for row in (header, *rows[first:])))
    return Layout(separator, first, header, column, carry, margin)


def is_comment(row: list[str]) -> bool:
    first = row[0].lstrip(BLANKS) if row else ""
    return first.startswith(("#", "// ", "```")) and not _HASH_VALUE.fullmatch(first.rstrip(BLANKS))


def _rows(lines: list[str], separator: str | None) -> Rows:
    return [[cell.strip(BLANKS) for cell in row] for row in split_rows(iter(lines), separator)]


def _cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _name(cell: str) -> str:
    return " ".join(cell.strip(BLANKS + "#\"'").replace("_", " ").casefold().split())


def has_url(row: list[str]) -> bool:
    return not is_comment(row) and any(map(url_in, row))


def _separator(lines: list[str], spec: UrlFile) -> str | None:
    if lines and (declared := _DECLARED.fullmatch(lines[0].strip("\r\n\ufeff"))):
        return declared[1]
    tables = {each: _rows(lines, each) for each in _SEPARATORS if any(each in line for line in lines)}
    scores = {each: _evidence(rows, each) for each, rows in tables.items()}
    best = max(scores, key=scores.__getitem__, default=None)
    if best is None or scores[best][0]:
        return best
    return next((each for each, rows in tables.items() if _splits_first_column(rows, each, spec)), None)


def _evidence(rows: Rows, separator: str) -> tuple[bool, bool, int, int]:
    """Whether this surely separates cells, and then what ranks it among others that do."""
    data = [row for row in rows if has_url(row)]
    if not data:
        return False, False, 0, 0
    width, agreeing = Counter(map(len, data)).most_common(1)[0]
    above = [row for row in rows[: rows.index(data[0])] if any(row)]
    named = any(len(row) > 1 and any(_URL_HEADER.fullmatch(_name(cell)) for cell in row) for row in above)
    headed = named or (width > 1 and any(len(row) == width and not is_comment(row) for row in above[-1:]))
    split = [row for row in data if len(row) > 1]
    # These cannot be one URL with the separator in it.
    certain = sum(
        separator == "\t"
        or not url_in(row[0])
        or not url_in(separator.join(row))
        or not any(row[1:])
        or any(" " in cell or cell.startswith(("http://", "https://")) for cell in row[1:])
        for row in split
    )
    is_table = 2 * len(split) > len(data) and (width > 1 or len(split) == len(data))
    sure = headed or (is_table and certain > 0 and (agreeing == len(data) or 2 * certain > len(split)))
    # A tab is never part of a URL.
    sure = sure or (separator == "\t" and bool(split))
    return sure, headed, agreeing if width > 1 else 0, -sum(separator in cell for row in data for cell in row)


def _splits_first_column(rows: Rows, separator: str, spec: UrlFile) -> bool:
    """`https://a.test/x,y` with no header: a URL and another cell, or one URL?"""
    data = [row for row in rows if has_url(row)]
    if not data or min(map(len, data)) < 2:
        return False
    if any(len(row) == 1 and _URL_HEADER.fullmatch(_name(row[0])) for row in rows):
        return False
    if spec.column is not None:
        return True
    if len(data) == 1 or len(set(map(len, data))) > 1:
        return False
    if all(_REST_OF_URL.search(row[-1]) or _NUMBERS_IN_QUERY.search(separator.join(row)) for row in data):
        return False
    if all(_WORD.fullmatch(row[1]) for row in data) and not all("?" in row[0] for row in data):
        return True
    raise ConfigError(
        f"in {spec.path}, {redact_uri(separator.join(data[0]))[:200]!r} may be one URL or several columns; "
        f"set `column: 1` to cut at {separator!r}, or add the first line `url` to keep lines whole"
    )


def _column(rows: Rows, spec: UrlFile) -> int:
    data = [row for row in rows if has_url(row)]
    if not data:
        raise no_urls(spec, "")
    wanted = spec.column
    if isinstance(wanted, str):
        header = next((row for row in rows if _name(wanted) in map(_name, row)), None)
        if header is not None or not wanted.isdecimal():
            return _named(wanted, header or max(rows[: rows.index(data[0])], key=_filled, default=[]), spec)
    if wanted is not None:
        width = max(map(len, data))
        if not 1 <= int(wanted) <= width:
            raise ConfigError(f"{spec.path} has no column {wanted}; give a number from 1 to {width}, or a header")
        return int(wanted) - 1
    counts = Counter(n for row in data for n, cell in enumerate(row) if url_in(cell))
    header = max(rows[: rows.index(data[0])], key=_filled, default=[])
    # In our own rows for a list, `_url` is empty wherever the page failed.
    if "_input_url" in header:
        return header.index("_input_url")
    if len(named := [n for n in counts if _URL_HEADER.fullmatch(_name(_cell(header, n)))]) == 1:
        return named[0]
    columns = sorted(n for n, count in counts.items() if 2 * count >= max(counts.values()))
    # A name such as "Shop.com" looks like a domain, so full URLs count for more.
    columns = [n for n in columns if any("://" in _cell(row, n) for row in data)] or columns
    if len(columns) > 1:
        names = ", ".join(repr(_cell(header, n) or n + 1) for n in columns[:10])
        raise ConfigError(
            f"{spec.path} has URLs in several columns ({names}); choose one, as in "
            f"`start_urls_file: {{path: ..., column: {columns[0] + 1}}}`, or put one URL on each line"
        )
    return columns[0]


def _filled(row: list[str]) -> tuple[bool, int]:
    return any(_URL_HEADER.fullmatch(_name(cell)) for cell in row), sum(map(bool, row))


def _header_position(above: Rows, column: int, spec: UrlFile) -> int | None:
    wanted = {_name(name) for name in (spec.column, *spec.carry) if isinstance(name, str)}

    def likeness(position: int) -> tuple[int, bool, bool, int]:
        row = above[position]
        named = bool(_URL_HEADER.fullmatch(_name(row[column])))
        return len(wanted.intersection(map(_name, row))), named, not is_comment(row), sum(map(bool, row))

    candidates = [n for n, row in enumerate(above) if _cell(row, column) and not _DECLARED.match(row[0] + ",")]
    return max(candidates, key=likeness, default=None)


def _named(name: str, header: list[str], spec: UrlFile) -> int:
    matches = [n for n, cell in enumerate(header) if cell == name]
    matches = matches or [n for n, cell in enumerate(header) if _name(cell) == _name(name)]
    if len(matches) > 1:
        raise ConfigError(f"{spec.path} has {len(matches)} columns named {name!r}; rename all but one")
    if not matches:
        remedy = suggest(name, [cell for cell in header if cell]) if any(header) else "add a header row that names it"
        raise ConfigError(f"{spec.path} has no column {name!r}; {remedy}")
    return matches[0]


def no_urls(spec: UrlFile, where: str) -> ConfigError:
    return ConfigError(
        f"found no URL{where} at the top of {spec.path}; "
        "it should be text, CSV or .xlsx, with one URL or domain a row, such as https://shop.example/path"
    )
