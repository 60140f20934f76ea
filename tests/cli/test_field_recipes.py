"""The recipes for a shop and for an API, followed as they are written and checked against each site's own data."""

import re

import pytest

from pdtbf.demo import categories
from pdtbf.demo.pages import render
from tests import datasette_server
from tests.cli.test_guides import follow, lines, recipe  # noqa: F401
from tests.commands import wait_until

pytestmark = pytest.mark.slow


def test_a_shop_gives_one_row_a_product(project, follow):  # noqa: F811
    server = project.start("shop", "--port", 0)
    origin = wait_until(lambda: re.search(r"(http://\S+)/ ", server.said))[1]
    follow(recipe("A shop, one row a product"), "http://127.0.0.1:8750", origin)
    found = sorted(lines(project, "products.jsonl"), key=lambda record: record["_url"])
    [tea] = [category for category in categories() if category.slug == "tea"]
    for record, item in zip(found, tea.items, strict=True):
        photos = [(project.folder / "files" / path).read_text() for path in record.pop("photos")]
        assert photos == [render(path).text for path in item.photo_paths]
        assert {name: value for name, value in record.items() if name[0] != "_"} == {
            "title": item.title,
            "trail": "Categories > Tea & Coffee",
            "in_stock": item.stock > 0,
            "added": item.added_on.isoformat(),
            "specs": item.specs,
            "sizes": [
                {"Size": v.size, "Width": f"{v.width_cm} cm", "Height": f"{v.height_cm} cm"} for v in item.variants
            ],
            "variants": [{"sku": each.sku, "price": each.price} for each in item.variants],
            "shop": "Practice Shop",
        }


def test_datasette_gives_every_row_whole(project, follow):  # noqa: F811
    written = "https://git.example/api/v1/repos/ann/shop/issues?limit=50"
    with datasette_server.Datasette() as server:
        follow(recipe("A JSON API"), written, f"{server.url}.json?_shape=array")
    found = [{name: each[name] for name in each if name[0] != "_"} for each in lines(project, "issues.jsonl")]
    assert sorted(found, key=lambda row: row["id"]) == datasette_server.ROWS
