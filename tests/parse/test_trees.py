import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from pdtbf.parse.css import Css
from pdtbf.parse.html_tree import parse_html
from pdtbf.parse.xpath import XPath
from tests.parse.running import field, records
from tests.parse.soup import Soup

BOTH = pytest.mark.parametrize("type", ["css", "xpath"])


@BOTH
@pytest.mark.parametrize(
    ("page", "css", "xpath", "expected"),
    [
        ("<div>" * 300 + "<img src=p.jpg>", "img::attr(src)", "//img/@src", ["p.jpg"]),
        ("<div>" * 3000 + "<img src=p.jpg>", "img::attr(src)", "//img/@src", ["p.jpg"]),
        ("<script>" + "x" * 11_000_000 + "</script><h1>Mug</h1>", "h1", "//h1", ["Mug"]),
        ("<p>Width (<2cm), 93cm long</p><!--><p>x</p>", "p", "//p", ["Width (<2cm), 93cm long", "x"]),
        ("<table><tr><td>x</table>", "table > tbody td", "//table/tbody//td", ["x"]),
        ("<html><body></body></html><p>late", "body > p", "//body/p", ["late"]),
        ("<h1><p>x</p></h1>", "h1 > p", "//h1/p", ["x"]),
        ("<a><table><td>x</table></a>", "a td", "//a//td", ["x"]),
        ("<p>a<wbr><b>x</b>", "p > b", "//p/b", ["x"]),
        ("<script>'<wbr>'</script><wbr>", "script", "//script", ["'<wbr>'"]),
        ("<template><p>no</p></template><p>x", "p", "//p", ["x"]),
        ("<svg><g><title><b>x</b></title></g></svg>", "title b", "//title/b", ["x"]),
        ("<svg><template>x</template></svg>", "template", "//template", ["x"]),
        ("<svg><title>x<!--c--></title></svg>", "title", "//title", ["x"]),
        ("<p><b></p><textarea>x</textarea>", "textarea", "//textarea", ["x"]),
        ("<p>a<script>1</script><style>2</style>\xa0 b<!-- c -->", "p", "//p", ["a b"]),
        ('€\r\n<table><tr><input type="hidden" name=a><td>', "tr > input::attr(name)", "//tr/input/@name", ["a"]),
        ("€<p><b></p><table>\r<input TYPE='HIDDEN'><tr><td>x", "table > :nth-child(2)", "//table/*[2]", ["x"]),
        ("<p id=a> </p><p id=b><!--c--></p>", "p:empty::attr(id)", "//p[not(* or text())]/@id", ["b"]),
        ("<p class='x\fa'>x<p class=ab>y", ".a", "//p[has-class('a')]", ["x"]),
        ("<svg viewBox='0 1'>", "[viewBox^='0']::attr(viewBox)", "//svg/@viewbox", ["0 1"]),
        ("<svg><clipPath id=a>", "clippath::attr(id)", "//clippath[name()='clippath']/@id", ["a"]),
        ("<p class=a>x<p class=a>y", ".A:nth-of-type(2):contains(y)", "//p[re:test(., '(?<!x)Y', 'i')]", ["y"]),
        ("<p>a 12", "p:contains('a\\20 1')", "//p[re:match(., '(\\w) (\\d+)')[3] = 1.2e1]", ["a 12"]),
        ("<html lang=en><svg><use xlink:href=x>y", "[xlink\\:href]", "//*[lang('en')]", []),
    ],
    ids=range(25),
)
def test_css_and_xpath_see_the_browsers_document(type, page, css, xpath, expected):
    assert field(page, {"select": css if type == "css" else xpath, "all": True}, type) == expected


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("+ dd", [["1"], ["3"]]),
        ("~ dd", [["1", "2", "3"], ["3"]]),
        ("+ dd + :nth-of-type(2)", [["2"], []]),
        ("dl > :scope + dd b, :scope", [["a", "1"], ["b"]]),
        (":scope:contains(b) + dd", [[], ["3"]]),
        ("dl:contains(3) i", [["a"], []]),
        ("dl:contains(b) :scope", [["a"], ["b"]]),
        ("dd:contains(2) + :scope", [[], ["b"]]),
        ("+ dd:contains(1) + dd:not(:EMPTY)", [["2"], []]),
        ("+ dd:has(+ :contains(2))", [["1"], []]),
    ],
)
def test_css_reaches_around_its_scope_and_leaves_no_trace(select, expected):
    page = "<dl><dt><i>a</i></dt><dd><b>1</b></dd><dd>2</dd><dt>b</dt><dd>3</dd></dl>"
    rule = {"type": "css", "pattern": "dt", "content": {"x": {"select": select, "all": True}}}
    *found, whole = records(page, rule, {"type": "css", "content": {"x": {"select": "dl", "as": "html"}}})
    assert ([record["x"] for record in found], whole["x"]) == (expected, page)


@pytest.mark.parametrize("axis", ["following", "following-sibling", "preceding", "preceding-sibling"])
@pytest.mark.parametrize(
    "form", ["{}::a[1]/@href", "./{}::*[1]", "string({}::td[1][a])", "../{}::p[1]", ".//*[{}::b[1]]"]
)
def test_the_shortcut_to_the_nearest_element_on_an_axis_changes_nothing(axis, form):
    short = XPath(form.format(axis))
    plain = XPath(form.format(axis).replace("[1]", "[position() = 1]"))
    for seed in range(8):
        for element in Css("*").select(parse_html(Soup(seed).page().decode(errors="replace"))):
            one, other = ([getattr(each, "identity", each) for each in path.select(element)] for path in (short, plain))
            assert one == other


