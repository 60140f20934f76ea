import json
import socket

import msgspec
import pytest

from pdtbf.config.schema import Config
from pdtbf.errors import ConfigError
from pdtbf.parse import Document, Rules
from pdtbf.parse.structured import extract_items
from pdtbf.request import PLAIN
from tests.parse.running import ROOT, compile_task, conformance_file, records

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
    assert extract_items(html, URL) == records(html, {"type": "structured"}, key=["name"]) == expected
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
    assert extract_items(html, URL) == []


def test_the_page_s_encoding_is_used():
    assert records(f"<meta charset=gbk>{ld(MUG)}".encode("gbk"), PRODUCTS)[0]["name"] == "杯"


def test_the_fast_path_gives_the_same_records():
    narrowed = [{"type": "css", "pattern": "section"}, {"type": "structured", "content": {"image": "image"}}]
    task = {"task_id": "t", "parse": [{"type": "css", "content": {"h": "h1"}}, PRODUCTS, *narrowed]}
    config = msgspec.convert({"tasks": [task]}, Config)
    html = f"<!doctype html><base href=/b/>{ld(MUG)}<h1>Mugs</h1><section>{MICRODATA}</section>"
    for fast in (True, False):
        rules = Rules(config, ROOT, fast=fast)
        assert rules.extract("t", Document(URL, html.encode(), "text/html", PLAIN)).records == [
            {"h": "Mugs"},
            {"name": "杯", "price": 9.5},
            {"name": "Cup", "price": 3},
            {"image": "http://shop.test/b/c.jpg"},
        ]
        assert rules.fast_pages == fast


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


def test_a_crawl(project, serve):
    site = serve({"/": ld(MUG) + "<a href=/cup>cup</a>", "/cup": MICRODATA})
    project.configure(site.url("/"), task={"parse": [{"type": "structured", "pattern": "Product"}], "key": ["name"]})
    project.run("--procs", 1)
    found = {record["name"]: (record["@source"], record["_url"]) for record in project.records()}
    assert found == {"杯": ("json-ld", site.url("/")), "Cup": ("microdata", site.url("/cup"))}
