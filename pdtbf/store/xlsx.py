"""Records as an Excel workbook, a row at a time. Needs the `xlsx` extra."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell

from pdtbf.base.errors import PdtbfError
from pdtbf.base.log import say
from pdtbf.base.wording import counted

# Excel's own limits. The header takes a row, and a character beyond the Basic Multilingual Plane counts twice.
MAX_RECORDS = 1_048_575
MAX_COLUMNS = 16_384
MAX_CELL_CHARS = 32_767
# Excel keeps 15 digits, and would round a longer id.
_MAX_EXACT = 10**15
_CUT_MARK = "[…]"
_OTHER_FORMATS = "export to .csv, .jsonl or .parquet"


def within_the_limits(records: Iterable[dict[str, Any]]) -> Iterable[dict[str, Any]]:
    for position, record in enumerate(records):
        if position == MAX_RECORDS:
            raise PdtbfError(f"A sheet of Excel holds {MAX_RECORDS:,} records, and there are more; {_OTHER_FORMATS}.")
        yield record


def write_workbook(names: list[str], lines: Iterable[bytes], file: BinaryIO) -> None:
    if len(names) > MAX_COLUMNS:
        raise PdtbfError(
            f"A sheet of Excel holds {MAX_COLUMNS:,} columns, and the records have {len(names):,}; {_OTHER_FORMATS}."
        )
    # Beside the output, because the system's temporary folder may be held in memory.
    with tempfile.TemporaryDirectory(prefix=".pdtbf-export-", dir=Path(file.name).parent) as folder:
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        sheet = _Sheet(book, names)
        for row, record in enumerate(map(msgspec.json.decode, lines), 1):
            for column, name in enumerate(names):
                sheet.put(row, column, record.get(name))
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
    if sheet.cut:
        say(
            f"Cut {counted(sheet.cut, 'cell')} to Excel's limit of {MAX_CELL_CHARS:,} characters, first "
            f"{sheet.first_cut}. Each ends in {_CUT_MARK}. For the whole text, {_OTHER_FORMATS}.",
            level="warning",
        )


class _Sheet:
    def __init__(self, book: Any, names: list[str]) -> None:
        self._sheet = book.add_worksheet("Records")
        # With this format a cell stays text even after someone has edited it.
        self._text = book.add_format({"num_format": "@"})
        self._whole = book.add_format({"num_format": "0"})
        self.cut = 0
        self.first_cut = ""
        self._sheet.freeze_panes(1, 0)
        self._sheet.set_column(0, max(len(names) - 1, 0), 20)
        bold = book.add_format({"num_format": "@", "bold": True})
        for column, name in enumerate(names):
            self._put_text(0, column, name, bold)

    def put(self, row: int, column: int, value: object) -> None:
        if isinstance(value, str):
            self._put_text(row, column, value, self._text)
        elif isinstance(value, bool):
            self._sheet.write_boolean(row, column, value)
        elif isinstance(value, float):
            self._sheet.write_number(row, column, value)
        elif isinstance(value, int) and abs(value) < _MAX_EXACT:
            self._sheet.write_number(row, column, value, self._whole)
        elif value is not None:
            self._put_text(row, column, msgspec.json.encode(value).decode(), self._text)

    def _put_text(self, row: int, column: int, text: str, style: Any) -> None:
        if 2 * len(text) > MAX_CELL_CHARS and len(units := text.encode("utf-16-le")) > 2 * MAX_CELL_CHARS:
            text = units[: 2 * (MAX_CELL_CHARS - len(_CUT_MARK))].decode("utf-16-le", "ignore") + _CUT_MARK
            self.cut += 1
            self.first_cut = self.first_cut or xl_rowcol_to_cell(row, column)
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy such a string into the sheet as XML. In pieces, it is escaped.
            self._sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            self._sheet.write_string(row, column, text, style)
