"""Fields with a source or a shape of their own, and the conversions that need more than a number reader."""

import json
import sys

import pytest

from pdtbf.base.errors import ConfigError
from pdtbf.base.request import PLAIN
from pdtbf.config import config_from_dict
from pdtbf.parse import Document, RuleError, Rules
from tests.parse.running import compile_task, field, records, run, urls
from tests.sites import Answer

VARIANTS = """<h1>Mug</h1><ul><li class=v><b>S1</b><i>$4.50</i><u>a</u><u>b</u><li class=v><b>S2</b>
<li class=v><i>$9</i></ul>"""


def replied(body, headers, **task):
    document = Document("http://shop.test/a/b", body.encode(), headers.get("content-type", ""), PLAIN, 203, headers)
    return compile_task(**task).extract("t", document)


def test_fields_inside_a_field():
    inner = {
        "sku": {"select": "b", "required": True},
        "price": {"xpath": "./i", "as": "price"},
        "tags": {"select": "u", "all": True, "content": {"name": ":scope"}},
    }
    assert field(VARIANTS, {"select": "li.v", "all": True, "content": inner}) == [
        {"sku": "S1", "price": 4.5, "tags": [{"name": "a"}, {"name": "b"}]},
        {"sku": "S2", "price": None, "tags": []},
    ]
    assert field(VARIANTS, {"select": "li.v", "content": {"sku": "b"}}) == {"sku": "S1"}
    assert field(VARIANTS, {"select": "table", "content": {"sku": "b"}}) is None
    spec = {"select": "offers", "all": True, "content": {"price": {"select": "p", "as": "price"}}}
    body = '{"offers": [{"p": "4.50"}, null, {}]}'
    assert field(body, spec, "json", content_type="application/json") == [{"price": 4.5}, {"price": None}]


def test_css_and_xpath_in_any_rule():
    page = '<h1>Mug</h1><script type=application/ld+json>{"@type": "Product", "sku": "S1"}</script><p><b>x</b></p>'
    content = {"sku": "sku", "name": {"css": "h1"}, "bold": {"xpath": "count(//b)"}}
    assert records(page, {"type": "structured", "content": content}) == [{"sku": "S1", "name": "Mug", "bold": 1}]
    assert records(page, {"type": "regular", "pattern": "<p>(.*)</p>", "content": {"a": {"css": "b"}}}) == [{"a": "x"}]


def test_constants_headers_and_the_status():
    content = {
        "shop": {"value": "Acme"},
        "sale": {"value": False},
        "status": {"response": "status"},
        "modified": {"header": "Last-Modified", "as": "date"},
        "name": {"header": "X-Name"},
        "absent": {"header": "ETag"},
    }
    headers = {"last-modified": "Tue, 05 Mar 2024 10:00:00 GMT", "x-name": "Café".encode().decode("latin-1")}
    assert replied("<p>", headers, parse=[{"type": "css", "content": content}]).records == [
        {"shop": "Acme", "sale": False, "status": 203, "modified": "2024-03-05T10:00:00+00:00"}
        | {"name": "Café", "absent": None}
    ]


def test_a_constant_does_not_keep_a_listing_going():
    content = {"name": "li", "shop": {"value": "Acme"}, "sold": {"select": ".sold", "as": "bool"}}
    task = {"parse": [{"type": "css", "content": content}], "paginate": {}}
    assert (urls(run("<li>a", **task)), urls(run("<p>Nothing", **task))) == (["http://shop.test/?page=2"], [])


def test_join():
    spec = {"select": "a", "all": True, "join": " > "}
    assert (field("<a>Home</a><a></a><a>Tea</a>", spec), field("<p>", spec)) == ("Home > Tea", None)


@pytest.mark.parametrize(
    ("body", "spec", "truth"),
    [
        ("<button class=buy></button>", {"select": ".buy"}, True),
        ("<p>", {"select": ".buy"}, False),
        ("<b>Нет</b>", {"select": "b"}, False),
        ("<b>No</b>", {"select": "b"}, False),
        ("<input disabled>", {"select": "input::attr(disabled)"}, True),
        ("<b>Sold out</b>", {"select": "b", "regex": "In stock"}, False),
        *(('{"a": %s}' % each, {"select": "a"}, truth) for each, truth in (("0", False), ('"true"', True))),  # noqa: UP031
        ('{"a": "perhaps"}', {"select": "a"}, None),
        ('{"b": 1}', {"select": "a"}, None),
    ],
)
def test_bool(body, spec, truth):
    kind = "json" if body.startswith("{") else "css"
    assert field(body, spec | {"as": "bool"}, kind, content_type="") is truth


