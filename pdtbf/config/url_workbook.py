"""The cells of an Excel workbook as text, a row at a time. Needs the `xlsx` extra."""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.packaging.relationship import get_dependents
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from pdtbf.base.errors import ConfigError

# All but the sheets is read into memory, the cells' texts above all.
MAX_PART_BYTES = 256 * 2**20
# Twice the rows of a sheet.
MAX_LINKS = 2**21
_BLOCK_BYTES = 2**20
_FORMULA = re.compile(r'\s*HYPERLINK\(\s*"((?:[^"]|"")*)"\s*[,)]', re.I)
_MAY_LINK = re.compile(rb"hyperlink", re.I)
_WEB = re.compile(r"\s*https?://", re.I)
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"

# What each cell shows, and the same with a hyperlink's target in place of its label.
SheetRow = tuple[list[str], list[str]]


def sheet_names(path: str) -> list[str]:
    """Of the sheets that are not hidden."""
    with _opened(path) as (book, _):
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_rows(path: str, name: str) -> Iterator[SheetRow]:
    with _opened(path) as (book, archive):
        sheet = book[name]
        links = _links(archive, sheet._worksheet_path)
        # Some programs state a size that is too small.
        sheet.reset_dimensions()
        rows, number = sheet.iter_rows(), 0
        while (cells := _quietly(partial(next, rows, None))) is not None:
            number += 1
            shown = list(map(_text, cells))
            yield shown, [_target(text, links.get((number, n))) for n, text in enumerate(shown, 1)] if links else shown


@contextmanager
def _opened(path: str) -> Iterator[tuple[Any, ZipFile]]:
    try:
        # Given a name, openpyxl would go by its extension.
        with open(path, "rb") as file, ZipFile(path) as archive:
            if any(each.file_size > MAX_PART_BYTES for each in archive.infolist() if "sheets/" not in each.filename):
                raise ConfigError(f"{path} holds over {MAX_PART_BYTES >> 20} MB of text; save the sheet as CSV")
            load = partial(load_workbook, file, read_only=True, data_only=True, keep_links=False)
            with closing(_quietly(load)) as book:
                yield book, archive
    except (ConfigError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        # A damaged file surfaces as whatever error the zip or XML reader meets first.
        raise ConfigError(
            f"{path} is damaged, or is no .xlsx workbook ({str(error)[:100]}); "
            "save it again as .xlsx, or save the sheet as CSV and name that file"
        ) from error


def _quietly(call: Any) -> Any:
    """openpyxl warns of styles and extensions that it would lose on saving."""
    with warnings.catch_warnings(action="ignore"):
        return call()


def _links(archive: ZipFile, part: str) -> dict[tuple[int, int], str]:
    """By row and column. openpyxl gives these only for a sheet that is wholly in memory."""
    with archive.open(part) as xml:
        # Reading on to a tag's end keeps the word in one block.
        blocks = iter(lambda: xml.read(_BLOCK_BYTES) + xml.readline(100), b"")
        if not any(map(_MAY_LINK.search, blocks)):
            return {}
    folder, _, name = part.rpartition("/")
    relations = get_dependents(archive, at) if (at := f"{folder}/_rels/{name}.rels") in archive.namelist() else ()
    targets = {each.Id: each.Target for each in relations}
    links: dict[tuple[int, int], str] = {}
    with archive.open(part) as xml:
        for _, element in iterparse(xml):
            tag, cells, target = element.tag.rpartition("}")[2], None, None
            if tag == "c" and (formula := _FORMULA.match(element.findtext("{*}f") or "")):
                cells, target = element.get("r"), formula[1].replace('""', '"')
            elif tag == "hyperlink" and (target := targets.get(element.get(_RELATION))):
                # Excel keeps a URL's fragment apart.
                cells, target = element.get("ref"), f"{target}#{element.get('location', '')}".removesuffix("#")
            elif tag == "row":
                element.clear()
            if cells and target and _WEB.match(target):
                left, top, right, bottom = (each or 0 for each in range_boundaries(cells))
                if len(links) + (right - left + 1) * (bottom - top + 1) > MAX_LINKS:
                    raise ValueError(f"over {MAX_LINKS:,} cells have hyperlinks")
                links |= {(row, column): target for row in range(top, bottom + 1) for column in range(left, right + 1)}
    return links


def _target(shown: str, link: str | None) -> str:
    """A whole URL that the cell shows wins, because typing over a cell leaves its old link in place."""
    is_whole = _WEB.match(shown) and not shown.rstrip().endswith(("...", "…"))
    return shown if link is None or is_whole else link


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value or "").encode("utf-8", "replace").decode()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, int | float):
        text = str(value) if isinstance(value, int) else f"{value:.15g}"
        # A postcode's leading zeros are in its format.
        return text.zfill(len(style)) if re.fullmatch("0+", style := cell.number_format or "") else text
    return str(value)
