"""Serves each made-up shop on a loopback port of its own."""

import json
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from pdtbf.catalog.demo import platforms
from pdtbf.catalog.demo.pages import missing_page, page_at
from pdtbf.catalog.demo.wares import DOUBTED, Ware, wares


class Shop(NamedTuple):
    name: str
    kind: str
    path: str
    answer: Callable[[str, list[Ware], platforms.Asked], Any]
    # Roughly, its currency to the dollar.
    price_factor: float
    currency: str = "USD"
    has_the_doubted_ware: bool = False


LISTED = (
    Shop("Quiet Fox", "merchant_json", "/feed.json", platforms.merchant_json, 1, has_the_doubted_ware=True),
    Shop("Maple Goods", "woocommerce", "/", platforms.woocommerce, 1),
    Shop("Birch & Co", "schema_org", "/", platforms.schema_org, 0.9, "EUR"),
    Shop("Lantern 灯笼小店", "dujiao_next", "/", platforms.dujiao_next, 7, "CNY"),
    Shop("Otter Supplies", "16688", "/shop/OTTER", platforms.shop_16688, 7, "CNY"),
    Shop("Paper Heron", "ldxp", "/shop/HERON7", platforms.ldxp, 7, "CNY"),
)
# For the visitor to apply with.
UNLISTED = Shop("Thrifty Wren", "merchant_json", "/feed.json", platforms.merchant_json, 0.85)
UNLISTED_WITH_NO_FEED = Shop("Plain Badger", "other", "/", platforms.other, 0.95)


class ShopServer(ThreadingHTTPServer):
    def __init__(self, shop: Shop) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.shop = shop
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = self.origin + shop.path
        self.day = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: ShopServer

    def do_GET(self) -> None:
        self._answer({})

    def do_POST(self) -> None:
        self._answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing: the terminal is the publisher's."""

    def _answer(self, body: dict[str, Any]) -> None:
        server, shop = self.server, self.server.shop
        asked = platforms.Asked(server.origin, self.path.partition("?")[0], body)
        stocked = wares(shop.name, shop.price_factor, server.day) + ([DOUBTED] if shop.has_the_doubted_ware else [])
        if (found := shop.answer(shop.name, stocked, asked)) is None:
            found = page_at(asked.path, shop.name, shop.currency, stocked)
        text = missing_page(shop.name) if found is None else found
        self.send_response(404 if found is None else 200)
        self.send_header("Content-Type", "text/html; charset=utf-8" if isinstance(text, str) else "application/json")
        if shop.kind == "woocommerce" and isinstance(found, list):
            self.send_header("X-WP-Total", str(len(found)))
            self.send_header("X-WP-TotalPages", "1")
        self.end_headers()
        self.wfile.write((text if isinstance(text, str) else json.dumps(text)).encode())