@pytest.mark.parametrize(
    ("markup", "more", "date"),
    [
        ('Posted <time datetime="2024-03-05T10:00Z">yesterday</time>', {}, "2024-03-05T10:00:00+00:00"),
        ("2024-03-05", {}, "2024-03-05"),
        ("2024/3/5", {}, "2024-03-05"),
        ("Last updated on March 5, 2024", {}, "2024-03-05"),
        ("5 March 2024 at 2:30 pm", {}, "2024-03-05T14:30:00"),
        ("5. März 2024", {}, "2024-03-05"),
        ("5 de marzo de 2024", {}, "2024-03-05"),
        ("2024年3月5日", {}, "2024-03-05"),
        ("By Ann, 25.03.2024 in News", {}, "2024-03-25"),
        ("03/25/2024", {}, "2024-03-25"),
        ("05/05/2024", {}, "2024-05-05"),
        ("1709632800", {}, "2024-03-05T10:00:00+00:00"),
        ("05/03/2024", {}, None),
        ("05/03/2024", {"order": "dmy"}, "2024-03-05"),
        ("05/03/2024", {"order": "mdy"}, "2024-05-03"),
        ("05/03/2024", {"languages": ["fr"]}, "2024-03-05"),
        ("05/03/2024", {"languages": ["en-GB"]}, "2024-03-05"),
        ("5 listopada 2024", {"languages": ["hr"]}, "2024-10-05"),
        *((each, {}, None) for each in ("March 2024", "March 5", "2 days ago", "31/02/2024", "Model 2024", "")),
        ("By REUTERS 11/19/2019 08:54 PM", {}, "2019-11-19T20:54:00"),
        ("By Ann 11/19/2019 08:54 PM EST", {}, "2019-11-19T20:54:00-05:00"),
        ("11/19/2019 08:54 PM in News", {}, "2019-11-19"),
        ("March 5, 2024 by Ann Lee", {}, "2024-03-05"),
        ("Wednesday 20 November 2019 11:42, UK", {}, "2019-11-20"),
        ("Published <b>Wed, Nov 20 2019</b><b>4:29 AM EST</b>", {}, "2019-11-20T04:29:00-05:00"),
        ("July 4, 2019 8:03 pm ET", {}, "2019-07-04T20:03:00-04:00"),
        ("Nov. 19, 2019 8:03 am CT", {}, "2019-11-19T08:03:00-06:00"),
        ("July 4, 2019 8:03 pm IST", {}, "2019-07-04T20:03:00"),
        ("20191119", {}, "2019-11-19"),
        *((each, {}, None) for each in ("0001-01-01T00:00Z", "20191345", "© 2019 Acme", "May 2019 sale")),
        ("25.03.2024 to 27.03.2024", {}, None),
    ],
)
def test_date(markup, more, date):
    assert field(f"<p>{markup}</p>", {"select": "p", "as": "date", **more}) == date


def test_pairs():
    table = """<table><thead><tr><th>Name<th>Value</thead><tr><th colspan=2>Size<tr><th>Weight:<td>2 kg<br>net
        <tr><td>Note<td><tr><th>A<td>1<th>B<td>2</table>"""
    listed = "<dl><div><dt>Colour<dd>red<dd>blue</div><dt>X<dt>Y<dd>1</dl>"
    assert field(f"<div id=x>{table}{listed}</div>", {"select": "#x", "as": "pairs"}) == {
        "Weight": "2 kg net",
        "Note": "",
        "A": "1",
        "B": "2",
        "Colour": ["red", "blue"],
        "X": "1",
        "Y": "1",
    }
    assert field("<p>text", {"select": "p", "as": "pairs"}) is None


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td colspan=2>Our sizes<tr><th>Size<th>Chest<tr><td>S<td>90", [{"Size": "S", "Chest": "90"}]),
        ("<tr><th colspan=2>Our sizes<tr><th>Size<th>Chest<tr><td>S<td>90", [{"Size": "S", "Chest": "90"}]),
        ("<tr><th><td>S<tr><th>Chest<td>90", [{"column 1": "Chest", "S": "90"}]),
        ("<tr><th>A<td>1<tr><th>B<td>2", [{"column 1": "A", "column 2": "1"}, {"column 1": "B", "column 2": "2"}]),
        ("<tr><td>A<td>1", [{"column 1": "A", "column 2": "1"}]),
        ("<tr><th>A<th>B", []),
        ("", []),
    ],
)
def test_no_row_of_data_is_taken_for_the_header_nor_a_title_for_a_name(rows, expected):
    assert field(f"<table>{rows}</table>", {"select": "table", "as": "table"}) == expected


