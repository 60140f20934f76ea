"""How a publish and the review of its sources bear on each other."""

from collections import defaultdict

from sqlalchemy import Connection, select

from pdtbf.base.log import printable
from pdtbf.catalog import clock
from pdtbf.catalog.db.engines import Database, Lock
from pdtbf.catalog.db.tables import source_intakes
from pdtbf.catalog.listings import Scan
from pdtbf.catalog.mail.outbox import tell_applicant
from pdtbf.catalog.platforms import identity, site_of
from pdtbf.catalog.publish.readings import Reading
from pdtbf.catalog.settings.schema import Site
from pdtbf.catalog.sources import Source
from pdtbf.catalog.staging import candidates
from pdtbf.catalog.terms import ENABLED, Kind, Status


def leave_out_unfit(connection: Connection, staging: Database, readings: list[Reading]) -> None:
    """Reading can take an hour, and a person may have disabled a source since it began."""
    intakes = set(connection.scalars(select(source_intakes.c.id).where(source_intakes.c.status.in_(ENABLED))))
    with staging.reading() as staged:
        found = set(staged.scalars(select(candidates.c.id).where(candidates.c.status.in_(ENABLED))))
    for reading in readings:
        source = reading.source
        if source.configured is None and source.intake_id not in intakes and source.candidate_id not in found:
            reading.left_out = "it was disabled during this publish"
        elif _api_no_longer_holds(reading):
            reading.left_out = f"its API no longer holds, so it needs another review: {reading.error}"
    _leave_out_repeats(readings)


def _leave_out_repeats(readings: list[Reading]) -> None:
    """Review cannot see every duplicate: only its listings tell that `feed?v=2` is `feed`, or a crawl an API."""
    by_site: dict[str, list[tuple[Source, Scan]]] = defaultdict(list)
    for reading in readings:
        source, scan = reading.source, reading.scan
        # A hosted platform is one site with many shops, whose tokens are their own.
        if not scan or reading.left_out or "://" not in source.url or source.kind in (Kind.LDXP, Kind.SHOP_16688):
            continue
        earlier = by_site[site_of(source.url)]
        if not source.configured and (first := next((each for each in earlier if _repeats(source, scan, *each)), None)):
            reading.left_out = f"it repeats {first[0].label}; run `pdtbf catalog disable {source.review_id}`"
        else:
            earlier.append((source, scan))


def _repeats(source: Source, scan: Scan, first: Source, first_scan: Scan) -> bool:
    def on_sale(of: Scan) -> set[object]:
        return {(each.url, each.name, each.price, each.currency) for each in of.listings}

    if scan.token == first_scan.token:
        # They are merged into one shop.
        return False
    is_respelled = identity(source.kind, source.url) == identity(first.kind, first.url)
    return is_respelled or (bool(scan.listings) and on_sale(scan) <= on_sale(first_scan))


def promote_intakes(connection: Connection, site: Site, readings: list[Reading]) -> None:
    for reading in readings:
        if reading.scan and reading.public_count and reading.source.intake_id:
            promotion = (
                source_intakes.update()
                .where(source_intakes.c.id == reading.source.intake_id, source_intakes.c.status == Status.APPROVED)
                .values(status=Status.PUBLISHED, updated_at=clock.now())
            )
            if intake := connection.execute(promotion.returning(source_intakes)).first():
                link = f"{site.url}/shops/{reading.scan.token}" if site.url else ""
                tell_applicant(connection, site, intake, Status.PUBLISHED, link)


def update_candidates(staging: Database, readings: list[Reading]) -> None:
    """After the commit, in another file. If a crash comes between, the next publish comes to the same verdicts."""
    with staging.writing(Lock.INTAKES) as connection:
        for reading in readings:
            change = candidates.update().where(candidates.c.id == reading.source.candidate_id)
            change = change.values(updated_at=clock.now())
            if _api_no_longer_holds(reading):
                change = change.where(candidates.c.status.in_(ENABLED))
                connection.execute(change.values(status=Status.NEEDS_RE_REVIEW, detail=printable(str(reading.error))))
            elif reading.source.candidate_id and reading.public_count:
                connection.execute(change.where(candidates.c.status == Status.APPROVED).values(status=Status.PUBLISHED))


def _api_no_longer_holds(reading: Reading) -> bool:
    """Only before its first publication. After that a 404 may be a deploy, and must not cost it its offers."""
    return reading.source.is_new_candidate and reading.error is not None and reading.error.is_lasting
