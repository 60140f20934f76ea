"""Lists the enabled sources and reads them, several sites at once and one request at a time on each."""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import Table, select

from pdtbf.catalog.connectors.client import Client
from pdtbf.catalog.connectors.dispatch import read_source
from pdtbf.catalog.db import AnySelect
from pdtbf.catalog.db.engines import Database
from pdtbf.catalog.db.tables import source_intakes
from pdtbf.catalog.listings import ScanError
from pdtbf.catalog.platforms import platform_origin
from pdtbf.catalog.publish.readings import Reading
from pdtbf.catalog.settings import Settings
from pdtbf.catalog.sources import Source
from pdtbf.catalog.staging import candidates
from pdtbf.catalog.terms import ENABLED, Kind, Status

SITES_AT_ONCE = 8


def enabled_sources(settings: Settings, database: Database, staging: Database) -> list[Source]:
    """The operator's own come first, so that they win where two sources are one shop."""
    sources = [Source(Kind(each.kind), each.url or "", configured=each) for each in settings.sources]
    with database.reading() as connection:
        for row in connection.execute(_enabled(source_intakes)):
            sources.append(Source(Kind(row.kind), row.url, intake_id=row.id, ignores_robots=row.ignores_robots))
    with staging.reading() as connection:
        for row in connection.execute(_enabled(candidates)):
            is_new = row.status == Status.APPROVED
            sources.append(Source(Kind(row.kind), row.url, candidate_id=row.id, is_new_candidate=is_new))
    return sources


def _enabled(table: Table) -> AnySelect:
    return select(table).where(table.c.status.in_(ENABLED)).order_by(table.c.id)


def gather(
    sources: list[Source], settings: Settings, staging: Database, rescan: bool, on_read: Callable[[Reading], None]
) -> list[Reading]:
    """Goes on after a failure, so that one run names every source that needs attention."""
    readings = [Reading(source) for source in sources]
    by_site: dict[str, list[Reading]] = defaultdict(list)
    for reading in readings:
        url = reading.source.url
        by_site[platform_origin(url) if "://" in url else ""].append(reading)
    stop = threading.Event()

    def read_site(site: list[Reading]) -> None:
        with Client(settings, stop=stop) as client:
            for reading in site:
                try:
                    reading.scan = read_source(reading.source, client, staging, rescan=rescan)
                except ScanError as error:
                    reading.error = error
                on_read(reading)

    with ThreadPoolExecutor(SITES_AT_ONCE) as pool:
        try:
            list(pool.map(read_site, by_site.values()))
        finally:
            stop.set()
    return readings
