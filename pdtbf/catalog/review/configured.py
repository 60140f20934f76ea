"""The config's own `sources`, as the last publish knew them. The server does not read that section, or its secrets."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from pdtbf.catalog.db.bulk import insert_rows
from pdtbf.catalog.db.tables import configured_sources
from pdtbf.catalog.listings import Scan
from pdtbf.catalog.platforms import identity, site_of
from pdtbf.catalog.publish.readings import Reading
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.sources import Source
from pdtbf.catalog.terms import Kind

# Many shops may have these on one host. Any other kind of source stands for its whole site.
_SHARED_HOST = (Kind.MERCHANT_JSON, Kind.LDXP, Kind.SHOP_16688)


@dataclass(frozen=True, slots=True)
class ConfiguredSource:
    # As in `scan_runs`.
    source: str
    shop_name: str | None
    shop_token: str
    # A hash of where it is, since its address may hold a secret.
    place: str | None


class Twins:
    """Finds the configured source that is the same shop as a reviewed one."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        """A command that could read `sources` also knows those that were added since the last publish."""
        added = [_describe(Source(Kind(each.kind), each.url or "", each), None) for each in settings.sources]
        known = [*added, *list_configured(connection)]
        # LDXP takes a shop's token in any case.
        self._by_token = {each.shop_token.lower(): each.source for each in known}
        self._by_place = {each.place: each.source for each in known if each.place}

    def of(self, kind: Kind, url: str) -> str | None:
        by_token = self._by_token.get(Source(kind, url).shop_token.lower())
        return by_token or self._by_place.get(_place(kind, url) or "")


def list_configured(connection: Connection) -> list[ConfiguredSource]:
    columns = (configured_sources.c[name] for name in ConfiguredSource.__slots__)
    return [ConfiguredSource(*row) for row in connection.execute(select(*columns).order_by(configured_sources.c.id))]


def record_configured(connection: Connection, readings: Sequence[Reading]) -> None:
    # A scan knows more of its shop than an address does, so a failure keeps what an earlier one found.
    before = {each.source: each for each in list_configured(connection)}
    rows = [
        asdict((None if each.scan else before.get(each.source.label)) or _describe(each.source, each.scan))
        for each in readings
        if each.source.configured
    ]
    connection.execute(configured_sources.delete())
    insert_rows(connection, configured_sources, rows)


def _describe(source: Source, scan: Scan | None) -> ConfiguredSource:
    place = _place(source.kind, source.url or (scan and scan.url) or "")
    return ConfiguredSource(source.label, scan.name if scan else None, scan.token if scan else source.shop_token, place)


def _place(kind: Kind, url: str) -> str | None:
    if "://" not in url:
        return None
    return hashlib.sha256((identity(kind, url) if kind in _SHARED_HOST else site_of(url)).encode()).hexdigest()
