import datetime
import zipfile

import openpyxl
import pytest
import xlsxwriter

from pdtbf.base.errors import ConfigError
from pdtbf.config.schema import UrlFile
from pdtbf.config.url_file import UrlList, read_url_file

A, B = "https://shop.test/a", "https://shop.test/b"


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "list.xlsx")


def rows_of(path, **spec):
    urls = UrlList(UrlFile(path=path, **spec))
    return [(row.url, urls.values(row)) for row in urls]


def test_titles_blank_rows_and_typed_cells(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:D1", "Our shops, 2024", None)
        sheet.write_row("B3", ["Link", "Value"])
        cases = [
            (1001, None, "1001"),
            (0.1 + 0.2, None, "0.3"),
            (4006381333931, None, "4006381333931"),
            (1067, "00000", "01067"),
            (datetime.date(2024, 2, 1), "dd/mm/yy", "2024-02-01"),
            (datetime.datetime(2024, 2, 1, 9, 30), "m/d/yy h:mm", "2024-02-01T09:30:00"),
            (True, None, "TRUE"),
            ("two\r\nlines, 茶", None, "two lines, 茶"),
            (None, None, None),
        ]
        for n, (value, style, _) in enumerate(cases):
            sheet.write(3 + 2 * n, 1, f"{A}/{n}")
            sheet.write(3 + 2 * n, 2, value, book.add_format({"num_format": style or "General"}))
        sheet.write_formula("B30", '=LOWER("…")', None, B)
        sheet.write_formula("C30", "=1+1", None, 2)
    expected = [(f"{A}/{n}", {"value": case[2]}) for n, case in enumerate(cases)] + [(B, {"value": "2"})]
    assert [(url, carry) for url, _, carry in read_url_file(UrlFile(path=path, carry=("value",)))] == expected
    assert [values["Value"] for _, values in rows_of(path)] == [carry["value"] for _, carry in expected]


def test_hyperlinks(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["Tag", "#red", "b", "c", "d", "e", "f", "g"])
        sheet.write("B1", "Shop")
        sheet.write_url("B2", A, string="Acme")
        sheet.write_formula("B3", f'=HYPERLINK("{B}","Bolt")', None, "Bolt")
        sheet.write_url("B4", A, string="shop.test")
        sheet.write_url("B5", A, string="https://shop.te…")
        sheet.write_url("B6", A, string=B)
        sheet.write_url("B7", "mailto:ann@shop.test", string="Ann")
        sheet.write_formula("B8", "=NA()", None, "#N/A")
    assert [(url, values["Shop"]) for url, values in rows_of(path)] == [
        *((A, "Acme"), (B, "Bolt"), (A, "shop.test"), (A, "https://shop.te…"), (B, B)),
        *((None, "Ann"), (None, "#N/A")),
    ]


def test_a_hyperlink_that_a_formula_puts_together(path, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "draft.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["Id", 1, 2, 3, 4])
        sheet.write("B1", "Link")
        for cell, target in (
            ("B2", f'"{A}/" & $A2&"?x"'),
            ("B3", "0"),
            ("B4", f'"{A}/"&A2'),
            ("B5", f'"{A}/"&ABS(A5)'),
        ):
            sheet.write_formula(cell, f'=HYPERLINK({target},"see")', None, "see")
    # As Excel saves a formula that was filled down.
    with zipfile.ZipFile(tmp_path / "draft.xlsx") as draft, zipfile.ZipFile(path, "w") as archive:
        for name in draft.namelist():
            data = draft.read(name).replace(b'<f>HYPERLINK(0,"see")</f>', b'<f t="shared" si="0"/>')
            archive.writestr(name, data.replace(b"<f>", b'<f t="shared" ref="B2:B3" si="0">', 1))
    assert [url for url, _ in rows_of(path)] == [f"{A}/1?x", f"{A}/2?x", None, None]


def test_the_first_visible_sheet_with_urls_is_read_and_others_are_named(path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    for name, url in (("Old", B), ("Shops", A), ("More", B)):
        book.create_sheet(name).append([url, "x"])
    book["Old"].sheet_state = "hidden"
    book.save(path)
    assert rows_of(path) == [(A, {"column_2": "x"})]
    assert "'Shops'" in (said := capsys.readouterr().err) and "'More' has URLs too" in said


def test_a_workbook_that_is_empty_or_cut_short(path):
    openpyxl.Workbook().save(path)
    with pytest.raises(ConfigError, match="found no URL"):
        rows_of(path)
    with open(path, "r+b") as file:
        file.truncate(2000)
    with pytest.raises(ConfigError, match=r"is damaged.*save it again"):
        rows_of(path)


def test_a_margin_makes_no_column_and_loses_no_note(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "Our shops")
        sheet.write_row("C2", ["Name", "Link"])
        for row in range(2, 1200):
            sheet.write_row(row, 2, ["Ann", A])
        sheet.write_row(1200, 1, ["late", "Bob", B])
    assert rows_of(path) == [(A, {"Name": "Ann"})] * 1198 + [(B, {"Name": "Bob", "column_2": "late"})]
