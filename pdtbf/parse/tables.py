"""`as: table` and `as: pairs`: a table or a definition list as data."""

from collections import Counter
from collections.abc import Iterator

from pdtbf.parse.element import Element
from pdtbf.parse.text import line_of

# Spans let a small table stand for a huge one.
MAX_CELLS = 1_000_000
_MAX_COLSPAN = 1000
_SECTIONS = ("thead", "tbody", "tfoot")


def table_of(element: Element) -> list[dict[str, str]] | None:
    """An object for each row under the header. A cell that spans is repeated in each place that it covers."""
    table = next(_outermost(element, ("table", *_SECTIONS)), None)
    if table is None:
        return None
    sections = [(section.tag, rows) for section, rows in _sections_of(table) if rows]
    rows = [(tag, cells) for tag, own in sections for cells in own]
    grid = [line for _, own in sections for line in _grid_of(own)]
    width = max(map(len, grid), default=0)
    if width * len(grid) > MAX_CELLS:
        raise ValueError(f"the table has over {MAX_CELLS:,} cells")
    start, end = _header_of(rows)
    names = _column_names(grid[start:end], width)
    return [{name: line.get(column, "") for column, name in enumerate(names)} for line in grid[end:]]


def _header_of(rows: list[tuple[str, list[Element]]]) -> tuple[int, int]:
    """Where the rows that name the columns start and end."""
    is_heading = [tag == "thead" or all(cell.tag == "th" for cell in cells) for tag, cells in rows]
    # A row of one cell above the names is a title.
    start = next((number for number, (_, cells) in enumerate(rows) if len(cells) > 1), 0)
    if start and not is_heading[start]:
        start = 0
    if not rows or is_heading[start]:
        in_head = sum(tag == "thead" for tag, _ in rows)
        return start, is_heading.index(False, start) if False in is_heading[start:] else max(start + 1, in_head)
    # Where each row has a heading of its own, the first is like the others, unless its corner is empty.
    heads_each_row = all(cells[0].tag == "th" for _, cells in rows) and line_of(rows[0][1][0])
    return 0, 0 if heads_each_row or len(rows) == 1 else 1


def pairs_of(element: Element) -> dict[str, str | list[str]] | None:
    """A name that comes more than once gets a list."""
    values: dict[str, list[str]] = {}
    for holder in _outermost(element, ("table", "dl", *_SECTIONS)):
        for written, value in _definitions(holder) if holder.tag == "dl" else _row_pairs(holder):
            if name := written.rstrip(":： "):
                values.setdefault(name, []).append(value)
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()} or None


def _children(element: Element, tags: tuple[str, ...]) -> list[Element]:
    return [child for child in element.children() if isinstance(child, Element) and child.tag in tags]


def _outermost(element: Element, tags: tuple[str, ...]) -> Iterator[Element]:
    stack = [element]
    while stack:
        if (item := stack.pop()).tag in tags:
            yield item
        else:
            stack += [child for child in reversed(item.children()) if isinstance(child, Element)]


def _sections_of(table: Element) -> Iterator[tuple[Element, list[list[Element]]]]:
    for section in (table, *_children(table, _SECTIONS)):
        yield section, [cells for row in _children(section, ("tr",)) if (cells := _children(row, ("td", "th")))]


def _span(cell: Element, name: str) -> int:
    written = (cell.attribute(name) or "").strip()
    return int(written) if written.isdecimal() and len(written) < 10 else 1


def _grid_of(rows: list[list[Element]]) -> list[dict[int, str]]:
    """Of one section, at whose end every span stops."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    filled = 0
    for number, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[number]:
                column += 1
            columns = range(column, column + min(_span(cell, "colspan") or 1, _MAX_COLSPAN))
            lines = grid[number : number + (_span(cell, "rowspan") or len(rows))]
            if (filled := filled + len(columns) * len(lines)) > MAX_CELLS:
                raise ValueError(f"the table has over {MAX_CELLS:,} cells")
            places = dict.fromkeys(columns, line_of(cell))
            for line in lines:
                line |= places
    return grid


def _column_names(header: list[dict[int, str]], width: int) -> list[str]:
    names: dict[str, None] = {}
    uses: Counter[str] = Counter()
    for column in range(width):
        parts = dict.fromkeys(filter(None, (line.get(column) for line in header)))
        name = stem = " ".join(parts) or f"column {column + 1}"
        while name in names:
            uses[stem] += 1
            name = f"{stem} {uses[stem] + 1}"
        names[name] = None
    return list(names)


def _row_pairs(table: Element) -> Iterator[tuple[str, str]]:
    """Rows of two cells, and rows in which a heading comes before each value."""
    rows = [cells for section, own in _sections_of(table) if section.tag != "thead" for cells in own]
    has_values = any(cell.tag == "td" for cells in rows for cell in cells)
    for cells in rows:
        tags = [cell.tag for cell in cells]
        if (len(cells) == 2 and not (has_values and "td" not in tags)) or tags == ["th", "td"] * (len(cells) // 2):
            yield from zip(map(line_of, cells[::2]), map(line_of, cells[1::2]), strict=True)


def _definitions(holder: Element) -> Iterator[tuple[str, str]]:
    names: list[str] = []
    has_value = False
    for item in _outermost(holder, ("dt", "dd")):
        if item.tag == "dt":
            names, has_value = [*(() if has_value else names), line_of(item)], False
        else:
            has_value, value = True, line_of(item)
            yield from ((name, value) for name in names)
