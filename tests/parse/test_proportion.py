"""Large pages that quadratic code needs many minutes for. The tests' time limit is what catches it."""

import pytest

from pdtbf.parse import css
from pdtbf.parse.text import _Layout
from tests.parse.running import records

pytestmark = pytest.mark.timeout(120)


def column(page, pattern, select):
    return [record["x"] for record in records(page, {"type": "css", "pattern": pattern, "content": {"x": select}})]


@pytest.mark.slow
@pytest.mark.parametrize(("select", "value"), [("+ dd", "1"), ("~ p", "end"), ("~ q", None)])
def test_a_sibling_of_each_of_20_000_rows(select, value):
    assert column(f"<dl>{'<dt>a<dd>1</dd>' * 20_000}<p>end</dl>", "dt", select) == [value] * 20_000


@pytest.mark.slow
@pytest.mark.parametrize("position", [":nth-child(odd)", ":nth-last-of-type(even)", ":nth-child(odd of li)"])
def test_the_position_of_each_of_50_000_rows(position):
    page = f"<ul>{'<li><b>1</b>' * 50_000}</ul>"
    assert column(page, f"li{position}", "b") == ["1"] * 25_000
    assert column(page, "li", f"li{position} b") == column(page, "li", f":scope{position} b") == ["1", None] * 25_000


@pytest.mark.parametrize(
    "select",
    [
        "> :nth-child(2)",
        "b:nth-of-type(1):contains(2)",
        ":nth-child(1 of :contains(2))",
        "dt:first-of-type ~ dt i",
        "dt:nth-child(3)::attr(id)",
        "+ :nth-last-child(2) b",
        "~ dd b",
        "~ dt:last-of-type",
    ],
)
def test_a_page_of_many_rows_is_matched_as_one_of_few(monkeypatch, select):
    page = "<dl><dt id=a><b>1</b><i>2</i><dd>x<dt id=b><b>2</b><i>3</i><dd><b>y</b><dt id=c><b>4</b></dl>" * 2
    few = column(page, "dt", select)
    monkeypatch.setattr(css, "_FEW_SCOPES", 0)
    every = column(page, "dt", {"select": select, "all": True})
    assert any(few) and few == column(page, "dt", select) == [next(iter(each), None) for each in every]


@pytest.mark.slow
@pytest.mark.parametrize(
    "level", ["<div itemscope itemprop=a>", "<div itemscope>x", "<div itemprop=a>x", "<span itemprop=a>x<br>"]
)
def test_80_kb_of_nested_microdata_is_read_once(monkeypatch, level):
    visited = []
    lay_out = _Layout.of
    monkeypatch.setattr(_Layout, "of", lambda self, *args: (lay_out(self, *args), visited.append(self.visited))[0])
    count = 80_000 // len(level)
    page = f"<div itemscope>{level * count}{'</div>' * (count + 1)}<p itemscope><b itemprop=z>end"
    found = records(page, {"type": "structured"})
    assert "end" in str(found[-1]) and sum(visited) < 5 * count
