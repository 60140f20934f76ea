import json
import socket
from unittest.mock import Mock

import pytest
import turbohtml

from pdtbf.base.errors import ConfigError
from pdtbf.parse import Document
from pdtbf.parse.structured import MAX_ITEM_DEPTH
from tests.parse.running import compile_task, conformance_file, records

URL = "http://shop.test/a/"
MUG = '{"@context": "https://schema.org", "@type": "Product", "name": "杯", "offers": [{"price": "9.50"}]}'
MICRODATA = """<div itemscope itemtype="https://schema.org/Product"><b itemprop=name>Cup</b>
<img itemprop=image src=c.jpg>
<p itemprop=offers itemscope itemtype="http://schema.org/Offer"><meta itemprop=price content=3></p></div>"""
PRODUCTS = {
    "type": "structured",
    "pattern": "Product",
    "content": {"name": "name", "price": {"select": "[offers][].price | [0]", "as": "price"}},
}


def items(html, *before, **more):
    return records(html, *before, {"type": "structured"}, url=URL, **more)


def ld(text):
    return f'<script type="application/ld+json">{text}</script>'


def test_three_syntaxes_have_one_shape_and_nothing_is_fetched(monkeypatch):
    used = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **options: used.append(args))
    monkeypatch.setattr(socket.socket, "connect", lambda *args: used.append(args))
    metas = [("og:title", "Mugs"), ("og:image", "1"), ("og:image", "2"), ("product:price:amount", "3"), ("fb:x", "")]
    html = "<base href=/b/>" + MICRODATA + "".join(f'<meta property="{k}" content="{v}">' for k, v in metas) + ld(MUG)
    offer = {"@type": "Offer", "price": "3"}
    expected = [
        {"@type": "Product", "name": "杯", "offers": [{"price": "9.50"}], "@source": "json-ld"},
        {"@type": "Product", "name": "Cup", "image": "http://shop.test/b/c.jpg", "offers": offer},
        {"@type": "OpenGraph", "title": "Mugs", "image": ["1", "2"], "product:price:amount": "3"},
    ]
    expected[1]["@source"], expected[2]["@source"] = "microdata", "opengraph"
    assert items(html, key=["name"]) == expected
    assert used == []


def test_types_are_found_in_graphs_and_nested():
    nested = {"@type": ["Thing", "http://schema.org/Product"], "name": {"@value": "B", "@language": "en"}}
    graph = {"@graph": [{"@type": "Product", "name": "A"}, {"@type": "ItemList", "items": [{"item": nested}]}]}
    html = ld(json.dumps(graph))
    assert [record["name"] for record in records(html, PRODUCTS)] == ["A", "B"]
    assert [record["@type"] for record in records(html, {"type": "structured"})] == ["Product", "ItemList"]
    assert len(records(html, {"type": "structured", "pattern": "https://schema.org/ItemList, product"})) == 3
    assert records(html, {"type": "structured", "pattern": "ItemList"}, PRODUCTS) == [{"name": "B", "price": None}]
    assert len(records(json.dumps(graph), PRODUCTS, content_type="application/ld+json")) == 2


@pytest.mark.parametrize(
    "block", [MUG + ";", f"// <![CDATA[\n{MUG}\n// ]]>", f"<!-- {MUG} -->", MUG.replace("{", '{"text": "a\nb", ', 1)]
)
def test_sloppy_json_ld_is_recovered_among_bad_blocks(block):
    bad = "".join(map(ld, ["{oops", "", "7", "[null]", '{"@type": {}}', "[" * 600 + "]" * 600]))
    assert records(bad + ld(block) + bad, PRODUCTS) == [{"name": "杯", "price": 9.5}]


@pytest.mark.parametrize(
    "before",
    [
        "<div>" * 300,
        '<p itemscope><a itemprop=url href="http://[x">x</a><time itemprop=t>\x01</time></p>',
        "<p itemscope><b itemprop=x>a\x01<script></script>\x02</b></p>",
        "<div id=a itemscope itemprop=a itemref=a></div>",
    ],
)
def test_odd_markup_loses_no_item(before):
    assert [record["name"] for record in records(before + MICRODATA + ld(MUG), PRODUCTS)] == ["杯", "Cup"]


@pytest.mark.parametrize("html", ["", " ", "<!-- -->", "<p>plain"])
def test_a_page_with_no_items(html):
    assert items(html) == []


@pytest.mark.parametrize(
    ("html", "value"),
    [
        ("<b itemprop=x> a\n <i>b</i>c<i>, </i>(<i>d</i>) <i>.</i></b>", "a bc, (d) ."),
        ("<div itemprop=x><p>a<br>b</p><ul><li>c<li>d</ul>e<div><div>f</div></div></div>", "a\nb\n\nc\nd\n\ne\nf"),
        ("<b itemprop=x>a<script>1</script>b<!-- 2 -->c<meta>d<style>3</style></b>", "abcd"),
        ("<b itemprop=x content=1>one</b>", "1"),
        ("<data itemprop=x value=1>one</data>", "1"),
        ("<time itemprop=x datetime=1>one</time><time itemprop=x> two </time>", ["1", "two"]),
        (
            "<a itemprop=x href=' b '>b</a><a itemprop=x>c</a><object itemprop=x data=d></object>",
            [URL + "b", "", URL + "d"],
        ),
        ("<b itemprop=x itemscope itemtype='A B' itemid=1>b</b>", {"@type": ["A", "B"], "@id": "1", "value": "b"}),
    ],
)
def test_microdata_values(html, value):
    assert items(f"<div itemscope>{html}</div>") == [{"x": value, "@source": "microdata"}]


