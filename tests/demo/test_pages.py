import json
import re
from pathlib import Path

import lxml.html
import msgspec
import pytest
import yaml

from pdtbf.config.schema import Config
from pdtbf.demo import categories, items
from pdtbf.demo.pages import render

ROOT = Path(__file__).parents[2]


def tree(target):
    reply = render(target)
    assert reply.status == 200
    return lxml.html.fromstring(reply.text)


def products(target):
    return json.loads(re.search(r"window\.listing = (\{.*\});", render(target).text)[1])["products"]


def test_shop_has_a_few_thousand_distinct_items():
    skus = [item.sku for item in items()]
    assert 2000 < len(set(skus)) == len(skus) < 5000


def test_front_page_links_to_every_category():
    links = tree("/").cssselect("li.category > a")
    assert [(link.text, link.get("href")) for link in links] == [(c.name, c.path) for c in categories()]


def test_listings_hold_each_item_once_and_then_run_empty():
    for category in categories():
        *pages, past_last = (products(f"{category.path}?page={n + 1}") for n in range(category.page_count + 1))
        assert [product["url"] for page in pages for product in page] == [i.path for i in category.items]
        assert all(pages)
        assert past_last == []
        assert products(category.path) == pages[0]


@pytest.mark.slow
def test_item_pages_show_the_catalogue():
    for item in items():
        article = tree(item.path).find(".//article")
        assert article.findtext(".//h1") == item.title
        assert json.loads(article.findtext("script"))["sku"] == item.sku
        assert float(re.sub("[$,]", "", article.findtext(".//p[@class='price']"))) == item.price
        assert tuple(article.xpath(".//img/@src")) == item.image_paths


@pytest.mark.parametrize("target", ["/", categories()[0].path, items()[0].path])
def test_no_link_is_dead(target):
    assert {render(link).status for link in tree(target).xpath("//@href | //@src")} == {200}


@pytest.mark.parametrize("target", ["/item/none", "/category/tea?page=0", "/category/tea?page=x", "*"])
def test_unknown_pages_are_not_found(target):
    assert render(target).status == 404


def test_root_config_starts_on_the_port_it_serves():
    config = msgspec.convert(yaml.safe_load((ROOT / "config.yaml").read_bytes()), Config)
    assert config.tasks[0].start_urls == (f"http://127.0.0.1:{config.serve_practice_shop}/",)


def test_an_item_offers_each_photo_in_two_sizes():
    item = next(item for item in items() if len(item.image_paths) == 3)
    offered = [re.findall(r"(\S+) (\d+)w", srcset) for srcset in tree(item.path).xpath("//img/@srcset")]
    assert [(small, large) for (small, _), (large, _) in offered] == [
        *zip(item.image_paths, item.photo_paths, strict=True)
    ]
    assert all(f'width="{width}"' in render(path).text for pair in offered for path, width in pair)
