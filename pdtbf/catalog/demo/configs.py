"""Writes the demo's two configs: the crawl of the practice shop, and the catalog."""

from pathlib import Path

import yaml

from pdtbf.catalog.demo.shops import ShopServer
from pdtbf.catalog.demo.wares import products

_CRAWL = r"""
master_port: 0
politeness: {per_host: 32}
tasks:
  - task_id: categories
    start_urls: ["SHOP/"]
    parse:
      - {type: css, pattern: li.category a, content: {url: {select: "::attr(href)", as: url}}}
    follow: [{field: url, task: listings}]
  - task_id: listings
    paginate: {param: page, start: 1}
    parse:
      - {type: regular, pattern: 'window\.listing = (\{.*\});'}
      - {type: json, pattern: products, content: {url: {select: url, as: url}}}
    follow: [{field: url, task: items}]
  - task_id: items
    key: [sku]
    parse:
      - type: css
        pattern: article.item
        content:
          sku: {select: 'script[type="application/ld+json"]', json: sku, required: true}
          title: h1
          price: {select: .price, as: price}
          stock: {select: .stock, regex: '(\d+)', as: int, default: 0}
"""


def write_crawl(folder: Path, practice_shop: str) -> Path:
    path = folder / "config.yaml"
    path.write_text(_CRAWL.replace("SHOP", practice_shop), encoding="utf-8")
    return path


def catalog_config(crawl: Path, shops: list[ShopServer], site_url: str) -> str:
    crawled = {"kind": "crawl", "config": str(crawl), "task": "items", "shop": "Practice shop", "currency": "USD"}
    config = {
        "database": f"sqlite:///{crawl.with_name('catalog.db')}",
        "staging": str(crawl.with_name("catalog-staging.db")),
        "allow_private": True,
        "site": {"name": "Practice catalog", "url": site_url},
        "sources": [
            crawled | {"fields": {"key": "sku", "name": "title", "price": "price", "stock": "stock"}},
            *({"kind": each.shop.kind, "url": each.url, "shop": each.shop.name} for each in shops),
        ],
        "delivery_forms": [
            {"name": "refurbished", "match": ["refurbished"], "comparable": False},
            {"name": "gift-wrapped", "match": ["gift-wrapped"]},
        ],
        "products": products(),
    }
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True, default_flow_style=None)
