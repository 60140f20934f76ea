"""Hands a source to the reader for its kind."""

from pdtbf.catalog.connectors import crawl, dujiao_next, merchant_json, schema_org, shop_16688, staged, woocommerce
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
}


def read_source(source: Source, client: Client, staging: Database, *, rescan: bool) -> Scan:
    client.begin_source()
    with one_source():
        scan = _read(source, client, staging, rescan)
    if configured := source.configured:
        scan.name = configured.shop or scan.name
        for listing in scan.listings if configured.assume_in_stock else ():
            if listing.stock == Stock.UNKNOWN:
                listing.stock = Stock.IN_STOCK
    return scan


def _read(source: Source, client: Client, staging: Database, rescan: bool) -> Scan:
    configured = source.configured
    if configured and configured.file:
        return merchant_json.read_file(client, configured.file, source.url)
    if configured and source.kind == Kind.CRAWL:
        return crawl.read(configured)
    if source.kind == Kind.LDXP:
        return staged.read(client, staging, source.url, rescan=rescan)
    scan = _READERS[source.kind](client, source.url)
    if source.kind == Kind.SHOP_16688 and not configured and scan.url != source.url:
        raise ScanError(Outcome.API_CHANGED, f"the shop that was reviewed now answers as another, {scan.url}")
    return scan
