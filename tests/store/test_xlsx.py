import zipfile

import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from pdtbf.base.errors import PdtbfError
from pdtbf.store import xlsx
from pdtbf.store.export import export


@pytest.fixture
def written(tmp_path):
    def written(records):
        assert export(records, str(tmp_path / "out.xlsx")) == len(records)
        assert [path.name for path in tmp_path.iterdir()] == ["out.xlsx"]
        return list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows())

    return written


def test_text_stays_text(written, tmp_path):
    texts = [
        *("=1+1", "{=A1}", "+1", "@SUM(A1)", "#N/A", "007", "1e5", "2024-01-02", "TRUE", "https://shop.test/"),
        *("mailto:a@shop.test", " edges ", "two\nlines", "bell\x07\0\uffff", "_x0041_", "茶 🍵 <&>"),
        *("<r>x</r>", '<r><t>x</t></r></is></c><c r="B2"><f>1+1</f></c><c><is><r></r>'),
    ]
    cells = [cell for row in written([{"=name": text} for text in texts]) for cell in row]
    assert [unescape(cell.value) for cell in cells] == ["=name", *texts]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}
    with zipfile.ZipFile(tmp_path / "out.xlsx") as archive:
        assert b"<f>" not in archive.read("xl/worksheets/sheet1.xml")


def test_other_values(written):
    records = [{"_url": "u", "n": 12, "price": 19.9, "id": 10**15 + 1}, {"ok": False, "tags": ["a", {"b": None}]}]
    assert [[cell.value for cell in row] for row in written(records)] == [
        ["n", "price", "id", "ok", "tags", "_url"],
        [12, 19.9, "1000000000000001", None, None, "u"],
        [None, None, None, False, '["a",{"b":null}]', None],
    ]


def test_a_cell_that_is_too_long_is_cut_and_named(written, capsys):
    _, row = written([{"fits": "x" * 32_767, "long": "x" * 32_768, "wide": "x" + "🍵" * 16_384}])
    assert [cell.value for cell in row] == ["x" * 32_767, "x" * 32_764 + "[…]", "x" + "🍵" * 16_381 + "[…]"]
    assert "Cut 2 cells to Excel's limit of 32,767 characters, first B2" in capsys.readouterr().err


def test_too_many_rows_or_columns_write_nothing(written, tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_RECORDS", 2)
    for records in ([{"a": 1}] * 3, [dict.fromkeys(map(str, range(16_385)))]):
        with pytest.raises(PdtbfError, match=r"A sheet of Excel holds.*\.csv"):
            written(records)
        assert list(tmp_path.iterdir()) == []
    assert len(written([{"a": 1}] * 2)) == 3
