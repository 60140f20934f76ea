"""Stand-ins for other people's shop software, with the habits that their contracts warn of."""

import json
from urllib.parse import parse_qsl, urlsplit

from tests.catalog.rig import as_json


class Shop:
    """Called with a Hit. `trouble` maps a piece of a path to the answer that it gets instead."""

    def __init__(self):
        self.trouble = {}

    def __call__(self, hit):
        if hit.path == "/robots.txt":
            return self.trouble.get(hit.path)
        for piece, answer in self.trouble.items():
            if piece in hit.path:
                return answer
        url = urlsplit(hit.path)
        return self.answer(url.path, json.loads(hit.body) if hit.body else dict(parse_qsl(url.query)))


def page_of(items, page, size):
    return items[(int(page) - 1) * size : int(page) * size]


def woo_product(number, price="1850", minor_unit=2, currency="USD", **more):
    prices = {"price": price, "sale_price": "1", "currency_code": currency, "currency_minor_unit": minor_unit}
    flags = {"is_purchasable": True, "is_in_stock": True, "is_on_backorder": False, "low_stock_remaining": None}
    basics = {"id": number, "parent": 0, "name": "Inkwell Pro", "permalink": f"https://maple.example/p/{number}"}
    return {**basics, "prices": prices, **flags, "variations": [], **more}


class WooCommerce(Shop):
    def __init__(self, *products, unlisted=()):
        super().__init__()
        self.products, self.unlisted = list(products), unlisted

    def answer(self, path, query):
        if path == "/wp-json/wc/store/v1/products":
            items = [each for each in self.products if bool(each["parent"]) == (query.get("type") == "variation")]
            size = min(int(query.get("per_page", 10)), 100)
            totals = {"X_WP_Total": len(items), "X_WP_TotalPages": -(-len(items) // size)}
            return as_json(page_of(items, query.get("page", 1), size), **totals)
        for each in (*self.products, *self.unlisted):
            if path == f"/wp-json/wc/store/v1/products/{each['id']}":
                return as_json(each)
        return as_json({"code": "woocommerce_rest_product_invalid_id", "data": {"status": 404}}, 404)


def dujiao_product(slug, title="Inkwell Pro", **more):
    stock = {"fulfillment_type": "manual", "manual_stock_available": 9, "auto_stock_available": 0}
    return {"slug": slug, "category_id": 4, "title": {"zh-CN": title}, "price_amount": "128.00", **stock, **more}


class Dujiao(Shop):
    """Two products a page. A None is one that a reseller drops after paging. Only the detail has SKUs."""

    def __init__(self, *products):
        super().__init__()
        self.products = list(products)

    def answer(self, path, query):
        if not path.startswith("/api/v1/public"):
            return "<html><div id=app></div></html>"
        path, extra = path.removeprefix("/api/v1/public"), {}
        if path == "/config":
            data = {"site_name": "Plain", "brand": {"site_name": "Lantern Keys"}, "currency": "CNY"}
        elif path == "/categories":
            data = [{"id": 4, "parent_id": 0, "name": {"en-US": "Software plans"}}]
        elif path == "/products":
            listed = filter(None, page_of(self.products, query["page"], 2))
            data = [{name: value for name, value in each.items() if name != "skus"} for each in listed]
            total = len(self.products)
            extra = {"pagination": {"page": int(query["page"]), "total": total, "total_page": -(-total // 2)}}
        else:
            data = next(each for each in self.products if each and path == f"/products/{each['slug']}")
        return as_json({"status_code": 0, "msg": "success", "data": data, **extra})


def refusal(message):
    return as_json({"code": 0, "msg": message, "data": None})


def goods_16688(number, **more):
    return {"goods_no": number, "name": "Inkwell Pro 卡密", "price": 42.5, "stock_available_quantity": 15, **more}


class Platform16688(Shop):
    def __init__(self, *goods, number="S343514"):
        super().__init__()
        self.goods, self.number = list(goods), number

    def answer(self, path, body):
        if path == "/shopApi/shop/detail" and body["shop_no"] in (self.number, "OTTER"):
            return as_json({"code": 1, "data": {"shop_no": self.number, "shop_alias": "OTTER", "name": "Otter"}})
        if path == "/shopApi/goods/list" and body == {"shop_no": self.number, "sort": "default"}:
            return as_json({"code": 1, "data": {"list": self.goods}})
        return refusal("店铺不存在")


def ldxp_goods(key, price=138.5, goods_type="card", **more):
    basics = {"goods_key": key, "goods_type": goods_type, "name": "Inkwell Pro 直充", "price": price}
    return {**basics, "category": {"id": 41, "name": "Plans"}, "extend": {"stock_count": 12}, **more}


class Ldxp(Shop):
    """Gives two goods a page, whatever size is asked for."""

    def __init__(self, *goods, token="HERON7"):
        super().__init__()
        self.goods, self.token = list(goods), token
        self.custom_status, self.needs_category, self.repeats_first_page = 1, False, False

    def answer(self, path, body):
        if body.get("token", "").lower() != self.token.lower():
            return refusal("店铺链接不存在")
        goods = [each for each in self.goods if each["goods_type"] == body.get("goods_type")]
        if path == "/shopApi/Shop/info":
            data = {"nickname": "Paper Heron", "token": self.token, "custom_status": self.custom_status}
        elif path == "/shopApi/Shop/categoryList":
            data = [{"id": 41, "name": "Plans", "goods_count": len(goods)}]
        else:
            listed = [] if self.needs_category and body["category_id"] != 41 else goods
            data = {"total": len(goods), "list": page_of(listed, 1 if self.repeats_first_page else body["current"], 2)}
        return as_json({"code": 1, "msg": "success", "data": data})


def product_page(*blocks):
    texts = (block if isinstance(block, str) else json.dumps(block) for block in blocks)
    return "<!doctype html>" + "".join(f'<script type="application/ld+json">{text}</script>' for text in texts)


def ld_product(sku, price="199.00", name="Orbit Max", **offer):
    offer = {
        "@type": "Offer",
        "price": price,
        "priceCurrency": "CNY",
        "availability": "https://schema.org/InStock",
        **offer,
    }
    return {"@context": "https://schema.org", "@type": "Product", "name": name, "sku": sku, "offers": offer}


def sitemap(*urls, index=False):
    root, entry = ("sitemapindex", "sitemap") if index else ("urlset", "url")
    return f"<{root}>{''.join(f'<{entry}><loc>{url}</loc></{entry}>' for url in urls)}</{root}>"
