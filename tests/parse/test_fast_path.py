"""The fast path gives what the tree path gives, and is really taken."""

import os

import msgspec
import pytest

from bench import site
from pdtbf.config.schema import Config
from pdtbf.parse import Document, Rules
from pdtbf.parse.fast import plan
from tests import manuals
from tests.parse import soup
from tests.parse.running import ROOT

EVERYTHING = bool(os.environ.get("PDTBF_ALL_COMBINATIONS"))


def css(content, pattern=None, follow="a[href]"):
    return {"parse": [{"type": "css", "pattern": pattern, "content": content}], "follow": [{"css": follow}]}


def xpath(content, pattern=None, follow="//a/@href"):
    return {"parse": [{"type": "xpath", "pattern": pattern, "content": content}], "follow": [{"xpath": follow}]}


TASKS = {
    "links": {"follow": [{"css": "a"}]},
    "links-xpath": {"follow": [{"xpath": "//a"}, {"xpath": "//a/@href", "deny": ["1"]}]},
    "product": css({"title": "title", "price": ".price"}),
    "product-xpath": xpath({"title": "//title/text()", "price": '//span[@class="price"]/text()'}),
    "heading": css({"title": "title::text", "heading": "h1"}, follow="a::attr(href)"),
    "heading-xpath": xpath({"title": "//title", "heading": "//h1"}, follow="//a[@href]"),
    "own-text": css({"heading": "h1::text", "price": "span.price ::text"}, follow='a[rel="next"]'),
    "own-text-xpath": xpath({"heading": "./h1/text()", "n": {"select": "//*[@id='main']", "as": "float"}}),
    "numbers": css({"a": {"select": '[class="price"]::text', "as": "price"}, "b": {"select": "b", "as": "int"}}),
    "attributes-xpath": xpath({"n": "//span/@data-n", "checked": "//div/@checked", "link": "//a[@id='main']/@href"}),
    "attributes": css(
        {
            "about": 'meta[name="description"]::attr(content)',
            "image": {"select": "img::attr(src)", "as": "url"},
            "n": "span::attr(data-n)",
            "link": "a.price::attr(href)",
        }
    ),
    "markup": css({"main": {"select": "#main", "as": "html"}, "link": {"select": "h2", "as": "url"}}),
    "lists": css({"all": {"select": "b.price", "all": True}, "n": {"select": "script", "json": "n"}}, follow="h2 a"),
    "items": css(
        {"html": {"as": "html"}, "own": "::text", "link": "h1 a::attr(href)", "cut": {"remove": "b"}, "b": "> b"},
        "div.item",
    ),
    "items-xpath": xpath(
        {"html": {"as": "html"}, "own": "text()", "link": ".//a/@href", "first": "./*[1]"},
        "//*[contains(@class, 'item')]",
        "//li[has-class('price')]//a",
    ),
    "chain": {
        "parse": [
            {"type": "css", "pattern": "table.item td:first-child"},
            {"type": "xpath", "pattern": "./span", "content": {"link": "a/@href", "text": {"as": "text"}}},
            {"type": "regular", "content": {"digit": {"regex": r"\d"}}},
        ],
        "follow": [{"field": "link"}, {"css": "a[href]", "carry": ["digit"]}],
    },
}


class Both:
    def __init__(self, task):
        config = msgspec.convert({"tasks": [{"task_id": "t", **task}]}, Config)
        self.fast, self.tree = Rules(config, ROOT), Rules(config, ROOT, fast=False)

    def compare(self, body, content_type="text/html"):
        document = Document("http://shop.test/dir/page", body, content_type)
        assert self.fast.extract("t", document) == self.tree.extract("t", document), body[:5000]

    @property
    def fast_share(self):
        assert self.tree.fast_pages == 0
        return self.fast.fast_pages / (self.fast.fast_pages + self.fast.tree_pages)


@pytest.fixture
def every_page_tried(monkeypatch):
    monkeypatch.setattr(plan, "PATIENCE", 10**9)
    monkeypatch.setattr(plan, "ALLOWANCE", 10**9)


@pytest.mark.parametrize("name", TASKS)
def test_tag_soup(name, every_page_tried):
    both = Both(TASKS[name])
    for seed in range(3000 if EVERYTHING else 150):
        both.compare(soup.Soup(f"{name} {seed}").page())
    assert both.fast_share > 0.2


@pytest.mark.parametrize("name", TASKS)
def test_awkward_pages(name, every_page_tried):
    both = Both(TASKS[name])
    rest = '<h1>Mug</h1><div class="item"><span class="price">3</span><a href="p?é">p</a></div>'
    for piece in soup.ODDITIES + soup.ODD_TEXTS:
        both.compare((piece + rest).encode())
        both.compare((rest + piece).encode())
    for label in ("gbk", "windows-1252", "utf-16"):
        both.compare(rest.encode(label), f"text/html; charset={label}")
    both.compare(rest.encode("latin-1"), "text/html; charset=utf-8")
    both.compare(b"<div>" * 300 + rest.encode())
    both.compare(rest.encode(), "application/xml")
    both.compare(b"")
    assert both.fast_share > 0.3


@pytest.mark.parametrize("name", ["links", "heading", "heading-xpath"])
@pytest.mark.parametrize("manual", manuals.MANUALS)
def test_manuals(manual, name):
    both = Both(TASKS[name])
    files = sorted(manuals.locate(manual).rglob("*.html"))
    for file in files if EVERYTHING else files[:: len(files) // 20]:
        both.compare(file.read_bytes())
    assert both.fast_share > 0.8


@pytest.mark.parametrize("task", [TASKS["product"], TASKS["product-xpath"], css({"name": "h1"}, "div.offer")])
def test_shop_pages(task):
    both = Both(task)
    for number in range(5):
        both.compare(site.page(number, 1000))
    assert both.fast_share == 1


@pytest.mark.parametrize(
    "task",
    [
        css({"x": "h1 + p"}),
        css({"x": "h1:first-child"}),
        css({"x": "h1, h2"}),
        css({"x": "p"}),
        css({"x": "td"}),
        css({"x": "body"}),
        css({"x": {"as": "text"}}),
        css({"x": "+ p"}, "h1"),
        xpath({"x": "//h1[1]"}),
        xpath({"x": ".."}, "//h1"),
        xpath({"x": "//p"}, "//h1"),
        xpath({"x": "following-sibling::p"}, "//h1"),
    ],
)
def test_selectors_that_look_around_take_the_tree_path(task):
    both = Both(task)
    both.compare(b"<h1>a</h1><p>b</p>")
    assert both.fast_share == 0


def test_a_page_of_many_matches_is_left_to_the_tree():
    both = Both(TASKS["items"])
    both.compare(b'<div class="item">x</div>' * 100)
    assert both.fast_share == 0


def test_a_site_that_keeps_failing_is_tried_seldom_but_again():
    both = Both(TASKS["links"])
    for _ in range(plan.PATIENCE + 1):
        both.compare(b"<template></template>")
    for _ in range(plan.PATIENCE + 1):
        both.compare(b"<a href=/x>x</a>")
    assert both.fast.fast_pages == 2
