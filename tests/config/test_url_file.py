import re

import pytest

from pdtbf.base.errors import ConfigError
from pdtbf.config.loader import config_from_dict
from pdtbf.config.schema import UrlFile
from pdtbf.config.url_file import HEAD_BYTES, UrlList, read_url_file
from pdtbf.config.url_layout import url_in

A, B = "https://shop.test/a", "https://shop.test/b"


@pytest.fixture
def read(tmp_path):
    def read(content, **spec):
        path = tmp_path / "urls.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_url_file(UrlFile(path=str(path), **spec)))

    return read


@pytest.mark.parametrize(
    "content",
    [
        f"{A}\n{B}",
        f"\ufeff {A}\xa0\r\r\ufeff{B} # the second\r",
        f"My shops, 2024\n\n# {A}/old\nURL\n{A}\n\nURL\n{B}\n",
        f"```csv\nurl,note\n{A},x\n{B},y\n```\n",
        f'order,url\n#1001,"{A}"\n#1002-b,{B}\n',
        f'"{A}"\n<{B}>\n',
        f"url,\n{A},\n,\n{B},\n",
        f"{A},Mugs\n{B},Cups\n",
        f"{A};1,50;big mugs\n{B};2,50;cups\n",
        f"1|{A}\n2|{B}\n",
        f"{A}\t1\n{B}\n",
        f"sep=;\r\nName;Seite\r\na,b;{A}\r\n;\r\nc,d;{B}\r\n",
        f"Preis, netto;Seite\n1,5;{A}\n2,5;{B}\n",
        f'Export,,\n,,\nname, page, mail\n"two\nlines", "{A}", a@shop.test\n#x,{A}/old,\nShop.com, {B},\n',
        f'name,page\n"open quote,{A}\n"5" mug" ,{B}\n',
        f"_input_url,_outcome,_url\n{A},done,{A}/moved\n{B},http_404,\n",
        f"logo,Website\n{A}.png,shop.test/a\n{B}.png,shop.test/b\n",
        f'id,link\n1,"=HYPERLINK(""{A}"",""a"")"\n2,{B}\n',
    ],
)
def test_layouts(read, content):
    assert read(content) == [(A, True, None), (B, True, None)]


@pytest.mark.parametrize(
    ("title", "urls"),
    [
        ("", [f"{A},1", B]),
        ("", [f"{A},b"]),
        ("", [f"{A}?ids=1,2", f"{B}?ids=3,4"]),
        ("", [f"{A};s=1", f"{B};s=2"]),
        ("", [f"{A}/Paris,_Texas", f"{B}/Rome,_Ohio"]),
        ("Shops, mine\n", [f"{A},1", B, f"{B}/c"]),
        ("url\n", [f"{A},x", f"{B},y"]),
    ],
)
def test_a_url_with_separators_stays_whole(read, title, urls):
    assert [row[0] for row in read(title + "\n".join(urls))] == urls