@pytest.mark.parametrize(
    ("markup", "markdown"),
    [
        ("<img src=blank.gif data-src=a.jpg><noscript><img src=a.jpg></noscript>", "![](http://shop.test/a.jpg)"),
        ("<img src='data:image/gif;base64,R0'><noscript><img src=a.jpg></noscript>", "![](http://shop.test/a.jpg)"),
        ("<a href=' java&#9;script:go()'>Go</a> <a href=''>on</a><a href=/><svg><title>Icon</svg></a>", "Go on"),
        (
            "<b>Thé</b>, <i> vert </i>or <b><i>noir</i></b><b> </b><i>a</i><i>b</i>",
            "**Thé**, *vert* or ***noir*** *ab*",
        ),
        ("a<b>(é)</b>b <b>c<br>d</b>", "a(é)b c  \nd"),
        ("a&nbsp;b<br>\n<br>c", "a b\n\nc"),
        ("<dl><dt>Term<dd>Meaning</dl>", "**Term**\n\nMeaning"),
        ("<table><tr><td><h2>A</h2><pre>b\n c</pre><td>d</table>", "## A\n\n```\nb\n c\n```\n\nd"),
        ("2<sup>31</sup>", "2^31^"),
        ("<select><option>Red<option>Blue</select>", "Red Blue"),
        ("<table><tr><th>A<tr><td><table><tr><td onclick=go()>B</table></table>", "| A |\n| --- |\n| B |"),
    ],
)
def test_markdown_holds_what_a_reader_sees(markup, markdown):
    assert field(f"<main>{markup}</main>", {"select": "main", "as": "markdown"}) == markdown


def test_a_table_with_spans_is_plain_html_in_markdown():
    cell = "<td colspan=2 onclick=go()><div class=x><a href=/a>A</a></div><script>go()</script><embed src=x>"
    markdown = field(f"<table style=x><tr>{cell}<tr><td>1<td>2</table>", {"select": "table", "as": "markdown"})
    assert "".join(markdown.split()) == (
        '<table><tbody><tr><tdcolspan="2"><ahref="http://shop.test/a">A</a></td></tr>'
        "<tr><td>1</td><td>2</td></tr></tbody></table>"
    )


def test_table():
    table = """<table><tr><th rowspan=2>Size<th colspan=2>Chest<th rowspan=2><th rowspan=2>Size<tr><th>cm<th>in
        <tr><th rowspan=2>S<td>90<td><td colspan=2>x<sup class=n>1</sup><tr><td><table><tr><td>95</table></table>"""
    assert field(table, {"select": "table", "as": "table", "remove": ".n"}) == [
        {"Size": "S", "Chest cm": "90", "Chest in": "", "column 4": "x", "Size 2": "x"},
        {"Size": "S", "Chest cm": "95", "Chest in": "", "column 4": "", "Size 2": ""},
    ]
    in_json = json.dumps({"a": "<table><tr><td>A<tr><td>1</table>"})
    assert field(in_json, {"select": "a", "as": "table"}, "json", content_type="") == [{"A": "1"}]
    with pytest.raises(RuleError, match="over 1,000,000 cells"):
        field("<table><tr><td colspan=1000 rowspan=0>" + "<tr><td>" * 2000, {"select": "table", "as": "table"})


def test_markdown():
    page = """<main><h2>Use</h2><nav>menu</nav><script>x()</script><p><a href="../b#c">link</a> <img src=i.png alt=I>
        <pre><code>a  *b*\n c</code></pre><ul><li>one</ul><table><tr><th>A<tr><td>1</table></main>"""
    content = {"body": {"select": "main", "as": "markdown", "remove": "nav"}, "href": "a::attr(href)"}
    (record,) = records(page, {"type": "css", "content": content}, url="http://shop.test/x/y/")
    assert record == {
        "body": "## Use\n\n[link](http://shop.test/x/b#c) ![I](http://shop.test/x/y/i.png)\n\n```\na  *b*\n c\n```\n\n"
        "- one\n\n| A |\n| --- |\n| 1 |",
        "href": "../b#c",
    }


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("{a: 'x', b: [1, 2,], c: undefined, d: !0, /* note */};", [{"a": "x", "b": [1, 2], "c": None, "d": True}]),
        ("[{a: 1}, 2]", [{"a": 1}, {"value": 2}]),
        ("{a: [{b: 1}", []),
        ("if (x) {a: 1}", []),
    ],
)
def test_whole_objects_and_javascript_literals(script, found):
    rules = ({"type": "css", "pattern": "script"}, {"type": "json", "pattern": "@", "content": "*"})
    assert records(f"<script>{script}</script>", *rules) == found


