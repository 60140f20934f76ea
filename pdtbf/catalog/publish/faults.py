"""The sources that are holding up the publisher. The operator is mailed when one begins to, and when none does."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from pdtbf.base.log import printable
from pdtbf.base.urls import host_of
from pdtbf.catalog import clock
from pdtbf.catalog.db.bulk import insert_rows
from pdtbf.catalog.db.tables import shops, source_faults, source_intakes
from pdtbf.catalog.mail.outbox import tell_operator
from pdtbf.catalog.platforms import shop_code
from pdtbf.catalog.publish.readings import Publication
from pdtbf.catalog.settings.schema import Site
from pdtbf.catalog.sources import Source
from pdtbf.catalog.text import one_line

MAX_DETAIL_CHARS = 2000
MAX_NAMED_IN_A_MAIL = 20


@dataclass(frozen=True, slots=True)
class Fault:
    # As in `scan_runs`.
    source: str
    # What `disable` calls it. None for one of the config's `sources`.
    review_id: str | None
    shop_name: str
    # None until the shop has been published.
    shop_token: str | None
    outcome: str
    # For the operator: it may quote the shop.
    detail: str
    since: datetime


def current_faults(connection: Connection) -> list[Fault]:
    """Those of the last publish, if it rolled back."""
    columns = (source_faults.c[name] for name in Fault.__slots__)
    return [Fault(*row) for row in connection.execute(select(*columns).order_by(source_faults.c.id))]


def record_faults(connection: Connection, site: Site, publication: Publication) -> None:
    """One mail for a run of rollbacks, however its faults change, and one for the publish that ends it."""
    before, now = {(each.source, each.review_id): each for each in current_faults(connection)}, clock.now()
    faults = []
    for reading in publication.readings:
        if reading.error and reading.has_failed:
            source, detail = reading.source, one_line(printable(str(reading.error)), MAX_DETAIL_CHARS)
            since = earlier.since if (earlier := before.get((source.label, source.review_id))) else now
            name, token = _shop_of(connection, source)
            faults.append(
                Fault(source.label, source.review_id, name, token, reading.error.outcome.value, detail, since)
            )
    connection.execute(source_faults.delete())
    insert_rows(connection, source_faults, [{name: getattr(each, name) for name in Fault.__slots__} for each in faults])
    if faults and not before:
        lines = ["No prices are being updated. Visitors see the previous snapshot until these can be read:"]
        lines += map(_in_words, faults[:MAX_NAMED_IN_A_MAIL])
        lines += [f"And {more:,} more."] if (more := len(faults) - MAX_NAMED_IN_A_MAIL) > 0 else []
        tell_operator(connection, site, "A publish was rolled back", "\n\n".join(lines))
    elif before and not faults:
        names = ", ".join(each.shop_name for each in list(before.values())[:MAX_NAMED_IN_A_MAIL])
        text = f"Snapshot {publication.snapshot_id} is published. Publishing had been held up by {names}."
        tell_operator(connection, site, "Publishing works again", text)


def _shop_of(connection: Connection, source: Source) -> tuple[str, str | None]:
    # LDXP takes a shop's token in any case.
    is_it = func.lower(shops.c.token) == source.shop_token.lower()
    if shop := connection.execute(select(shops.c.name, shops.c.token).where(is_it)).first():
        return shop.name, shop.token
    name = connection.scalar(select(source_intakes.c.name).where(source_intakes.c.id == source.intake_id))
    place = shop_code(source.url) or host_of(source.url) if "://" in source.url else source.url
    return printable(name or (source.configured and source.configured.shop) or place), None


def _in_words(fault: Fault) -> str:
    way_out = f"run `pdtbf catalog disable {fault.review_id}`" if fault.review_id else "remove it from `sources`"
    return f"{fault.shop_name} ({fault.source}): {fault.detail}\nTo publish without it, {way_out}."
