"""The least of each platform's API that serves a list of wares. Each gives JSON's value, a page, or None for 404."""

import json
from typing import Any, NamedTuple

from pdtbf.catalog.demo.pages import page_at
from pdtbf.catalog.demo.wares import Ware


class Asked(NamedTuple):
    origin: str
    path: str
    # The query, or the body.
    arguments: dict[str, Any]


def merchant_json(name: str, wares: list[Ware], asked: Asked) -> Any:
    items = [
        {
            "id": number,
            "name": title,
            "url": f"{asked.origin}/p/{number}",
            "price": str(price),
            "currency": "USD",
            "stock": stock,
        }
        for number, title, price, stock in wares
    ]
    return {"shop": {"name": name}, "items": items} if asked.path == "/feed.json" else None


def woocommerce(name: str, wares: list[Ware], asked: Asked) -> Any:
    items = [
        {
            "id": number,
            "name": title,
            "permalink": f"{asked.origin}/p/{number}",
            "prices": {"price": str(int(price * 100)), "currency_code": "USD", "currency_minor_unit": 2},
            "is_in_stock": stock > 0,
        }
        for number, title, price, stock in wares
    ]
    return items if asked.path == "/wp-json/wc/store/v1/products" else None


def schema_org(name: str, wares: list[Ware], asked: Asked) -> Any:
    graph = [
        {
            "@type": "Product",
            "sku": number,
            "url": f"/p/{number}",
            "name": title,
            "offers": {"price": str(price), "priceCurrency": "EUR", "availability": "InStock" if stock else "SoldOut"},
        }
        for number, title, price, stock in wares
    ]
    data = f'<script type="application/ld+json">{json.dumps(graph)}</script>'
    return f"{page_at('/', name, 'EUR', wares)}{data}" if asked.path == "/" else None


def other(name: str, wares: list[Ware], asked: Asked) -> None:
    """It has only the pages that every shop has."""


def dujiao_next(name: str, wares: list[Ware], asked: Asked) -> Any:
    items = [
        {"slug": f"p{number}", "title": {"en-US": title}, "price_amount": str(price), "skus": []}
        | {"fulfillment_type": "manual", "manual_stock_available": stock}
        for number, title, price, stock in wares
    ]
    replies = {"config": {"site_name": name, "currency": "CNY"}, "categories": [], "products": items}
    data = replies.get(asked.path.removeprefix("/api/v1/public/"))
    paging = {"page": 1, "total": len(items), "total_page": 1}
    return None if data is None else {"status_code": 0, "data": data, "pagination": paging}


def shop_16688(name: str, wares: list[Ware], asked: Asked) -> Any:
    items = [
        {"goods_no": f"G{number}", "name": title, "price": str(price), "stock_available_quantity": stock}
        for number, title, price, stock in wares
    ]
    replies = {"/shopApi/shop/detail": {"shop_no": "S000042", "name": name}, "/shopApi/goods/list": {"list": items}}
    return {"code": 1, "data": replies[asked.path]} if asked.path in replies else None


def ldxp(name: str, wares: list[Ware], asked: Asked) -> Any:
    items = [
        {"goods_key": f"k{number}", "name": title, "price": str(price), "extend": {"stock_count": stock}}
        for number, title, price, stock in wares
        if asked.arguments.get("goods_type") == "card"
    ]
    replies = {"info": {"nickname": name}, "categoryList": [], "goodsList": {"total": len(items), "list": items}}
    data = replies.get(asked.path.removeprefix("/shopApi/Shop/"))
    return None if data is None else {"code": 1, "data": data}