@pytest.mark.parametrize(
    ("body", "header", "paths"),
    [
        ("[]", '</p?a=1,2>; rel="prev", <?c=2>; title="x, <y>; rel=prev"; REL="last Next"', ["/a/b?c=2"]),
        ("<base href=/z/><a rel=next href=no>", "<c>;rel=next", ["/a/c"]),
        ("[]", '</c>; rel=next; anchor="/other", </d>; rel=nextish', []),
        ("<link rel=next href=/2><a rel='nofollow NEXT' href=/2></a><a rel=prev href=/0>", "</x>; rel=preload", ["/2"]),
        ('<?xml version="1.0"?><feed><link rel="next" href="/2"/></feed>', "", ["/2"]),
    ],
)
def test_following_a_relation(body, header, paths):
    found = replied(body, {"link": header}, follow=[{"link": "next"}])
    assert urls(found) == [f"http://shop.test{path}" for path in paths]
    assert all(links.options.is_next for links in found.links)


def test_a_module_sees_the_status_and_the_headers(tmp_path):
    (tmp_path / "m.py").write_text("def parse(page): yield {'a': page.status, 'b': page.headers.get('X-Total')}")
    found = replied("<p>", {"x-total": "7"}, folder=tmp_path, parse=[{"type": "module", "module_name": "m"}])
    assert found.records == [{"a": 203, "b": "7"}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"a": {"select": "b", "header": "c"}}, "one source"),
        ({"a": {"select": "b", "join": ","}}, "needs `all: true`"),
        ({"a": {"select": "b", "order": "dmy"}}, "needs `as: date`"),
        ({"a": {"select": "b", "as": "date", "languages": ["german"]}}, "no known language"),
        ({"a": {"select": "b", "as": "int", "content": {"c": "d"}}}, "does not go with `content`"),
        ({"a": {"select": "b", "content": {"c": {"xpath": "//["}}}}, "not valid XPath"),
        ("*", "in a `json` rule"),
    ],
)
def test_what_cannot_work_is_refused(content, words):
    with pytest.raises(ConfigError, match=words):
        compile_task(parse=[{"type": "css", "content": content}])


def test_without_chompjs_a_literal_is_an_error_and_not_null(monkeypatch):
    monkeypatch.setitem(sys.modules, "chompjs", None)
    rules = ({"type": "css", "pattern": "script"}, {"type": "json", "content": "*"})
    assert records('<script>go()</script><script>{"b": 2}</script>', *rules) == [{"b": 2}]
    with pytest.raises(RuleError, match="pip install chompjs"):
        records("<script>{a: 1}</script>", *rules)


def test_an_object_keeps_its_values_under_reserved_names():
    body = '<script>{"_id": 1, "source_id": 2, "_url": 3}</script>'
    rules = ({"type": "css", "pattern": "script"}, {"type": "json", "content": "*"})
    assert records(body, *rules) == [{"source_id_": 1, "source_id": 2, "source_url": 3}]


@pytest.mark.slow
def test_through_a_crawl_try_and_export(project, pdtbf, serve):
    def api(number, **headers):
        body = json.dumps([{"id": number, "_id": "theirs", "offers": [{"p": f"${number}"}]}])
        return Answer(body, headers={"Content-Type": "application/json", **headers})

    site = serve({"/": api(1, Link="</?c=x>; rel=next"), "/?c=x": api(2)})
    offers = {"select": "offers", "all": True, "content": {"price": {"select": "p", "as": "price"}}}
    rules = [{"type": "json", "pattern": "@", "content": each} for each in ("*", {"o": offers, "s": {"value": "A"}})]
    project.configure(site.url("/"), task={"parse": rules, "follow": [{"link": " Next"}]})
    assert "Next: 1 link" in pdtbf("try", site.url("/"))
    project.configure(site.url("/"), task={"parse": rules, "follow": [{"link": "next"}]})
    assert "Follow 1, link next: 1 link" in pdtbf("try", site.url("/"))
    project.run("--strict")
    assert [each.get("id") or each["o"] for each in project.records()] == [1, [{"price": 1}], 2, [{"price": 2}]]
    assert project.records()[0]["source_id"] == "theirs"
    pdtbf("export", "-o", "a.csv")
    assert '"[{""price"":2.0}]",A' in (project.folder / "a.csv").read_text()


@pytest.mark.parametrize(
    ("body", "expected"), [('[{"a": 1}, {"a": 2}]', [{"a": 1}, {"a": 2}]), ('{"a": [1]}', [{"a": [1]}]), ("[]", [])]
)
def test_whole_objects_need_no_pattern(tmp_path, body, expected):
    task = {"task_id": "t", "start_urls": ["http://shop.test/"], "parse": [{"type": "json", "content": "*"}]}
    rules = Rules(config_from_dict({"tasks": [task]}, tmp_path, "test").config, tmp_path)
    found = rules.extract("t", Document("http://shop.test/", body.encode(), "application/json"))
    assert (found.records, found.unreadable) == (expected, None)
