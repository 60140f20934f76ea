"""Hands a source to the reader for its kind."""

from pdtbf.catalog.connectors import merchant_json
from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.listings import Scan
from pdtbf.catalog.sources import Source
from pdtbf.catalog.terms import Stock


def read_source(source: Source, client: Client, staging: Database, *, rescan: bool) -> Scan:
    client.begin_source()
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
    return merchant_json.read(client, source.url)