@pytest.mark.parametrize(
    ("codec", "name"),
    [
        *((codec, "书 Café") for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        ("gbk", "家用电器和手机数码"),
        ("shift_jis", "東京のお店です"),
        ("cp1252", "Café Müller"),
    ],
)
def test_encodings_and_carry(read, codec, name):
    rows = read(f"Shop Name;URL;n\r\n{name};{A}\r\n".encode(codec), column="url", carry=("shop_name", "n"))
    assert rows == [(A, True, {"shop_name": name, "n": None})]


def test_an_encoding_that_shows_only_far_down(read):
    rows = read(f"{A}/{'x' * 1000}\n".encode() * (HEAD_BYTES // 1000) + f"{B}/café-müller".encode("cp1252"))
    assert rows[-1][0] == f"{B}/caf%C3%A9-m%C3%BCller"


def test_rows_that_are_no_url_are_reported(read):
    rows = read(f"id,url\n1,n/a\n2,{A},x\n3,\n4,{A} {B}\n5,{B}\n")
    assert [row[:2] for row in rows] == [
        ("n/a", False),
        (f"{A},x", True),
        ("3,", False),
        (f"{A} {B}", False),
        (B, True),
    ]
    assert read(f"htp://shop.test\n{A}")[0][:2] == ("htp://shop.test", False)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (f"Name,url,\nx,{A},\n", {"Name": "x"}),
        (f"a,,a,url\n1,2,3,{A}\n", {"a": "1", "column_2": "2", "column_3": "3"}),
        (f"url,n\n{A},1,2\n", {"n": "1", "column_3": "2"}),
        (f"n,url\n1,{A}?ids=1,2\n", {"n": "1"}),
        (f"x,{A}\n", {"column_1": "x"}),
        (f"{A},1\n{B}\n", {}),
    ],
)
def test_without_carry_a_row_has_every_other_column(tmp_path, content, values):
    (tmp_path / "u.csv").write_text(content)
    urls = UrlList(UrlFile(path=str(tmp_path / "u.csv")))
    assert urls.values(next(iter(urls))) == values


@pytest.mark.parametrize("column", [2, "2", "New"])
def test_a_column_by_number_or_name(read, column):
    assert read(f"old,new\n{A},{B}\n", column=column) == [(B, True, None)]


@pytest.mark.parametrize(
    ("cell", "url"),
    [
        ("Shop.test", "https://shop.test/"),
        ("bücher.test:8443/a b", "https://xn--bcher-kva.test:8443/a%20b"),
        ("localhost:81", "http://localhost:81/"),
        ("- HTTP://shop.test#top", "http://shop.test/"),
        *((cell, None) for cell in ("19.99", "ann@shop.test", "logo.png", "/path", "ftp://shop.test", "n/a")),
    ],
)
def test_cells(cell, url):
    assert url_in(cell) == url


@pytest.mark.parametrize(
    ("content", "spec", "said"),
    [
        (None, {}, "there is no file"),
        ("", {}, "found no URL"),
        ("name,url\n", {}, "found no URL"),
        ("PK\x03\x04", {}, "save the sheet as CSV"),
        (f"old,new\n{A},{B}", {}, r"several columns \('old', 'new'\)"),
        (f"{A},1\n{B},2", {}, "one URL or several columns"),
        (f"name,link\nx,{A}", {"column": "links"}, "no column 'links'.*link"),
        (f"name,link\nx,{A}", {"column": "name"}, "no URL in column 'name'"),
        (f"name,link\nx,{A}", {"column": 0}, "from 1 to 2"),
        (f"x,{A}", {"carry": ["name"]}, "add a header row"),
        (f"_id,url\nx,{A}", {"carry": ["_id"]}, "crawler's own"),
    ],
)
def test_faults_are_found_when_the_config_loads(tmp_path, content, spec, said):
    if content is not None:
        (tmp_path / "u.csv").write_text(content)
    with pytest.raises(ConfigError, match=said):
        config_from_dict({"tasks": [{"task_id": "t", "start_urls_file": {"path": "u.csv", **spec}}]}, tmp_path, "c")


def test_a_site_stands_for_its_robots_txt(tmp_path):
    task = {"task_id": "t", "sitemaps": ["shop.test", "http://shop.test:81/", "shop.test/?feed=rss", A]}
    assert config_from_dict({"tasks": [task]}, tmp_path, "c").config.tasks[0].sitemaps == (
        "https://shop.test/robots.txt",
        "http://shop.test:81/robots.txt",
        "https://shop.test/?feed=rss",
        A,
    )


@pytest.mark.parametrize("others", [0, 200])
def test_a_guessed_encoding_is_named_and_the_config_settles_it(read, capsys, others):
    data = "".join(f"{B}/{n}\r\n" for n in range(others)).encode() + f"{A}/naïve\r\n".encode("cp1252")
    guessed = read(data)[-1][0]
    named = re.search(r"is read as (\S+), which is a guess.*start_urls_file.encoding", capsys.readouterr().err)[1]
    assert read(data, encoding=named)[-1][0] == guessed
    assert read(data, encoding="windows-1252")[-1][0] == f"{A}/na%C3%AFve"
    assert read(data.decode("cp1252").encode())[-1][0] == f"{A}/na%C3%AFve"
    assert capsys.readouterr().err == ""
    with pytest.raises(ConfigError, match="use an encoding such as"):
        read(data, encoding="ansi-ish")
