"""Merchant JSON: one feed that lists everything. An item with a bad key, name, link or price refuses it all."""

from pathlib import Path
from typing import Any

from pdtbf.base.log import printable
from pdtbf.base.secrets import redact_uri
from pdtbf.base.urls import host_of, origin_of
from pdtbf.base.wording import counted
from pdtbf.catalog.addresses import safe_link
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.fields import Fields, Shelf, stock_of_count, stock_of_word
from pdtbf.catalog.connectors.replies import json_of, parse_json
from pdtbf.catalog.listings import Listing, Scan, ScanError
from pdtbf.catalog.platforms import digest_token
from pdtbf.catalog.terms import Kind, Outcome
from pdtbf.net.exchange import Reply

_KEYS = ("id", "sku", "product_key", "url", "product_url")


def read(client: Client, url: str) -> Scan:
    return scan_of_reply(client.get(url, accept="application/json"), url, client.settings.allow_private)


def scan_of_reply(reply: Reply, url: str, allow_private: bool) -> Scan:
    feed = json_of(reply, url)
    if "json" not in (content_type := reply.headers.get("content-type", "json").lower()):
        raise ScanError(
            Outcome.API_CHANGED, f"{redact_uri(url)} is sent as {content_type[:80]!r}; use application/json"
        )
    return _scan(feed, url, allow_private)


def read_file(client: Client, path: str, written_as: str) -> Scan:
    limit_mb = client.budget.reply_mb
    try:
        with open(path, "rb") as file:
            body = file.read(int(limit_mb * 2**20) + 1)
    except OSError as error:
        raise ScanError(Outcome.FAILED, f"cannot read {path}: {error.strerror}; check `file`") from error
    if len(body) > limit_mb * 2**20:
        raise ScanError(Outcome.FAILED, f"{path} is over {limit_mb:g} MB; {client.budget.reply_remedy}")
    return _scan(parse_json(body, "the feed"), written_as, client.settings.allow_private)


def _scan(feed: Any, address: str, allow_private: bool) -> Scan:
    root = Fields({"items": feed} if isinstance(feed, list) else feed, "the feed")
    items, shelf = root.array("items"), Shelf()
    for number, values in enumerate(items, 1):
        if isinstance(values, dict):
            item = Fields(values, f"item {number}")
            shelf.add(_listing(item, allow_private), item, item.first(*_KEYS)[0])
    skipped = len(items) - len(shelf.by_key)
    if skipped and not shelf.by_key:
        raise root.wrong("items", "it has no object, so write each item as one")
    shop, is_url = root.optional.part("shop"), "://" in address
    # Never the feed's own URL as the link: it may hold a key.
    name, link = (host_of(address), f"{origin_of(address)}/") if is_url else (Path(address).stem, None)
    return Scan(
        kind=Kind.MERCHANT_JSON,
        # With its secrets masked, so that changing a key does not make it another shop.
        token=digest_token(Kind.MERCHANT_JSON, printable(address)),
        name=shop.text("name") or root.optional.text("shop_name") or name,
        url=safe_link(shop.text("url") or root.optional.text("shop_url"), allow_private) or link,
        listings=shelf.listings,
        note=f"skipped {counted(skipped, 'item')}, for not being a JSON object." if skipped else "",
    )


def _listing(item: Fields, allow_private: bool) -> Listing:
    key = item.key(*_KEYS)
    name, url = item.required("name", "product_name"), item.required("url", "product_url")
    link = safe_link(url, allow_private)
    if link is None or "#" in url or not (allow_private or link.startswith("https:")):
        field = item.first("url", "product_url")[0]
        item.values[field] = redact_uri(url)
        raise item.wrong(field, "use a whole, public https:// address with no fragment or password")
    extras = item.optional
    count = extras.quantity("stock_count", "stock")
    return Listing(
        key=key,
        name=name,
        url=link,
        price=item.amount("price"),
        currency=item.currency("currency", "CNY"),
        stock=stock_of_word(str(item.first("stock_status", "status")[1])) or stock_of_count(count),
        stock_count=count,
        description=extras.text("description"),
        category=extras.text("category", "category_name"),
        auto_delivery=extras.flag("auto_delivery"),
    )