def test_markup_is_given_as_a_browser_gives_it_and_the_tree_stays_as_it_was():
    page = "<div><pre>\n\na</pre><template><p>x<template><b>y</b></template></p></template></div>"
    content = {"once": {"as": "html"}, "again": {"as": "html"}, "nodes": "count(.//node())"}
    html = page.replace("\n\n", "\n")
    assert records(page, {"type": "xpath", "pattern": "//div", "content": content}) == [
        {"once": html, "again": html, "nodes": 3}
    ]


MARKUP = [
    *(f"<{end}{tag}>" for tag in ("table", "tr", "td", "b", "p", "select", "form", "svg") for end in ("", "/")),
    '<input value=it\'s type="hidden">',
    '<input value="€" data-type="hidden" type="hidden"/>',
    *('<input type="hidden">', "<input\r\ntype='Hidden' id=x>", '<input type="text">', "<script>", "</script>"),
    *("\r", "\n", "x", '<font color="red">', '<annotation-xml encoding="text/html">', "<math>"),
]


@pytest.mark.slow
@settings(derandomize=True, max_examples=500, deadline=None, database=None)
@given(st.lists(st.sampled_from([*MARKUP, *['<table><input type="hidden">'] * 4]), max_size=12).map("".join))
def test_a_wide_character_elsewhere_does_not_change_the_tree(page):
    source = f"<!--€--><body>{page}"
    narrow, *wide = (parse_html(source.replace("€", char)).html().replace(char, "é") for char in "é€😀")
    assert wide == [narrow, narrow]


def test_css_and_xpath_agree_on_tag_soup_and_the_links_are_lexbors():
    pairs = [
        ("h1 > *", "//h1/*"),
        ("[id], td a", "//*[@id] | //td//a"),
        ("dt + dd:contains(two)", "//dt/following-sibling::*[1]/self::dd[.//text()[contains(., 'two')]]"),
        ("div:has(> p) :empty", "//div[p]//*[not(* or text())]"),
    ]
    selectors = [(Css(css), XPath(xpath)) for css, xpath in pairs]
    matches = 0
    for seed in range(400):
        source = Soup(seed).page().decode(errors="replace")
        root = parse_html(source)
        for css, xpath in selectors:
            by_css, by_xpath = ([each.identity for each in selector.select(root)] for selector in (css, xpath))
            assert by_css == by_xpath, seed
            matches += len(by_css)
        theirs = {node.attributes.get("href", False) for node in LexborHTMLParser(source).css("a")} - {False}
        assert set(Css("a[href]").links(root)) == {href or "" for href in theirs}, seed
    assert matches > 1000


@pytest.mark.parametrize(
    ("xpath", "expected"),
    [
        ("concat(//b * 100, ' ct', true())", "1999 cttrue"),
        ("string(sum(//i))", "0.3"),
        ("concat(11 div 7, ' ', 100 div 7, ' ', 1 div 4e6)", "1.571428571428571 14.2857142857143 2.5e-07"),
        ("concat(//comment(), 1 + 1)", "c2"),
        ("substring(1 div 3, 2 + 1)", "333333333333333"),
        ("concat(//b * 1e10, '|', 0 div 0, '|', -1 div 0, //u, '|', //i)", "1.999e+11|NaN|-Infinity|0.1"),
        ("//i[string() = 0.1 + 0][contains(., 3 - 2)]", "0.1"),
    ],
)
def test_numbers_become_text_without_rounding_noise(xpath, expected):
    assert field("<!--c--><b>19.99</b><i>0.1</i><i>0.2</i>", xpath, "xpath") == expected


ATOM = """\n<?xml version="1.0" encoding="ISO-8859-1"?>
<feed xmlns="http://www.w3.org/2005/Atom" xmlns:dc="http://purl.org/dc/elements/1.1/">
<entry><title>A &amp; B&nbsp;&eacute; R&D</title><dc:creator><![CDATA[Ann &amp; <Bo>]]></dc:creator>
<link href="/a"/><pubDate>May</pubDate></entry></feed>"""


def test_feeds_work_with_xpath_and_css():
    content = {
        "title": "title",
        "by": "dc:creator",
        "date": "pubDate",
        "url": {"select": "link", "as": "url"},
    }
    assert records(ATOM, {"type": "xpath", "pattern": "./entry", "content": content}, content_type="text/xml") == [
        {"title": "A & B é R&D", "by": "Ann &amp; <Bo>", "date": "May", "url": "http://shop.test/a"}
    ]
    rule = {
        "type": "css",
        "pattern": "entry",
        "content": {"date": "pubDate::text", "url": "link::attr(href)"},
    }
    assert records(ATOM, rule, content_type="application/atom+xml") == [{"date": "May", "url": "/a"}]


def test_xml_entities_are_never_expanded(tmp_path):
    (tmp_path / "file").write_text("private")
    uri = (tmp_path / "file").as_uri()
    page = f'<!DOCTYPE r [<!ENTITY a "inner"><!ENTITY b SYSTEM "{uri}">]><r x="&a;">&a;&b;</r>'
    assert field(page, "concat(/r, /r/@x)", "xpath", content_type="text/xml") == "&a;&b;&a;"


@pytest.mark.parametrize("body", ["", "not xml", "<"])
def test_broken_xml_gives_no_records(body):
    assert records(body, {"type": "xpath", "pattern": "//a"}, content_type="text/xml") == []
