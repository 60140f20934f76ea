"""The cells of an Excel workbook as text, a row at a time. Needs the `xlsx` extra."""

import datetime
import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice, product
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.packaging.relationship import get_dependents
from openpyxl.utils.cell import column_index_from_string, coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from pdtbf.base.errors import ConfigError

# All but the sheets is read into memory, the cells' texts above all.
MAX_PART_BYTES = 256 * 2**20
# Twice the rows of a sheet.
MAX_LINKS = 2**21
_BLOCK_BYTES = 2**20
# A formula is saved with its label alone. Its target is worked out if that only joins texts and cells of its own row.
_TERM = re.compile(r'"((?:[^"]|"")*+)"|\$?([A-Z]{1,3})(\d+)')
_FORMULA = re.compile(rf"\s*HYPERLINK\(((?:\s*(?:{_TERM.pattern})\s*&?)++)[,)]")
_MAY_LINK = re.compile(rb"hyperlink", re.I)
_WEB = re.compile(r"\s*https?://", re.I)
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"

# What each cell shows, and the same with a hyperlink's target in place of its label.
SheetRow = tuple[list[str], list[str]]
# A hyperlink's target, as texts and the numbers of columns.
_Terms = tuple[str | int, ...]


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
            yield shown, [_target(shown, n, links.get((number, n + 1))) for n in range(len(shown))] if links else shown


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


def _links(archive: ZipFile, part: str) -> dict[tuple[int, int], _Terms]:
    """By row and column. openpyxl gives these only for a sheet that is wholly in memory."""
    with archive.open(part) as xml:
        # Reading on to a tag's end keeps the word in one block.
        blocks = iter(lambda: xml.read(_BLOCK_BYTES) + xml.readline(100), b"")
        if not any(map(_MAY_LINK.search, blocks)):
            return {}
    folder, _, name = part.rpartition("/")
    relations = get_dependents(archive, at) if (at := f"{folder}/_rels/{name}.rels") in archive.namelist() else ()
    targets = {each.Id: each.Target for each in relations}
    links: dict[tuple[int, int], _Terms] = {}
    # A formula that was filled down is written once, under a number.
    filled: dict[tuple[str, int], _Terms] = {}
    with archive.open(part) as xml:
        for _, element in iterparse(xml):
            tag = element.tag.rpartition("}")[2]
            if tag == "c" and (formula := element.find("{*}f")) is not None and element.get("r"):
                row, column = coordinate_to_tuple(element.attrib["r"])
                shared = (formula.get("si", ""), column)
                if terms := _terms(formula.text, row) if formula.text else filled.get(shared):
                    links[row, column] = terms
                    if "si" in formula.attrib:
                        filled[shared] = terms
            elif tag == "hyperlink" and (target := targets.get(element.get(_RELATION))):
                left, top, right, bottom = (each or 0 for each in range_boundaries(element.attrib["ref"]))
                # Excel keeps a URL's fragment apart.
                terms = (f"{target}#{element.get('location', '')}".removesuffix("#"),)
                cells = product(range(top, bottom + 1), range(left, right + 1))
                links |= dict.fromkeys(islice(cells, MAX_LINKS + 1), terms)
            elif tag == "row":
                element.clear()
            if len(links) > MAX_LINKS:
                raise ConfigError(f"{archive.filename} has over {MAX_LINKS:,} hyperlinks in a sheet; remove some")
    return links


def _terms(formula: str, row: int) -> _Terms | None:
    found = _TERM.findall(call[1]) if (call := _FORMULA.match(formula)) else []
    if any(number and int(number) != row for _, _, number in found):
        return None
    return tuple(column_index_from_string(name) if name else text.replace('""', '"') for text, name, _ in found)


def _target(shown: list[str], column: int, terms: _Terms | None) -> str:
    """A whole URL that the cell shows wins, because typing over a cell leaves its old link in place."""
    label = shown[column]
    if not terms or (_WEB.match(label) and not label.rstrip().endswith(("...", "…"))):
        return label
    link = "".join(each if isinstance(each, str) else "".join(shown[each - 1 : each]) for each in terms)
    return link if _WEB.match(link) else label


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
