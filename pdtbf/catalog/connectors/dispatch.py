"""Hands a source to the reader for its kind."""

from pdtbf.base.urls import origin_of
from pdtbf.catalog.connectors import (
    any_shop,
    crawl,
    dujiao_next,
    ldxp,
    merchant_json,
    schema_org,
    shop_16688,
    staged,
    woocommerce,
)
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.listings import Scan, ScanError, one_source
from pdtbf.catalog.sources import Source
from pdtbf.catalog.terms import Kind, Outcome, Stock

_READERS = {
    Kind.MERCHANT_JSON: merchant_json.read,
    Kind.WOOCOMMERCE: woocommerce.read,
    Kind.SCHEMA_ORG: schema_org.read,
    Kind.DUJIAO_NEXT: dujiao_next.read,
    Kind.SHOP_16688: shop_16688.read,
    Kind.LDXP: ldxp.read,
    Kind.OTHER: any_shop.read,
}
# The platforms that a shop runs on its own site: their names, an address that each answers at, and its test.
APIS = {
    Kind.DUJIAO_NEXT: ("Dujiao-Next", f"{dujiao_next.API}/config", dujiao_next.is_at),
    Kind.WOOCOMMERCE: ("WooCommerce", woocommerce.PRODUCTS, woocommerce.is_at),
}


def api_at(client: Client, origin: str) -> Kind | None:
    for kind, (_, _, is_at) in APIS.items():
        try:
            if is_at(client, origin):
                return kind
        except ScanError as error:
            # That says nothing of what it runs, and asks us to stop.
            if error.outcome == Outcome.RATE_LIMITED:
                raise
    return None


def read_source(source: Source, client: Client, staging: Database | None, *, rescan: bool) -> Scan:
    """With no `staging`, nothing is stored and no earlier scan stands in."""
    client.begin_source()
    client.consenting = origin_of(source.url) if source.ignores_robots else None
    with one_source():
        scan = _read(source, client, staging, rescan)
    if configured := source.configured:
        scan.name = configured.shop or scan.name
        for listing in scan.listings if configured.assume_in_stock else ():
            if listing.stock == Stock.UNKNOWN:
                listing.stock = Stock.IN_STOCK
    return scan


def _read(source: Source, client: Client, staging: Database | None, rescan: bool) -> Scan:
    configured = source.configured
    if configured and configured.file:
        return merchant_json.read_file(client, configured.file, source.url)
    if configured and source.kind == Kind.CRAWL:
        return crawl.read(configured)
    if source.kind == Kind.LDXP and staging:
        return staged.read(client, staging, source.url, rescan=rescan)
    kind = source.kind
    if kind == Kind.OTHER and source.ignores_robots:
        kind = api_at(client, origin_of(source.url)) or kind
    scan = _READERS[kind](client, source.url)
    if source.kind == Kind.SHOP_16688 and not configured and scan.url != source.url:
        raise ScanError(Outcome.API_CHANGED, f"the shop that was reviewed now answers as another, {scan.url}")
    return scan