def test_an_action_s_form_control():
    [item] = items("<form itemscope><input itemprop=query-input name=q required></form>")
    assert item["query-input"] == {"valueRequired": True, "valueName": "q"}


def test_a_referenced_item_goes_to_its_first_claimant():
    shared = "<p id=a><b itemprop='x y'>1</b></p><p id=b itemprop=z itemscope>2</p>"
    first, second = items("<p itemscope itemref='a none b'></p>" * 2 + shared)
    assert first == {"x": "1", "y": "1", "z": {"value": "2"}, "@source": "microdata"}
    assert second == first | {"z": None}


def test_a_long_chain_of_items_is_cut_into_several():
    chain = "".join(f"<p id={n} itemscope itemprop=next itemref={n + 1}></p>" for n in range(MAX_ITEM_DEPTH * 50))
    assert len(items(chain)) == 50


@pytest.mark.parametrize(
    "bomb",
    [
        "<div itemscope itemprop='a b'>" * 60,
        f"<p itemscope itemref='{'a ' * 50_000}'></p><p id=a itemprop=x>{'x' * 50_000}</p>",
        f"<p itemscope itemref='{'a ' * 50_000}'></p><p id=a>{'<b itemprop></b>' * 5000}</p>",
    ],
    ids=["names", "text", "elements"],
)
def test_microdata_that_multiplies_is_dropped(bomb):
    assert [item["name"] for item in items(MICRODATA + ld(MUG) + bomb)] == ["杯", "Cup"]


@pytest.mark.parametrize(
    ("kind", "pattern"), [("css", "tr"), ("xpath", "//tr"), ("css", "table"), ("regular", "<tr.*</tr>")]
)
def test_an_earlier_match_is_read_with_the_page_s_base(kind, pattern):
    html = "<base href=b/><table><tr itemscope><td><img itemprop=image src=c></tr></table>" + MICRODATA
    assert items(html, {"type": kind, "pattern": pattern}) == [{"image": URL + "b/c", "@source": "microdata"}]


def test_an_earlier_match_may_be_the_script():
    assert [item["name"] for item in items(ld(MUG) + MICRODATA, {"type": "css", "pattern": "script"})] == ["杯"]


def test_a_template_holds_no_items():
    assert items(f"<template>{MICRODATA}{ld(MUG)}</template>") == []


def test_xml_is_read_as_xml():
    body = ld(f"<![CDATA[{MUG}]]>") + '<p itemscope=""><b itemprop="name"/><b itemprop="name">Cup</b></p>'
    xml = f'<html xmlns="http://www.w3.org/1999/xhtml">{body}</html>'
    assert [item["name"] for item in items(xml, content_type="application/xml")] == ["杯", ["", "Cup"]]


def test_the_page_s_encoding_is_used():
    assert records(f"<meta charset=gbk>{ld(MUG)}".encode("gbk"), PRODUCTS)[0]["name"] == "杯"


def test_a_page_is_parsed_once_whatever_its_rules(monkeypatch):
    narrowed = [{"type": "css", "pattern": "section"}, {"type": "structured", "content": {"image": "image"}}]
    rules = compile_task(parse=[{"type": "css", "content": {"h": "h1"}}, PRODUCTS, *narrowed])
    html = f"<!doctype html><base href=/b/>{ld(MUG)}<h1>Mugs</h1><section>{MICRODATA}</section>"
    parse = Mock(wraps=turbohtml.parse)
    monkeypatch.setattr(turbohtml, "parse", parse)
    assert rules.extract("t", Document(URL, html.encode(), "text/html")).records == [
        {"h": "Mugs"},
        {"name": "杯", "price": 9.5},
        {"name": "Cup", "price": 3},
        {"image": "http://shop.test/b/c.jpg"},
    ]
    assert parse.call_count == 1


def test_a_selector_is_no_type():
    with pytest.raises(ConfigError, match="such as Product"):
        compile_task(parse=[{"type": "structured", "pattern": "div.item"}])


@pytest.mark.parametrize("name", ["product", "product-ref"])
def test_the_schema_org_samples(name):
    def reshaped(value, key=None):
        if isinstance(value, list):
            return [reshaped(each, key) for each in value]
        if isinstance(value, dict):
            properties = {key: reshaped(each, key) for key, each in value["properties"].items()}
            return {"@type": value["type"].removeprefix("http://schema.org/"), **properties}
        return URL + value if key == "image" else value

    expected = reshaped(json.loads(conformance_file(f"schema-org/{name}.json")))
    found = records(conformance_file(f"schema-org/{name}.html"), {"type": "structured"}, url=URL)
    assert found == [item | {"@source": "microdata"} for item in expected]


@pytest.mark.slow
def test_a_crawl(project, serve):
    site = serve({"/": ld(MUG) + "<a href=/cup>cup</a>", "/cup": MICRODATA})
    project.configure(site.url("/"), task={"parse": [{"type": "structured", "pattern": "Product"}], "key": ["name"]})
    project.run("--procs", 1)
    found = {record["name"]: (record["@source"], record["_url"]) for record in project.records()}
    assert found == {"杯": ("json-ld", site.url("/")), "Cup": ("microdata", site.url("/cup"))}
